"""The options of every command that calls a running service."""

from collections.abc import Callable

import click


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    url = click.option(
        "--url", metavar="URL", help="The service; else $RULSTREAM_URL or http://127.0.0.1:8000."
    )
    api_key = click.option("--api-key", metavar="KEY", help="Its key; else $RULSTREAM_API_KEY.")
    return url(api_key(command))
