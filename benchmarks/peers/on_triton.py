"""Triton with dynamic batching, and with gRPC and metrics off.

`bound` is PyTriton's own way, which proxies each batch to this process. `backend` loads the model
straight into Triton's Python backend, and saves that hop.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

from benchmarks.peers.scoring import ANSWER_SIZE, MODEL_NAME, MOST_IN_A_BATCH, Scorer, port

BACKEND_CONFIGURATION = f"""
backend: "python"
max_batch_size: {MOST_IN_A_BATCH}
input {{ name: "reading" data_type: TYPE_FP32 dims: -1 }}
output {{ name: "answer" data_type: TYPE_FP32 dims: {ANSWER_SIZE} }}
instance_group {{ kind: KIND_CPU }}
dynamic_batching {{ }}
"""


def bind(triton: Triton) -> None:
    scorer = Scorer()
    triton.bind(
        MODEL_NAME,
        batch(lambda reading: {"answer": scorer.step(reading)}),
        inputs=[Tensor(name="reading", dtype=np.float32, shape=(scorer.reading_size,))],
        outputs=[Tensor(name="answer", dtype=np.float32, shape=(ANSWER_SIZE,))],
        config=ModelConfig(max_batch_size=MOST_IN_A_BATCH, batcher=DynamicBatcher()),
    )


def install(repository: Path) -> None:
    version = repository / MODEL_NAME / "1"
    version.mkdir(parents=True)
    version.with_name("config.pbtxt").write_text(BACKEND_CONFIGURATION)
    shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)


configuration = TritonConfig(
    http_address="127.0.0.1", http_port=port(), allow_grpc=False, allow_metrics=False
)
if sys.argv[1] == "backend":
    configuration.model_repository = Path("repository").absolute()
    install(configuration.model_repository)
with Triton(config=configuration, workspace=Path("workspace").absolute()) as server:
    if sys.argv[1] == "bound":
        bind(server)
    server.serve()
