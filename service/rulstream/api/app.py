"""The ASGI application: the gate, and behind it FastAPI."""

import gc
import mimetypes
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Lifespan

from rulstream.api import (
    correction_routes,
    engine_routes,
    event_routes,
    export_routes,
    fleet_routes,
    model_routes,
    plan_routes,
    site_routes,
)
from rulstream.api.access import Access, is_open
from rulstream.api.connection_limits import ConnectionLimits
from rulstream.api.costly_reads import CostlyReads
from rulstream.api.fleet_paths import prefix_of
from rulstream.api.gate import Gate
from rulstream.api.hot_routes import HotRoutes
from rulstream.api.reading_routes import reading_routes
from rulstream.api.replies import problem_reply
from rulstream.api.validation import Validator
from rulstream.errors import InvalidInput
from rulstream.model.runtime import Model
from rulstream.schemas import Problem
from rulstream.worker.options import ENVIRONMENT_KEY, ServeOptions
from rulstream.worker.service import opened, upkeep

FLEET_ROUTES = (
    engine_routes,
    event_routes,
    correction_routes,
    export_routes,
    fleet_routes,
    model_routes,
    plan_routes,
)
_PROBLEM = {
    "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
}
# Swagger UI calls a reply undocumented unless its very status is listed.
_REFUSALS = {
    400: "The request is not valid HTTP.",
    401: "The key is missing or wrong.",
    403: "The key can only read, or another site's page sent the request.",
    404: "There is no such fleet, engine, life, reading or event.",
    409: "The request contradicts what is stored, and nothing changed.",
    413: "The body is over a limit.",
    415: "The body's Content-Encoding is not gzip.",
    422: "A field is wrong, and nothing changed. `detail` names it.",
    503: "Overloaded, or the store is out of reach. Safe to retry.",
}
ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, **_PROBLEM} for status, meaning in _REFUSALS.items()
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        return schema


def create_app(options: ServeOptions, models: Mapping[str, Model]) -> ASGIApp:
    hot_routes = {name: HotRoutes(Validator(model.manifest)) for name, model in models.items()}

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with AsyncExitStack() as stack:
            for name, model in models.items():
                service = await stack.enter_async_context(opened(options, model, name))
                await stack.enter_async_context(upkeep(service))
                hot_routes[name].service = service
            # Requests make many objects and almost no reference cycles, so collect seldom.
            gc.freeze()
            gc.set_threshold(50_000)
            services = {name: routes.service for name, routes in hot_routes.items()}
            reads = CostlyReads(lambda: sum(routes.received for routes in hot_routes.values()))
            yield {"services": services, "connections": ConnectionLimits(), "costly_reads": reads}

    for suffix, content_type in site_routes.WEB_TYPES.items():
        mimetypes.add_type(content_type, suffix)
    apis = {name: _new_api(name, lifespan) for name in {"", *models}}
    for name, model in models.items():
        apis[name].include_router(reading_routes(model.manifest, hot_routes[name]))
        is_timed = model.manifest.timing is not None
        apis[name].include_router(correction_routes.timed_router, include_in_schema=is_timed)
        for routes in FLEET_ROUTES:
            apis[name].include_router(routes.router)
    for api in apis.values():
        api.include_router(site_routes.router)
        api.mount("/static", StaticFiles(directory=site_routes.WEB_FOLDER))
    return Gate(apis, hot_routes, Access(options))


def _new_api(fleet: str, lifespan: Lifespan[FastAPI]) -> Api:
    """Each fleet has an app of its own, as its bodies and examples follow its bundle."""
    return Api(
        servers=[{"url": prefix_of(fleet)}] if fleet else None,
        title="rulstream",
        summary="Remaining useful life of engines, from their sensor readings.",
        version=version("rulstream"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        redirect_slashes=False,
        responses=ERRORS,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            RequestValidationError: _name_the_field,
            HTTPException: _as_problem,
            Exception: _leave_to_the_gate,
        },
    )


def load_models(options: ServeOptions) -> dict[str, Model]:
    return {name: Model.load(folder, options.device) for name, folder in options.models.items()}


def worker_app() -> ASGIApp:
    """What each of several worker processes runs."""
    options = ServeOptions.model_validate_json(os.environ[ENVIRONMENT_KEY])
    return create_app(options, load_models(options))


async def _name_the_field(_: Request, error: RequestValidationError) -> NoReturn:
    first = error.errors()[0]
    field = str(first["loc"][-1]) if first["loc"] else "body"
    raise InvalidInput(f"{field[:60]}: {first['msg']}")


async def _as_problem(request: Request, error: HTTPException) -> Response:
    prefix, fleets = prefix_of(request.scope["fleet"]), request.state.services
    advice = f"{prefix}/docs lists the routes."
    if request.scope["fleet"] not in fleets and not is_open(request.scope["path"]):
        advice = f"Each fleet has its routes under its name: {', '.join(map(prefix_of, fleets))}."
    detail = f"{request.method} {prefix}{request.scope['path'][:200]}: {error.detail}. {advice}"
    reply = problem_reply(error.status_code, detail)
    reply.headers.update(error.headers or {})
    return reply


async def _leave_to_the_gate(_: Request, error: Exception) -> NoReturn:
    raise error
