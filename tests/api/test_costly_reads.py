"""Reads that cost a worker much: their queue, and the export's parts."""

from contextlib import ExitStack

from tests.api.altered import service_after
from tests.api.calls import post_many
from tests.commands import succeeds, table
from tests.lives import rows
from tests.raw_http import connect, exchange, refusal, replies, request_start
from tests.servers import wait_until

FEW_MAY_WAIT = "from rulstream.api import costly_reads; costly_reads.MOST_WAITING = 2"


def test_too_many_of_one_kind_get_503_and_hold_up_no_other(rig, tmp_path):
    redis, history = rig.redis(), request_start("GET /v1/engines/a/history", "connection: close")
    with (
        service_after(FEW_MAY_WAIT, tmp_path, "--redis", redis.url) as service,
        ExitStack() as stack,
    ):
        clients = [stack.enter_context(connect(service)) for _ in range(8)]
        with redis.hung():
            search = stack.enter_context(connect(service))
            for client in clients:
                client.sendall(history)
            wait_until(lambda: "too many such reads" in service.log())
            search.sendall(request_start("GET /v1/engines?search=a", "connection: close"))
        answered = sorted(next(replies(client)) for client in clients)
        assert [one[0] for one in answered[:3]] == [404] * 3
        assert "overloaded" in refusal(answered[-1], 503)
        assert next(replies(search))[0] == 200 and exchange(service, history)[0][0] == 404


def test_an_export_in_many_parts_has_each_row_once(service, http, manifest, engine, values):
    names = [f"{engine} {'ü&' * 50}{number}" for number in range(40)]
    post_many(http, [row for name in names for row in rows(manifest, name, values[:3])])
    exported = table(succeeds("export", "--url", service.url).stdout)
    assert list(exported[0]) == [
        *("engine_id", "cycle", *manifest.column_names),
        *("life", "failed", "time", "overhauled_at"),
        *(f"issued_{name}" for name in ("rul", "lower", "upper", "status", "model")),
        *("sensor_fault", "new_normal"),
    ]
    own = [(row["engine_id"], row["cycle"]) for row in exported if engine in row["engine_id"]]
    assert own == [(name, cycle) for name in sorted(names) for cycle in "123"]
