"""One engine's record is lost or spoiled. It is mended, and the rest of its batch is untouched."""

import sqlite3
from contextlib import closing

import pytest

from tests.faults.audit import fleet_list, gap, holds, predicted
from tests.faults.calls import get, metric, post
from tests.lives import estimate, expected, life, rows

LENGTH = 12
# What is done to the engine after 10 cycles, and which cycles survive it.
ALL, LATEST = range(1, 11), [10]
IN_REDIS = {
    "no head": ([("DEL", "head")], ALL),
    "a flipped byte": ([("BITFIELD", "head", "INCRBY", "u8", 800, 1)], ALL),
    "a short head": ([("SET", "head", "x")], ALL),
    "a head of another type": ([("DEL", "head"), ("SADD", "head", "x")], ALL),
    "no window": ([("DEL", "window")], LATEST),
    "a window of another type": ([("SET", "window", "x")], LATEST),
    "a lost row": ([("LTRIM", "window", 1, -1)], ALL[1:]),
    "a row out of turn": ([("DOUBLE", "window", 3, 3)], ALL),
    "a doubled window": ([("DOUBLE", "window", 0, -1)], ALL),
}
DOUBLE = "redis.call('RPUSH', KEYS[1], unpack(redis.call('LRANGE', KEYS[1], ARGV[1], ARGV[2])))"
IN_SQLITE = {
    "no head": ("DELETE FROM engines WHERE id = ?", ALL),
    "a short head": ("UPDATE engines SET head = x'01' WHERE id = ?", ALL),
    "a head of another type": ("UPDATE engines SET head = 7 WHERE id = ?", ALL),
    "no window": ("DELETE FROM readings WHERE id = ?", LATEST),
    "a lost row": ("DELETE FROM readings WHERE id = ? AND position = 0", ALL[1:]),
}


@pytest.fixture(scope="module")
def truths(manifest):
    return list(predicted({str(n): life(manifest, n, LENGTH) for n in range(3)}).values())


@pytest.fixture(scope="module")
def on_redis(shared_rig):
    redis = shared_rig.redis()

    def damage(engine_id, commands):
        for verb, kind, *arguments in commands:
            prefix = redis.call("KEYS", f"*:{engine_id}")[0].rsplit(":", 2)[0]
            command = ("EVAL", DOUBLE, 1) if verb == "DOUBLE" else (verb,)
            redis.call(*command, f"{prefix}:{kind}:{engine_id}", *arguments)

    return shared_rig.service(store=redis.url), damage, IN_REDIS


@pytest.fixture(scope="module")
def on_sqlite(shared_rig):
    def damage(engine_id, statement):
        with closing(sqlite3.connect(shared_rig.folder / "data/rulstream.sqlite3")) as db, db:
            assert db.execute(statement, [engine_id]).rowcount

    return shared_rig.service(), damage, IN_SQLITE


@pytest.mark.parametrize(
    ("store", "case"),
    [("on_redis", case) for case in IN_REDIS] + [("on_sqlite", case) for case in IN_SQLITE],
)
def test_damage_is_mended(request, model, manifest, truths, store, case):
    service, damage, cases = request.getfixturevalue(store)
    harm, surviving = cases[case]
    name = case.replace(" ", "-")
    lives = {f"{name}-{n}": life(manifest, n, LENGTH) for n in range(3)}
    victim, truth = f"{name}-1", dict(zip(lives, truths, strict=True))

    def report(cycles):
        readings = [row for one in lives for row in rows(manifest, one, lives[one], cycles)]
        reply = post(service, "/v1/readings", {"readings": readings})
        assert not reply["rejected"]
        return {one["engine_id"]: one for one in reply["predictions"]}

    for cycle in ALL:
        report([cycle])
    repairs = metric(service, "rulstream_repairs_total")
    damage(victim, harm)
    before = get(service, f"/v1/engines/{victim}/history")["readings"]
    answers = report([11])
    stored = get(service, f"/v1/engines/{victim}/history")["readings"]
    for engine_id in lives.keys() - {victim}:
        gap(estimate(answers[engine_id]), truth[engine_id][10])

    # The answer is that of the readings which are left, never of ones that are gone.
    assert [one["cycle"] for one in before] == list(surviving)
    assert [one["cycle"] for one in stored] == [*surviving, 11]
    assert answers[victim]["readings"] == len(stored)
    gap(estimate(answers[victim]), expected(model, lives[victim], [*surviving, 11]))
    assert metric(service, "rulstream_repairs_total") > repairs

    report(range(1, LENGTH + 1))  # sending the life again fills what was lost
    for engine_id, values in lives.items():
        holds(service, engine_id, values, truth[engine_id])
    assert len(fleet_list(service, f"{name}-")) == len(lives)


@pytest.mark.parametrize("store", ["on_redis", "on_sqlite"])
def test_an_engine_that_lost_its_head_between_lives_is_not_new(request, manifest, store):
    service, damage, cases = request.getfixturevalue(store)
    old, new = life(manifest, 1, LENGTH), life(manifest, 2, LENGTH)
    post(service, "/v1/readings", {"readings": rows(manifest, "between", old)})
    post(service, "/v1/engines/between/overhaul", {"failed": False})
    damage("between", cases["no head"][0])
    retry = post(service, "/v1/readings", {"readings": rows(manifest, "between", old, [1])})
    assert (retry["accepted"], retry["duplicates"]) == (0, 1)
    post(service, "/v1/readings", {"readings": rows(manifest, "between", new, [1])})
    assert get(service, "/v1/engines/between/history")["life"] == 2
