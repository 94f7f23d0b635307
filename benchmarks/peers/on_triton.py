"""Triton with dynamic batching, and with gRPC and metrics off.

The model is loaded straight into its Python backend, which saves the hop through PyTriton's proxy.
"""

import os
import shutil
import sys
from pathlib import Path

from pytriton.triton import Triton, TritonConfig

from benchmarks.peers.scoring import ANSWER_SIZE, MODEL_NAME, MOST_IN_A_BATCH, port

CONFIGURATION = f"""
backend: "python"
max_batch_size: {MOST_IN_A_BATCH}
input {{ name: "reading" data_type: TYPE_FP32 dims: -1 }}
output {{ name: "answer" data_type: TYPE_FP32 dims: {ANSWER_SIZE} }}
instance_group {{ kind: KIND_CPU }}
dynamic_batching {{ }}
"""

repository = Path("repository").absolute()
version = repository / MODEL_NAME / "1"
version.mkdir(parents=True)
version.with_name("config.pbtxt").write_text(CONFIGURATION)
shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
os.environ["PEER_PATH"] = os.pathsep.join(sys.path)

options = TritonConfig(
    model_repository=repository,
    http_address="127.0.0.1",
    http_port=port(),
    allow_grpc=False,
    allow_metrics=False,
)
with Triton(config=options, workspace=Path("workspace").absolute()) as server:
    server.serve()
