"""`rulstream serve`."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import platformdirs

from rulstream.cli.fleet_option import FleetModel, by_fleet

DAY = 24 * 3600
DEMO_SILENCE = 60


def option(name: str, meaning: str, **details: Any) -> Callable[[Any], Any]:
    variable = "RULSTREAM_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, help=meaning, show_default=True, **details)


class CommaSeparated(click.types.StringParamType):
    envvar_list_splitter = ","


def _old_to_new(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in given]
    if not all(old and new for old, _, new in pairs):
        raise click.BadParameter("write OLD=NEW, as in vib=vibration")
    return {old: new for old, _, new in pairs}


@click.command()
@option("--host", "The address to listen on.", default="127.0.0.1")
@option("--port", "The port; 0 takes a free one.", default=8000, type=click.IntRange(0, 65535))
@option("--redis", "Store in Redis or Valkey: standalone, Sentinel or Cluster.", metavar="URL")
@option(
    "--wait-replicas",
    "Answer only once this many Redis replicas have a write; else all that are online. 0: none.",
    type=click.IntRange(0),
)
@option(
    "--data-dir",
    "Without --redis, store in SQLite in this folder.",
    default=platformdirs.user_data_path("rulstream", appauthor=False),
    type=click.Path(file_okay=False, path_type=Path),
)
@option(
    "--model",
    "A bundle's folder; else the shipped turbofan model. Repeat as NAME=DIR for each fleet, "
    "which is then served under /fleets/NAME/.",
    multiple=True,
    type=FleetModel(),
    callback=by_fleet,
)
@option(
    "--device",
    "auto takes CUDA where it works.",
    default="auto",
    type=click.Choice(["auto", "cpu", "cuda"]),
)
@option("--workers", "Processes; one keeps a core busy.", default=1, type=click.IntRange(1, 256))
@option(
    "--api-key",
    "A key that reads and writes. Repeat to rotate.",
    multiple=True,
    type=CommaSeparated(),
)
@option(
    "--read-key", "A key that only reads. Repeat to rotate.", multiple=True, type=CommaSeparated()
)
@option("--behind-proxy", "A proxy checks who is asking: serve without a key.", is_flag=True)
@option(
    "--warning-at",
    "Status is warning once `lower` is this many cycles or fewer; else the bundle's.",
    type=click.FloatRange(0),
)
@option("--critical-at", "The same, for critical.", type=click.FloatRange(0))
@option(
    "--silent-after",
    "Seconds without a reading before an engine counts as silent; else a day.",
    type=click.IntRange(1),
)
@option(
    "--lowest-gauges",
    "How many engines, those with the lowest RUL, get gauges of their own.",
    default=50,
    type=click.IntRange(0, 1000),
)
@option("--queue", "Requests that may wait; more get 503.", default=4096, type=click.IntRange(1))
@option(
    "--drain",
    "Seconds to go on serving after SIGTERM, while a load balancer lets go.",
    default=0,
    type=click.IntRange(0),
)
@option(
    "--rename-tag",
    "A column that the store knows as OLD is the model's NEW, and keeps its history. Repeatable.",
    multiple=True,
    metavar="OLD=NEW",
    type=CommaSeparated(),
    callback=_old_to_new,
)
@option(
    "--demo",
    "Feed simulated turbofans and pumps, or --model's, to a throwaway store.",
    is_flag=True,
)
def serve(**options: Any) -> None:
    """Serve predictions over HTTP, with the fleet page at /.

    Each option is also an environment variable: --api-key is RULSTREAM_API_KEY, with a comma
    between two keys. Prefer those for secrets, since other users can see a command line.
    """
    if options["demo"] and options["workers"] > 1:
        raise click.UsageError("--demo runs in one worker")
    if options["wait_replicas"] and not options["redis"]:
        raise click.UsageError("--wait-replicas needs --redis")
    options["silent_after"] = options["silent_after"] or (DEMO_SILENCE if options["demo"] else DAY)

    from rulstream.serving import server
    from rulstream.worker.options import ServeOptions

    models, options["renamed_tags"] = options.pop("model"), options.pop("rename_tag")
    if options["demo"] and models == {"": None}:
        from rulstream.demo.pumps import write_bundle

        folder = click.get_current_context().with_resource(TemporaryDirectory())
        models["pumps"] = Path(folder)
        write_bundle(Path(folder))
    server.run(ServeOptions(models=models, **options))
