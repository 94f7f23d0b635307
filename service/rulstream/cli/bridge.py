"""`rulstream bridge`: readings from an MQTT broker into a running service."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from rulstream.bridge.topics import DEAD_LETTERS, TopicPattern
from rulstream.cli.service_options import service_options

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def mqtt_option(name: str, meaning: str, **details: Any) -> Callable[[Any], Any]:
    variable = "RULSTREAM_MQTT_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, help=meaning, **details)


class PatternList(click.types.StringParamType):
    name = "pattern"
    envvar_list_splitter = ","


def _plain_topic(_: click.Context, __: click.Parameter, text: str) -> str:
    if not text or {"+", "#"} & set(text):
        raise click.BadParameter("use a topic with no + or #")
    return text


def _address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _colon, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise click.BadParameter("use PORT or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


@click.command()
@click.argument("broker", envvar="RULSTREAM_MQTT_URL")
@mqtt_option(
    "--topic",
    "As plant/{engine} for JSON, plant/{engine}/{sensor} for single values, or spBv1.0/# for "
    "Sparkplug B. Repeat it for several.",
    multiple=True,
    required=True,
    type=PatternList(),
)
@service_options
@mqtt_option("--id", "The field that names the engine, if its name is unusual.", metavar="FIELD")
@mqtt_option("--time", "The field that holds the time, if its name is unusual.", metavar="FIELD")
@mqtt_option("--timezone", "The zone of times that have no offset, as in Europe/Berlin.")
@mqtt_option(
    "--tag-pattern",
    "Where a tag names the engine and the sensor, as in 'Line1.{engine}.{sensor}.PV'. "
    "Repeat it for several.",
    multiple=True,
    type=PatternList(),
)
@mqtt_option("--good", "The quality codes that mean good, as in 0 or OK,1.", metavar="CODES")
@mqtt_option(
    "--dead-letters",
    "Where refused messages are republished, each with its cause.",
    default=DEAD_LETTERS,
    show_default=True,
    metavar="TOPIC",
    callback=_plain_topic,
)
@mqtt_option("--user", "The name to sign in to the broker with.")
@mqtt_option("--password", "Its password.")
@mqtt_option("--ca", "The certificates to trust, as PEM; else the system's.", type=FILE)
@mqtt_option("--cert", "The bridge's own certificate, if the broker asks for one.", type=FILE)
@mqtt_option("--key", "That certificate's private key, if it is not in the same file.", type=FILE)
@mqtt_option(
    "--client-id", "Under which the broker keeps the messages; else made of --topic and --url."
)
@mqtt_option(
    "--protocol",
    "The version of MQTT.",
    default="5",
    show_default=True,
    type=click.Choice(["5", "3.1.1"]),
)
@mqtt_option(
    "--metrics", "Serve Prometheus metrics here.", metavar="[HOST:]PORT", callback=_address
)
def bridge(
    broker: str,
    topic: Sequence[str],
    url: str | None,
    api_key: str | None,
    id: str | None,
    time: str | None,
    timezone: str | None,
    tag_pattern: tuple[str, ...],
    good: str | None,
    dead_letters: str,
    client_id: str | None,
    metrics: tuple[str, int] | None,
    **sign_in: Any,
) -> None:
    """Forward readings from an MQTT broker to a running service.

    BROKER is mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS; else $RULSTREAM_MQTT_URL. A message
    is acknowledged only once it is stored or republished. The options are also variables:
    --password is RULSTREAM_MQTT_PASSWORD. Prefer those for secrets, since other users can see a
    command line.
    """
    import asyncio
    import logging.config

    from rulstream import logs
    from rulstream.bridge.broker import Broker
    from rulstream.bridge.running import run_bridge
    from rulstream.bridge.session import session_for
    from rulstream.client import AsyncClient
    from rulstream.messages.options import MessageOptions

    source, patterns = Broker.at(broker, **sign_in), [TopicPattern(one) for one in topic]
    client = AsyncClient(url, api_key, retries=0)
    options = MessageOptions(
        id, time, timezone, tag_pattern, tuple(good.split(",")) if good else ()
    )
    logging.config.dictConfig(logs.CONFIGURATION)
    with (
        session_for(patterns, client.url, client_id) as session,
        # Windows' default loop can't watch a socket that a library reads.
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner,
    ):
        runner.run(run_bridge(source, session, patterns, options, client, dead_letters, metrics))
