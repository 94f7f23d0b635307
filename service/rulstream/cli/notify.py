"""`rulstream notify`: tells people which engines need them."""

import os
import signal
import threading
from pathlib import Path

import click
import platformdirs

from rulstream.cli.service_options import service_options


@click.command()
@service_options
@click.option(
    "--to",
    metavar="APPRISE_URL",
    multiple=True,
    help="Where to send, as mailtos://USER:PASSWORD@example.com or ntfys://HOST/TOPIC. Repeat it "
    "for several; else $ALERTS_TO, which other users can't see as they can a command line.",
)
@click.option(
    "--every",
    metavar="SECONDS",
    type=click.FloatRange(0.01, 86_400),
    default=60,
    show_default=True,
    envvar="RULSTREAM_NOTIFY_EVERY",
    help="How often to look. Each look sends a destination at most one message.",
)
@click.option(
    "--page-url",
    metavar="URL",
    envvar="PAGE_URL",
    help="Where people open the page, for the links; else $PAGE_URL or --url.",
)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=platformdirs.user_state_path("rulstream", appauthor=False) / "notify",
    show_default=True,
    envvar="RULSTREAM_NOTIFY_STATE",
    help="Remember what has been told in this folder.",
)
@click.option(
    "--prometheus",
    metavar="URL",
    envvar="RULSTREAM_NOTIFY_PROMETHEUS",
    help="Also pass on the alerts that this Prometheus fires.",
)
@click.option("--test", is_flag=True, help="Send each destination a trial message, and stop.")
def notify(
    url: str | None,
    api_key: str | None,
    to: tuple[str, ...],
    every: float,
    page_url: str | None,
    state: Path,
    prometheus: str | None,
    test: bool,
) -> None:
    """Tell people when an engine turns critical, abnormal or silent, or stays unknown.

    It also tells when the service can't be reached. An engine that someone has acknowledged, or
    that has a work order, is quiet until that lapses or it gets worse. A read key is enough.
    """
    import logging.config

    from apprise import NotifyType

    from rulstream import logs
    from rulstream.client import Client
    from rulstream.notify.destinations import Destination, split_urls
    from rulstream.notify.digest import Digest
    from rulstream.notify.looking import Lookout
    from rulstream.notify.rounds import Notifier, recipients

    logging.config.dictConfig(logs.CONFIGURATION)
    urls = to or split_urls(os.environ.get("ALERTS_TO", ""))
    # Compose sets the variable even where it is empty, and would restart a command that ends.
    if not urls and (test or "ALERTS_TO" not in os.environ):
        raise click.UsageError("say where to send, with --to or $ALERTS_TO")
    if not urls:
        logging.getLogger(__name__).warning("ALERTS_TO is empty, so notices reach no one.")
    destinations = [Destination(one, number) for number, one in enumerate(urls, 1)]
    with Client(url, api_key, retries=0) as client:
        lookout = Lookout(client, page_url, prometheus)
        if test:
            trial = Digest("rulstream: a trial", f"Notices will arrive here.\n{lookout.page}/")
            if missed := [one.name for one in destinations if not one.send(trial, NotifyType.INFO)]:
                raise click.ClickException(f"the trial did not reach {', '.join(missed)}")
            return
        notifier = Notifier(lookout, recipients(destinations, client.url, state), every)
        # A round is finished first, so that what it sent is also remembered.
        stopped = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stopped.set())
        while not stopped.is_set():
            notifier.round()
            stopped.wait(every)
