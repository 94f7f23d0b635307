"""Turns many concurrent calls into few batches. It takes what is waiting, and never waits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from rulstream import metrics
from rulstream.errors import Fault, RulstreamError, Unavailable

logger = logging.getLogger(__name__)

MAX_BATCH = 1024

Job = TypeVar("Job")
Result = TypeVar("Result")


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
        self._replies: list[asyncio.Future[Result | RulstreamError]] = []
        self._worker: asyncio.Task[None] | None = None
        self._depth = metrics.QUEUE_DEPTH.labels(name)
        self._sizes = metrics.BATCH_SIZE.labels(name)

    def submit(self, job: Job) -> "asyncio.Future[Result | RulstreamError]":
        """The job's result or its error. A caller that leaves does not disturb the batch."""
        if len(self._jobs) >= self._capacity:
            raise Unavailable(f"the service is overloaded: {self._capacity} requests are waiting")
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._jobs.append(job)
        self._replies.append(reply)
        if self._worker is None:
            self._worker = loop.create_task(self._drain())
        return reply

    async def _drain(self) -> None:
        while self._jobs:
            self._depth.set(len(self._jobs))
            jobs, self._jobs = self._jobs[:MAX_BATCH], self._jobs[MAX_BATCH:]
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
            for reply, result in zip(replies, results, strict=True):
                if not reply.done():
                    reply.set_result(result)
        self._depth.set(0)
        self._worker = None
