"""The work that every peer does: readings into Redis, through rulstream's model, answers out.

A reading is a row of engine number, cycle and values; an answer is one of engine number, cycle,
rul, lower and upper; a head is an answer and then the state. The model is the whole of it,
watch included. Peers are spared rulstream's validation, reasons, compare-and-set, fleet index and
metrics.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import redis
from numpy.typing import NDArray

from rulstream.model.outputs import ANOMALY
from rulstream.model.runtime import Model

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
        self._model = Model.load(Path(os.environ["PEER_BUNDLE"]))
        self._no_head = bytes(4 * (ANSWER_SIZE + self._model.state_size))
        # Blocking calls cost less CPU than asyncio's, and the next batch gathers meanwhile.
        self._redis: Any = redis.Redis("127.0.0.1", int(os.environ["PEER_REDIS_PORT"]))
        self._commit = self._redis.register_script(COMMIT)

    def step(self, readings: Rows) -> Rows:
        """One model step for a batch, between one MGET and one script."""
        numbers, cycles = readings[:, 0].astype(int).tolist(), readings[:, 1].astype(np.int64)
        head_keys = list(map(head_key, numbers))
        heads = _rows([head or self._no_head for head in self._redis.mget(head_keys)])
        ones, previous = np.ones(len(readings), np.int64), heads[:, 1].astype(np.int64)
        outputs, states = self._model.advance(
            cycles, readings[:, 2:].copy(), ones, previous, heads[:, ANSWER_SIZE:]
        )
        answers = np.hstack([readings[:, :2], outputs[:, :ANOMALY]])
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
        cycles, length = window[:, 1].astype(np.int64), np.array([len(window)])
        state = np.zeros((1, self._model.state_size), np.float32)
        outputs, _ = self._model.advance(cycles, window[:, 2:].copy(), length, 0 * length, state)
        return np.append(reading[:2], outputs[-1, :ANOMALY])


def _rows(blobs: list[bytes]) -> Rows:
    return np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), -1)
