"""The model that Triton's Python backend loads, under the names that it looks for."""

import os
import sys
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        sys.path += os.environ["PEER_PATH"].split(os.pathsep)  # the backend ignores PYTHONPATH
        # redis-py imports these, which the backend's own Python lacks. Neither is used.
        sys.modules["ssl"] = sys.modules["async_timeout"] = MagicMock()
        from benchmarks.peers.scoring import Scorer

        self._scorer = Scorer()

    def execute(self, requests: list[Any]) -> list[Any]:
        readings = np.concatenate([request.inputs()[0].as_numpy() for request in requests])
        return [
            backend.InferenceResponse([backend.Tensor("answer", answer[None])])
            for answer in self._scorer.step(readings)
        ]
