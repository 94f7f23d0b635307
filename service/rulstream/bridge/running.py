"""The bridge's parts, wired together, and their start and stop."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress

from prometheus_client import start_http_server

from rulstream.bridge.broker import Broker
from rulstream.bridge.forwarding import Forwarder
from rulstream.bridge.inbox import Inbox
from rulstream.bridge.publishing import Publisher
from rulstream.bridge.session import Session
from rulstream.bridge.subscription import Subscription
from rulstream.bridge.tally import Tally
from rulstream.bridge.topics import TopicPattern
from rulstream.client import AsyncClient
from rulstream.messages.options import MessageOptions

REPORT_SECONDS = 60
# On the way out, messages get this long to be stored. Only those at QoS 0 depend on it.
DRAIN_SECONDS = 3


async def run_bridge(
    broker: Broker,
    session: Session,
    patterns: Sequence[TopicPattern],
    options: MessageOptions,
    client: AsyncClient,
    dead_letters: str,
    metrics_at: tuple[str, int] | None,
) -> None:
    """Until SIGINT or SIGTERM."""
    inbox, stopping, loop = Inbox(), asyncio.Event(), asyncio.get_running_loop()
    tally = Tally(inbox)
    if metrics_at:
        start_http_server(metrics_at[1], metrics_at[0], tally.registry)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    subscription = Subscription(broker, patterns, session, inbox, tally)
    publisher = Publisher(broker, session.publisher_id, dead_letters, tally)

    async def report_until_stopped() -> None:
        while not stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), REPORT_SECONDS)
            if stopping.is_set():
                subscription.stop_taking()
                with suppress(TimeoutError):
                    await asyncio.wait_for(inbox.drained(), DRAIN_SECONDS)
            tally.report()

    forwarder = Forwarder(client, patterns, options, publisher, tally)
    forwarding = forwarder.run(inbox, subscription.acknowledge)
    jobs = (subscription.keep(), forwarding, report_until_stopped())
    tasks = [asyncio.create_task(job) for job in jobs]
    async with client:
        ended, going = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in going:
            task.cancel()
        await asyncio.wait(tasks)
    subscription.close()
    await publisher.close()
    for task in ended:
        task.result()
