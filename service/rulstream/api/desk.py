"""One reading in, one RUL out: the two hot routes, shared by the gate and FastAPI."""

from starlette.types import Receive

from rulstream import metrics
from rulstream.api.wire import SMALL_BODY, read_body
from rulstream.errors import InvalidInput, RulstreamError
from rulstream.readings import check_engine_id
from rulstream.schemas import Prediction
from rulstream.service import Service
from rulstream.submissions import Submissions


class Desk:
    service: Service  # set when the worker starts

    def __init__(self, submissions: Submissions) -> None:
        self.submissions = submissions

    async def post_reading(
        self, engine_id: str, receive: Receive, replace: bool = False
    ) -> Prediction:
        try:
            submission = self.submissions.parse_one(await read_body(receive, SMALL_BODY))
            submission["engine_id"] = check_engine_id(engine_id)
        except InvalidInput:
            metrics.INVALID_READINGS.inc()
            raise
        batcher = self.service.corrections if replace else self.service.posts
        return _unwrap(await batcher.submit(submission))

    async def get_rul(self, engine_id: str, horizon: int | None = None) -> Prediction:
        check_engine_id(engine_id)
        if horizon is None:
            return _unwrap(await self.service.gets.submit(engine_id))
        return _unwrap((await self.service.fleet.predictions([engine_id], horizon))[0])


def _unwrap(result: Prediction | RulstreamError) -> Prediction:
    if isinstance(result, RulstreamError):
        raise result.with_traceback(None)  # a whole batch may share it
    return result
