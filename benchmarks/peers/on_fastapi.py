"""A FastAPI route in front of Redis, as most would write it."""

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.scoring import Scorer, port

app = FastAPI()
scorer = Scorer()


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


@app.post("/v1/engines/{engine_id}/readings")
async def post_reading(engine_id: str, reading: Reading) -> Prediction:
    number = int(engine_id.rpartition("-")[2])
    row = np.array([number, reading.cycle, *reading.settings, *reading.sensors], np.float32)
    rul, lower, upper = scorer.reread(row)[2:].tolist()
    return Prediction(engine_id=engine_id, cycle=reading.cycle, rul=rul, lower=lower, upper=upper)


@app.get("/readyz")
async def ready() -> None:
    return None


uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning", access_log=False)
