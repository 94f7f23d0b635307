"""What several routes ask of a request."""

from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request
from fastapi.openapi.models import Example

from rulstream.api.costly_reads import CostlyReads
from rulstream.api.examples import ENGINE_ID
from rulstream.readings import ENGINE_ID_RULE, check_engine_id
from rulstream.tables.hints import Hints
from rulstream.worker.service import Service


def example(value: object) -> dict[str, Example]:
    """Swagger UI fills a field in from this form of example, and not from the schema's."""
    return {str(value): {"value": value}}


async def _services(request: Request) -> dict[str, Service]:
    services: dict[str, Service] = request.state.services
    return services


async def _service(request: Request) -> Service:
    service: Service = request.state.services[request.scope["fleet"]]
    return service


async def _turn(request: Request) -> AbstractAsyncContextManager[None]:
    reads: CostlyReads = request.state.costly_reads
    return reads.turn((request.scope["fleet"], request.scope["route"].path))


UncheckedId = Annotated[
    str, Path(description=ENGINE_ID_RULE, examples=[ENGINE_ID], openapi_examples=example(ENGINE_ID))
]


async def _engine_id(engine_id: UncheckedId) -> str:
    return check_engine_id(engine_id)


Turn = Annotated[AbstractAsyncContextManager[None], Depends(_turn)]
"""For a costly read, which runs in `async with` it."""
AllRunning = Annotated[dict[str, Service], Depends(_services)]
Running = Annotated[Service, Depends(_service)]
EngineId = Annotated[str, Depends(_engine_id)]
Replace = Annotated[bool, Query(description="Correct a stored cycle that has other values.")]
Cursor = Annotated[
    str | None, Query(max_length=2048, description="The `next` of the reply before.")
]


def _table_option(meaning: str) -> Any:
    return Query(max_length=100, description=f"For a table or a gateway's JSON: {meaning}")


async def _hints(
    id: Annotated[str | None, _table_option("the engine id's column.")] = None,
    cycle: Annotated[str | None, _table_option("the cycle's or time's column.")] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Query(description="For a table: the decimal mark.")
    ] = None,
    date_format: Annotated[str | None, _table_option("as in %d/%m/%Y.")] = None,
    timezone: Annotated[str | None, _table_option("as in Europe/Berlin.")] = None,
    tag_pattern: Annotated[str | None, _table_option("as in {engine}.{sensor}.")] = None,
    good: Annotated[str | None, _table_option("the quality codes that are good.")] = None,
) -> Hints:
    return Hints.of(
        id=id,
        cycle=cycle,
        decimal=decimal,
        date_format=date_format,
        timezone=timezone,
        tag_pattern=tag_pattern,
        good=good,
    )


TableHints = Annotated[Hints, Depends(_hints)]
