"""The work that every peer does: readings into Redis, through the bundle's graph, answers out.

A reading is a row of engine number, cycle and values; an answer is one of engine number, cycle,
rul, lower and upper; a head is an answer and then the state. Peers are spared rulstream's
screening, compare-and-set, fleet index and metrics.
"""

import os
from typing import Any

import numpy as np
import redis
from numpy.typing import NDArray

Rows = NDArray[np.float32]

MODEL_NAME = "rul"
MOST_IN_A_BATCH = 64
ANSWER_SIZE = 5
PLAIN_WINDOW = 30
# KEYS: each engine's head and window. ARGV: its new head, and its reading.
COMMIT = """
for key = 1, #KEYS, 2 do
  redis.call('SET', KEYS[key], ARGV[key])
  if redis.call('RPUSH', KEYS[key + 1], ARGV[key + 1]) > 1024 then
    redis.call('LPOP', KEYS[key + 1])
  end
end
"""


def port() -> int:
    return int(os.environ["PEER_PORT"])


def head_key(number: int) -> str:
    return f"head:{number}"


def window_key(number: int) -> str:
    return f"window:{number}"


class Scorer:
    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(os.environ["PEER_GRAPH"], options)
        shapes = {one.name: one.shape for one in self._session.get_inputs()}
        self._no_head = bytes(4 * (ANSWER_SIZE + shapes["state"][1]))
        # Blocking calls cost less CPU than asyncio's, and the next batch gathers meanwhile.
        self._redis: Any = redis.Redis("127.0.0.1", int(os.environ["PEER_REDIS_PORT"]))
        self._commit = self._redis.register_script(COMMIT)

    def step(self, readings: Rows) -> Rows:
        """One model step for a batch, between one MGET and one script."""
        numbers, cycles = readings[:, 0].astype(int).tolist(), readings[:, 1]
        head_keys = list(map(head_key, numbers))
        heads = _rows([head or self._no_head for head in self._redis.mget(head_keys)])
        inputs = readings.copy()
        inputs[:, 0], inputs[:, 1] = cycles, cycles - heads[:, 1]
        estimates, states = self._run(inputs[None], heads[:, ANSWER_SIZE:])
        answers = np.hstack([readings[:, :2], estimates])
        heads = np.hstack([answers, states])
        keys, blobs = [], []
        for number, key, head, row in zip(numbers, head_keys, heads, readings, strict=True):
            keys += [key, window_key(number)]
            blobs += [head.tobytes(), row.tobytes()]
        self._commit(keys, blobs)
        return answers

    def reread(self, reading: Rows) -> Rows:
        """The usual way: store one reading, and run the model over the last thirty."""
        key = window_key(int(reading[0]))
        pipeline = self._redis.pipeline(transaction=False).rpush(key, reading.tobytes())
        window = _rows(pipeline.ltrim(key, -PLAIN_WINDOW, -1).lrange(key, 0, -1).execute()[-1])
        inputs = window.copy()
        inputs[:, 0], inputs[:, 1] = window[:, 1], np.diff(window[:, 1], prepend=0)
        estimates, _ = self._run(inputs[:, None], _rows([self._no_head])[:, ANSWER_SIZE:])
        return np.append(reading[:2], estimates)

    def _run(self, readings: Rows, states: Rows) -> tuple[Rows, Rows]:
        feeds = {"readings": readings, "state": states}
        prediction, states = self._session.run(["prediction", "next_state"], feeds)
        return prediction[-1, :, :3], states


def _rows(blobs: list[bytes]) -> Rows:
    return np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), -1)
