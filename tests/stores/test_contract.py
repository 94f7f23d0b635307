"""What every store must do, in bytes: no model and no HTTP."""

import asyncio
import random

import pytest

from rulstream.stores.contract import SCHEMA_NOTE, Commit, Refiling, SchemaChanged
from rulstream.stores.ranks import BAND_SIZE

pytestmark = pytest.mark.anyio

ODD_IDS = [
    "007",
    "Pump 7",
    "Kühler-2",
    "{3}",
    "a:b",
    "a}b{",
    "'; DROP TABLE--",
    "%_*",
    "😀",
    "null",
]
SCHEMA = b'{"claim": 5}'


async def with_schema(store):
    await store.swap_note(SCHEMA_NOTE, b"", SCHEMA)
    assert await store.spread_schema(SCHEMA)
    return store


@pytest.fixture
async def store(empty_store):
    return await with_schema(empty_store)


def head(revision):
    return revision.to_bytes(8, "little") + b"\x00\xff the rest"


def commit(engine_id, rows, *, over=0, held=0, keep=None, rank=0):
    """From revision `over` (0: a new engine) to the next."""
    token = head(over)[:8] if over else b""
    keep = held + len(rows) if keep is None else keep
    return Commit(engine_id, token, held, head(over + 1), rows, keep, rank)


async def all_ids(store):
    found, cursor = await store.scan(None)
    while cursor:
        more, cursor = await store.scan(cursor)
        found += more
    return set(found)


async def test_an_unknown_engine_has_nothing(store):
    assert await store.load_heads(["a"], SCHEMA) == [None]
    assert await store.load_engines(["a"], SCHEMA) == [(None, [], 0)]
    assert await store.load_fingerprints(["a"]) == [None]
    assert await store.load_closed_lives([("a", 1)]) == [None]
    assert await store.load_heads([], SCHEMA) == []


async def test_ids_and_bytes_come_back_as_they_went_in(store):
    rows = {one: [one.encode(), b"\x00\r\n\xff"] for one in ODD_IDS}
    applied = await store.commit([commit(one, rows[one]) for one in ODD_IDS], SCHEMA)
    assert applied == [True] * len(ODD_IDS)
    asked = [*reversed(ODD_IDS), "7", "007"]
    assert await store.load_engines(asked, SCHEMA) == [
        (head(1), rows[one], 0) if one in rows else (None, [], 0) for one in asked
    ]
    assert await all_ids(store) == set(ODD_IDS)


async def test_a_stale_commit_changes_nothing_and_costs_no_other(store):
    await store.commit([commit("a", [b"1"]), commit("b", [b"1"])], SCHEMA)
    applied = await store.commit(
        [
            commit("a", [b"x"], over=5, held=1, rank=BAND_SIZE),
            commit("b", [b"2"], over=1, held=1),
            commit("c", [b"x"], over=1, held=1),
        ],
        SCHEMA,
    )
    assert applied == [False, True, False]
    assert await store.load_engines(["a", "b", "c"], SCHEMA) == [
        (head(1), [b"1"], 0),
        (head(2), [b"1", b"2"], 0),
        (None, [], 0),
    ]
    assert await store.counts() == [2, 0, 0, 0, 0, 0]


async def test_a_rewrite_never_clears_rows_that_it_did_not_know_of(store):
    await store.commit([commit("a", [b"1", b"2"])], SCHEMA)
    assert await store.commit([commit("a", [b"x"], over=1, held=1, keep=1)], SCHEMA) == [False]


async def test_nothing_is_read_or_written_under_another_schema(store):
    await store.commit([commit(one, [b"1"]) for one in ODD_IDS], SCHEMA)
    before, other = await store.load_engines(ODD_IDS, None), b'{"claim": 4}'
    changes = [commit(one, [b"2"], over=1, held=1) for one in ODD_IDS]
    assert await store.commit(changes, other) == [False] * len(ODD_IDS)
    assert not await store.refile(changes[0], Refiling({1: b"r"}, 1, b"p"), other)
    for refused in (
        store.delete("007", other),
        store.set_aside("007", [b"1"], other),
        store.load_heads(ODD_IDS, other),
        store.load_engines(ODD_IDS, other),
    ):
        with pytest.raises(SchemaChanged):
            await refused
    await store.spread_schema(other)  # a copy that comes late never replaces a later claim
    assert await store.load_engines(ODD_IDS, SCHEMA) == before


