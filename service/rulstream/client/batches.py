"""Any number of readings, as bulk requests of a size that gets through."""

from collections.abc import Callable

from rulstream.client.exchange import Exchange, Plan
from rulstream.errors import TooLarge
from rulstream.schemas import BulkReply, Prediction

BATCH_BYTES = 8 * 2**20

Batch = Callable[[int, int], tuple[bytes, int]]
"""Given a first reading's index and the most to take: a body, and how many readings it has."""


def empty_reply() -> BulkReply:
    return BulkReply(accepted=0, duplicates=0, rejected=[], predictions=[], notices=[])


def send_body(
    service: Exchange, body: bytes, content_type: str, replace: bool, **options: str
) -> Plan[BulkReply]:
    query = {"replace": replace or None, **options}
    reply = yield from service.request("POST", "/v1/readings", query, body, content_type)
    # When every row is rejected, these fields come among the problem details.
    return BulkReply(
        accepted=reply["accepted"],
        duplicates=reply["duplicates"],
        rejected=reply["rejected"],
        predictions=reply["predictions"],
        notices=reply["notices"],
    )


def send_batches(
    service: Exchange,
    batch: Batch,
    size: int,
    content_type: str,
    replace: bool,
    advance: Callable[[int], object] | None = None,
) -> Plan[BulkReply]:
    """Send batches until one is empty. Each of `rejected` has its index among all the readings."""
    total = empty_reply()
    latest: dict[str, Prediction] = {}
    sent = 0
    while True:
        body, count = batch(sent, size)
        if not count:
            total["predictions"] = list(latest.values())
            return total
        try:
            if len(body) > BATCH_BYTES and count > 1:
                raise TooLarge
            reply = yield from send_body(service, body, content_type, replace)
        except TooLarge:  # a proxy's limit may be far below the service's
            if count == 1:
                raise
            size = count // 2
            continue
        total["accepted"] += reply["accepted"]
        total["duplicates"] += reply["duplicates"]
        total["rejected"] += [one | {"index": sent + one["index"]} for one in reply["rejected"]]
        total["notices"] += [one for one in reply["notices"] if one not in total["notices"]]
        latest |= {one["engine_id"]: one for one in reply["predictions"]}
        sent += count
        if advance:
            advance(count)
