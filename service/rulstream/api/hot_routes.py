"""One reading in, one RUL out: the two hot routes, shared by `hot_request` and FastAPI."""

from rulstream.api.validation import Validator
from rulstream.errors import InvalidInput, RulstreamError
from rulstream.readings import check_engine_id
from rulstream.schemas import Prediction
from rulstream.worker.batcher import Deliver
from rulstream.worker.service import Service


class HotRoutes:
    service: Service  # set when the worker starts

    def __init__(self, validator: Validator) -> None:
        self.validator = validator
        self.received = 0

    def post_reading(
        self,
        engine_id: str,
        body: bytes | bytearray,
        deliver: Deliver[Prediction],
        replace: bool = False,
    ) -> None:
        self.received += 1
        try:
            check_engine_id(engine_id)
            reading = self.validator.parse_one(body, engine_id)
        except InvalidInput:
            self.service.fleet.counts.invalid.inc()
            raise
        reading["engine_id"] = engine_id
        if "warning" in reading:
            deliver = _with_warning(deliver, reading["warning"])
        batcher = self.service.corrections if replace else self.service.posts
        batcher.submit(engine_id, reading, deliver)

    def get_rul(self, engine_id: str, deliver: Deliver[Prediction]) -> None:
        self.service.gets.submit(check_engine_id(engine_id), engine_id, deliver)


def _with_warning(deliver: Deliver[Prediction], warning: str) -> Deliver[Prediction]:
    def warned(result: Prediction | RulstreamError) -> None:
        if not isinstance(result, Exception):  # a copy, as a batch's requests share a prediction
            result = result | {"warnings": [*result["warnings"], warning]}
        deliver(result)

    return warned
