"""A FastAPI route in front of Redis: `plain` as most would write it, or `batched`."""

import asyncio
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.scoring import Rows, Scorer, port

app = FastAPI()
scorer = Scorer()
waiting: list[tuple[Rows, asyncio.Future[Rows]]] = []


class Reading(BaseModel):
    cycle: int
    settings: list[float]
    sensors: list[float]


class Prediction(BaseModel):
    engine_id: str
    cycle: int
    rul: float
    lower: float
    upper: float


def score_waiting() -> None:
    readings, futures = zip(*waiting, strict=True)
    waiting.clear()
    for future, answer in zip(futures, scorer.step(np.stack(readings)), strict=True):
        future.set_result(answer)


def join_batch(reading: Rows) -> asyncio.Future[Rows]:
    loop = asyncio.get_running_loop()
    if not waiting:
        loop.call_soon(score_waiting)
    waiting.append((reading, loop.create_future()))
    return waiting[-1][1]


@app.post("/v1/engines/{engine_id}/readings")
async def post_reading(engine_id: str, reading: Reading) -> Prediction:
    number = int(engine_id.rpartition("-")[2])
    row = np.array([number, reading.cycle, *reading.settings, *reading.sensors], np.float32)
    answer = await join_batch(row) if sys.argv[1] == "batched" else scorer.reread(row)
    rul, lower, upper = answer[2:].tolist()
    return Prediction(engine_id=engine_id, cycle=reading.cycle, rul=rul, lower=lower, upper=upper)


@app.get("/readyz")
async def ready() -> None:
    return None


uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning", access_log=False)
