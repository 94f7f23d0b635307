"""Clients of a rulstream service, one blocking and one for asyncio, with the same methods."""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from rulstream.client import calls, export
from rulstream.client.calls import Reading
from rulstream.client.exchange import Answer, Exchange, Plan

__all__ = ["AsyncClient", "Client", "Reading"]

P = ParamSpec("P")
T = TypeVar("T")


def blocking(
    call: Callable[Concatenate[Exchange, P], Plan[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(call)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan = call(client, *args, **kwargs)
        answer: Answer = None
        while True:
            try:
                step = plan.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            if not isinstance(step, httpx.Request):
                time.sleep(step)
                continue
            try:
                answer = client._http.send(step)
            except httpx.RequestError as error:
                answer = error

    return method


def awaitable(
    call: Callable[Concatenate[Exchange, P], Plan[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(call)
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan = call(client, *args, **kwargs)
        answer: Answer = None
        while True:
            try:
                step = plan.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            if not isinstance(step, httpx.Request):
                await asyncio.sleep(step)
                continue
            try:
                answer = await client._http.send(step)
            except httpx.RequestError as error:
                answer = error

    return method


class Client(Exchange):
    """Calls a rulstream service. Failures raise `rulstream.errors` with the service's reason."""

    def _connect(self) -> None:
        self._http = httpx.Client(trust_env=self._uses_proxies)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    send = blocking(calls.send)
    send_many = blocking(calls.send_many)
    send_csv = blocking(calls.send_csv)
    rul = blocking(calls.rul)
    engines = blocking(calls.engines)
    engine_ids = blocking(calls.engine_ids)
    history = blocking(calls.history)
    predictions = blocking(export.predictions)
    explanation = blocking(calls.explanation)
    overhaul = blocking(calls.overhaul)
    samples = blocking(calls.samples)
    events = blocking(calls.events)
    add_event = blocking(calls.add_event)
    correct_overhaul = blocking(calls.correct_overhaul)
    withdraw_event = blocking(calls.withdraw_event)
    rename = blocking(calls.rename)
    withdraw_overhaul = blocking(calls.withdraw_overhaul)
    withdraw_reading = blocking(calls.withdraw_reading)
    delete = blocking(calls.delete)
    fleet = blocking(calls.fleet)
    check_ready = blocking(calls.check_ready)
    fleets = blocking(calls.fleets)
    plan = blocking(calls.maintenance_plan)
    model = blocking(calls.model)
    manifest = blocking(calls.manifest)


class AsyncClient(Exchange):
    """`Client`, for asyncio."""

    def _connect(self) -> None:
        self._http = httpx.AsyncClient(trust_env=self._uses_proxies)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    send = awaitable(calls.send)
    send_many = awaitable(calls.send_many)
    send_csv = awaitable(calls.send_csv)
    rul = awaitable(calls.rul)
    engines = awaitable(calls.engines)
    engine_ids = awaitable(calls.engine_ids)
    history = awaitable(calls.history)
    predictions = awaitable(export.predictions)
    explanation = awaitable(calls.explanation)
    overhaul = awaitable(calls.overhaul)
    samples = awaitable(calls.samples)
    events = awaitable(calls.events)
    add_event = awaitable(calls.add_event)
    correct_overhaul = awaitable(calls.correct_overhaul)
    withdraw_event = awaitable(calls.withdraw_event)
    rename = awaitable(calls.rename)
    withdraw_overhaul = awaitable(calls.withdraw_overhaul)
    withdraw_reading = awaitable(calls.withdraw_reading)
    delete = awaitable(calls.delete)
    fleet = awaitable(calls.fleet)
    check_ready = awaitable(calls.check_ready)
    fleets = awaitable(calls.fleets)
    plan = awaitable(calls.maintenance_plan)
    model = awaitable(calls.model)
    manifest = awaitable(calls.manifest)