async def test_of_rival_commits_exactly_one_wins(store):
    rivals = [store.commit([commit("a", [b"%d" % n])], SCHEMA) for n in range(10)]
    applied = [won for (won,) in await asyncio.gather(*rivals)]
    assert sum(applied) == 1
    assert await store.load_engines(["a"], SCHEMA) == [(head(1), [b"%d" % applied.index(True)], 0)]


async def test_a_window_rolls_and_can_be_rewritten(store):
    many = [b"%d" % n for n in range(9000)]
    await store.commit([commit("a", many)], SCHEMA)
    await store.commit([commit("a", [b"new"], over=1, held=9000, keep=9000)], SCHEMA)
    assert (await store.load_engines(["a"], SCHEMA))[0].rows == [*many[1:], b"new"]
    await store.commit([commit("a", [b"x", b"y"], over=2, held=9000, keep=2)], SCHEMA)
    await store.commit([commit("a", [b"z"], over=3, held=2, keep=2)], SCHEMA)
    assert (await store.load_engines(["a"], SCHEMA))[0].rows == [b"y", b"z"]


async def test_a_closed_life_is_filed_with_its_commit_or_not_at_all(store):
    await store.commit([commit("a", [b"1"])], SCHEMA)
    closing = Refiling({1: b"record"}, 1, b"prints")
    assert not await store.refile(commit("a", [], over=7, held=1, keep=0), closing, SCHEMA)
    assert await store.load_closed_lives([("a", 1)]) == [None]
    assert await store.refile(commit("a", [], over=1, held=1, keep=0), closing, SCHEMA)
    assert await store.refile(
        commit("a", [], over=2, keep=0), Refiling({2: b"second"}, 2, b"last"), SCHEMA
    )
    assert await store.load_engines(["a"], SCHEMA) == [(head(3), [], 2)]
    assert await store.load_closed_lives([("a", 2), ("a", 1)]) == [b"second", b"record"]
    assert await store.load_fingerprints(["b", "a"]) == [None, b"last"]

    assert await store.refile(commit("a", [], over=3, keep=0), Refiling({}, 1, b"again"), SCHEMA)
    assert await store.load_closed_lives([("a", 2), ("a", 1)]) == [None, b"record"]
    assert await store.load_fingerprints(["a"]) == [b"again"]


async def test_delete_leaves_nothing_and_spares_the_rest(store):
    await store.commit([commit("a", [b"1"]), commit("ab", [b"1"])], SCHEMA)
    await store.refile(
        commit("a", [], over=1, held=1, keep=0), Refiling({1: b"r"}, 1, b"p"), SCHEMA
    )
    assert not await store.delete("a", SCHEMA, head(1)[:8])
    assert await store.delete("a", SCHEMA, head(2)[:8])
    await store.delete("a", SCHEMA)
    assert await store.load_engines(["a", "ab"], SCHEMA) == [(None, [], 0), (head(1), [b"1"], 0)]
    assert await store.load_fingerprints(["a"]) == [None]
    assert await store.counts() == [1, 0, 0, 0, 0, 0]
    assert await all_ids(store) == {"ab"}


async def test_the_index_ranks_counts_and_scans(store):
    rng = random.Random(0)
    fleet = {f"Unit-{n}": (rng.randrange(6), rng.randrange(0, BAND_SIZE, 2)) for n in range(1500)}
    await store.commit([commit(one, [b"1"]) for one in fleet], SCHEMA)
    await store.commit(
        [
            commit(one, [b"2"], over=1, held=1, rank=band * BAND_SIZE + place)
            for one, (band, place) in fleet.items()
        ],
        SCHEMA,
    )
    assert await store.counts() == [
        sum(at[0] == band for at in fleet.values()) for band in range(6)
    ]
    assert await all_ids(store) == set(fleet)
    for bands, start, limit in [
        ([0, 1, 2], 0, 100),
        ([0, 4, 2], BAND_SIZE // 2, 1000),
        ([2], 0, 1),
    ]:
        matches = sorted(
            (place, one) for one, (band, place) in fleet.items() if band in bands and place >= start
        )
        assert await store.ranked(bands, start, limit) == matches[:limit]


async def test_a_note_changes_only_from_what_was_expected(store):
    assert await store.read_note("n") == b""
    assert await store.swap_note("n", b"", b"first") == b"first"
    assert await store.swap_note("n", b"", b"second") == b"first"
    assert await store.swap_note("n", b"first", b"third") == b"third"
    assert await store.read_note("n") == b"third"
    await store.check()
    assert await all_ids(store) == set()
