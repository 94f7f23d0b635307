"""Starting and stopping: what is refused at start, the socket, and the worker processes."""

import asyncio
import logging.config
import os
import shlex
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import uvicorn

from rulstream import logs
from rulstream.api.access import is_loopback
from rulstream.api.app import create_app, load_models, worker_app
from rulstream.api.connection import Connection
from rulstream.api.examples import ENGINE_ID, example_reading
from rulstream.api.fleet_paths import prefix_of
from rulstream.errors import CannotStart
from rulstream.model.bundle import Manifest
from rulstream.model.runtime import Model
from rulstream.serving.supervisor import Supervisor
from rulstream.worker.options import ENVIRONMENT_KEY, ServeOptions
from rulstream.worker.service import opened

logger = logging.getLogger(__name__)

FINISH_SECONDS = 20


def run(options: ServeOptions) -> None:
    logging.config.dictConfig(logs.CONFIGURATION)
    _check_access(options)
    # uvicorn raises the signal again once it has drained; this lets the folders below be removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if options.demo:
            throwaway = Path(stack.enter_context(TemporaryDirectory(prefix="rulstream-demo-")))
            options = options.model_copy(update={"data_dir": throwaway, "redis": None})
        models = load_models(options)
        asyncio.run(_check_store(options, models))
        listener = stack.enter_context(_listen(options))
        options = options.model_copy(update={"port": listener.getsockname()[1]})
        _announce(options, models)
        if options.workers == 1:
            server = uvicorn.Server(_configure(options, create_app(options, models)))
            server.run([listener])
        else:
            del models
            os.environ[ENVIRONMENT_KEY] = options.model_dump_json()
            shared = stack.enter_context(TemporaryDirectory(prefix="rulstream-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            factory = f"{worker_app.__module__}:{worker_app.__name__}"
            Supervisor(_configure(options, factory), [listener]).run()


def _check_access(options: ServeOptions) -> None:
    keys = options.api_key + options.read_key
    if not all(key and key.isascii() and key.isprintable() and " " not in key for key in keys):
        raise CannotStart("a key must be printable ASCII with no space, and not empty")
    if not (keys or options.behind_proxy or is_loopback(options.host)):
        raise CannotStart(
            f"--host {options.host!r} would let anyone on the network in. Set --api-key, or "
            "--behind-proxy if a proxy checks who is asking."
        )


async def _check_store(options: ServeOptions, models: Mapping[str, Model]) -> None:
    for name, model in models.items():
        try:
            async with opened(options, model, name):
                pass
        except CannotStart as error:
            raise CannotStart(f"fleet {name}: {error}" if name else str(error)) from error


def _listen(options: ServeOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        raise CannotStart(
            f"can't listen on {options.host}:{options.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    # Connections inherit this. Without uvloop, a reply's body would wait for the headers' ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configure(options: ServeOptions, app: object) -> uvicorn.Config:
    return uvicorn.Config(
        app,  # type: ignore[arg-type]
        factory=isinstance(app, str),
        workers=options.workers,
        http=Connection,
        ws="none",
        lifespan="on",
        log_config=logs.CONFIGURATION,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_lame_duck=options.drain,
        timeout_graceful_shutdown=FINISH_SECONDS,
        timeout_worker_healthcheck=FINISH_SECONDS,
    )


def _announce(options: ServeOptions, models: Mapping[str, Model]) -> None:
    store = "Redis" if options.redis else f"SQLite in {options.data_dir}"
    for name, model in models.items():
        url = options.url + prefix_of(name)
        logger.info("Serving %s at %s, from %s.", model.manifest.id, url, store)
        for caution in model.manifest.cautions:
            logger.warning("Caution from training %s: %s", model.manifest.id, caution)
    if options.demo:
        name, model = next(iter(models.items()))
        print(_invitation(options, options.url + prefix_of(name), model.manifest), flush=True)


def _invitation(options: ServeOptions, url: str, manifest: Manifest) -> str:
    curl = 'curl -H "Authorization: Bearer $KEY"' if options.api_key else "curl"
    body = shlex.quote(orjson.dumps(example_reading(manifest)).decode())
    return (
        f"\nSimulated engines are wearing out. Open {url} to watch them, or try:\n\n"
        f"  {curl} {url}/v1/engines/SIM-001/rul\n\n"
        f"  {curl} {url}/v1/engines/{ENGINE_ID}/readings "
        f"-H 'Content-Type: application/json' -d {body}\n\n"
        "Ctrl+C stops the demo and removes its store."
    )
