"""MLServer with adaptive batching, in one process, with its metrics, gzip and logs off."""

import os

import numpy as np
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput

from benchmarks.peers.scoring import MODEL_NAME, MOST_IN_A_BATCH, Scorer, port

scorer = Scorer()


class Runtime(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        tensor = payload.inputs[0]
        answers = scorer.step(np.array(tensor.data.root, np.float32).reshape(tensor.shape))
        output = ResponseOutput(
            name="answer", datatype="FP32", shape=answers.shape, data=answers.ravel().tolist()
        )
        return InferenceResponse(model_name=MODEL_NAME, outputs=[output])


async def serve() -> None:
    settings = Settings(
        host="127.0.0.1",
        http_port=port(),
        grpc_port=int(os.environ["PEER_SPARE_PORT"]),
        parallel_workers=0,  # on one core, a worker process only adds a queue
        metrics_endpoint=None,
        gzip_enabled=False,
        debug=False,
    )
    # With next to no time to wait, the batcher takes whatever is in its queue.
    model = ModelSettings(
        name=MODEL_NAME, implementation=Runtime, max_batch_size=MOST_IN_A_BATCH, max_batch_time=1e-9
    )
    await MLServer(settings).start([model])


uvloop.run(serve())
