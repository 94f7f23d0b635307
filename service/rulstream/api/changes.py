"""What the routes share by which a person changes an engine's past."""

import logging
from typing import Annotated, TypeVar

from fastapi import Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from rulstream.api.bodies import SMALL_BODY, read_body

logger = logging.getLogger(__name__)

LONGEST_NAME = 200
By = Annotated[str | None, Field(max_length=LONGEST_NAME, description="Who says so.")]
ByQuery = Annotated[str | None, Query(max_length=LONGEST_NAME, description="Who, for the log.")]
Body = TypeVar("Body", bound=BaseModel)


async def parse_body(request: Request, kind: type[Body]) -> Body:
    """Unlike FastAPI's own parsing, this takes gzip and needs no Content-Type."""
    try:
        return kind.model_validate_json(await read_body(request, SMALL_BODY))
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_url=False)) from None


def log_change(what: str, request: Request, by: str | None, **details: object) -> None:
    """The store keeps no trace of what was removed, so the log does."""
    engine = {"fleet": request.scope["fleet"], "engine_id": request.path_params["engine_id"]}
    logger.info(what, extra={**engine, **details, "by": by})
