"""Turns many concurrent calls into few batches. It takes what is waiting, and never waits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from rulstream import metrics
from rulstream.errors import Fault, RulstreamError, Unavailable

logger = logging.getLogger(__name__)

NEVER_HALVED, MAX_BATCH = 32, 1024

Job = TypeVar("Job")
Result = TypeVar("Result")
Deliver = Callable[[Result | RulstreamError], None]
"""Takes a job's result or its error, and must not raise. A call costs far less than a future."""


def or_raise(result: Result | RulstreamError) -> Result:
    if isinstance(result, RulstreamError):
        raise result.with_traceback(None)  # a whole batch may share it
    return result


async def delivered(submit: Callable[[Deliver[Result]], None]) -> Result:
    """The result of the job that `submit` hands in. A caller that leaves disturbs no batch."""
    reply: asyncio.Future[Result | RulstreamError] = asyncio.get_running_loop().create_future()
    submit(lambda result: None if reply.done() else reply.set_result(result))
    return or_raise(await reply)


class Batcher(Generic[Job, Result]):
    def __init__(
        self,
        name: str,
        work: Callable[[list[Job]], Awaitable[Sequence[Result | RulstreamError]]],
        capacity: int,
    ) -> None:
        self._work = work
        self._capacity = capacity
        self._jobs: list[Job] = []
        self._replies: list[Deliver[Result]] = []
        self._worker: asyncio.Task[None] | None = None
        self._depth = metrics.QUEUE_DEPTH.labels(name)
        self._sizes = metrics.BATCH_SIZE.labels(name)

    def submit(self, job: Job, deliver: Deliver[Result]) -> None:
        if len(self._jobs) >= self._capacity:
            raise Unavailable(f"the service is overloaded: {self._capacity} requests are waiting")
        self._jobs.append(job)
        self._replies.append(deliver)
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        jobs: list[Job] = []
        while self._jobs:
            self._depth.set(len(self._jobs))
            # Those just answered will be back. In even halves, one is read while the other is
            # with the store.
            size = min(max((len(jobs) + len(self._jobs) + 1) // 2, NEVER_HALVED), MAX_BATCH)
            jobs, self._jobs = self._jobs[:size], self._jobs[size:]
            self._sizes.observe(len(jobs))
            results: Sequence[Result | RulstreamError]
            try:
                results = await self._work(jobs)
            except Exception as error:
                if not isinstance(error, RulstreamError):
                    logger.exception("A batch failed")
                    error = Fault()
                # Those behind would wait for the same failure in turn: tell them now.
                results, self._jobs = [error] * len(self._replies), []
            replies, self._replies = self._replies[: len(results)], self._replies[len(results) :]
            for deliver, result in zip(replies, results, strict=True):
                deliver(result)
        self._depth.set(0)
        self._worker = None
