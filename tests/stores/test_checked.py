"""Several models on one store: who may use it, and who gets it while it is empty."""

import asyncio
import json
import random

import pytest

from rulstream.model.bundle import Column
from rulstream.stores.checked import CheckedStore, WrongStore
from rulstream.stores.contract import SCHEMA_NOTE, Refiling
from tests.stores.test_contract import ODD_IDS, commit, head

pytestmark = pytest.mark.anyio


def variant(manifest, **changes):
    return manifest.model_copy(update=changes)


def with_words(manifest, *words):
    first, *others = manifest.settings
    return variant(manifest, settings=[first.model_copy(update={"levels": list(words)}), *others])


def pumps(manifest):
    return variant(manifest, id="pumps", settings=[], sensors=[Column(name="flow")])


async def opened(store, manifest):
    checked = CheckedStore(store, manifest)
    await checked.claim()
    return checked


async def filled(store, manifest):
    checked = await opened(store, manifest)
    assert await checked.commit([commit("a", [b"1"])]) == [True]
    return checked


async def writes(checked, engine_id):
    """As a reading does: load, commit, and again if the commit was lost."""
    while True:
        try:
            await checked.load_heads([engine_id])
            if await checked.commit([commit(engine_id, [b"1"])]) == [True]:
                return True
        except WrongStore:
            return False


async def is_locked_out(checked):
    before = await checked.commit([commit("b", [b"1"])])  # under the schema that it last saw
    assert before == [False]
    for attempt in (
        lambda: checked.load_heads(["a"]),
        lambda: checked.load_engines(["a"]),
        lambda: checked.load_closed_lives([("a", 1)]),
        lambda: checked.commit([commit("b", [b"1"])]),
        lambda: checked.refile(commit("a", [], over=1, held=1, keep=0), Refiling({}, 0, b"")),
        lambda: checked.delete("a"),
        lambda: checked.ranked([0], 0, 10),
        lambda: checked.scan(None),
        lambda: checked.swap_note("lease", b"", b"ours"),
        checked.counts,
        checked.check,
    ):
        with pytest.raises(WrongStore, match="don't fit the store's readings"):
            await attempt()


@pytest.mark.parametrize("writer", [0, 1])
async def test_an_empty_store_goes_to_the_first_that_writes(empty_store, manifest, writer):
    both = [await opened(empty_store, one) for one in (manifest, pumps(manifest))]
    for one in both:
        await one.check()
        assert await one.load_heads(["a"]) == [None]
    winner, loser = both[writer], both[1 - writer]
    assert await writes(winner, "a")
    with pytest.raises(WrongStore):
        await loser.delete("a")
    assert not await writes(loser, "b")
    assert await winner.load_engines(["a", "b"]) == [(head(1), [b"1"], 0), (None, [], 0)]

    await winner.delete("a")
    await loser.check()
    assert await writes(loser, "a")
    await is_locked_out(winner)
    assert await loser.load_engines(["a", "b"]) == [(head(1), [b"1"], 0), (None, [], 0)]
    assert await empty_store.read_note("lease") == b""


class Jittery:
    """A store whose every call starts after a random pause."""

    def __init__(self, store, seed):
        self._store, self._rng = store, random.Random(seed)

    def __getattr__(self, name):
        async def call(*arguments, **named):
            await asyncio.sleep(self._rng.choice([0, 0, 0.001, 0.004]))
            return await getattr(self._store, name)(*arguments, **named)

        return call


async def test_of_two_kinds_that_race_for_an_empty_store_one_gets_it(empty_store, manifest):
    kinds = [manifest, pumps(manifest)] * 2
    workers = [await opened(Jittery(empty_store, n), kind) for n, kind in enumerate(kinds)]
    for turn in range(8):
        names = random.Random(turn).sample(ODD_IDS, len(workers))
        won = await asyncio.gather(*map(writes, workers, names))
        assert won in ([True, False] * 2, [False, True] * 2)
        for worker, name, wrote in zip(workers, names, won, strict=True):
            if wrote:
                await worker.delete(name)


@pytest.mark.parametrize("empty_store", ["sqlite"], indirect=True)
async def test_a_worker_that_its_own_kind_overtook_is_not_refused(empty_store, manifest):
    await opened(empty_store, pumps(manifest))

    class Overtaken:
        def __getattr__(self, name):
            return getattr(empty_store, name)

        async def counts(self):
            await filled(empty_store, manifest)
            return await empty_store.counts()

    assert await writes(await opened(Overtaken(), manifest), "b")


@pytest.mark.parametrize("empty_store", ["sqlite"], indirect=True)
async def test_the_schema_covers_what_a_row_means(empty_store, manifest):
    ours = with_words(manifest, "idle", "full")
    await filled(empty_store, ours)
    for other, cause in [
        (
            variant(ours, sensors=[*ours.sensors[:2], *(Column(name=n) for n in "abcdef")]),
            "its columns",
        ),
        (variant(ours, time_step=3600), r"time steps \(3600\)"),
        (with_words(manifest, "full", "idle"), r"words for \w+ \(full, idle\)"),
        (manifest, r"words for \w+ \(none\)"),
    ]:
        with pytest.raises(WrongStore, match=cause):
            await opened(empty_store, other)

    await opened(empty_store, with_words(manifest, "Idle", "full", "boost"))
    await opened(empty_store, ours)  # a rollback, after which the third word keeps its meaning
    with pytest.raises(WrongStore, match="idle, full, boost"):
        await opened(empty_store, with_words(manifest, "idle", "full", "eco"))


async def test_the_first_release_s_schema_is_completed_by_a_model_of_its_columns(
    empty_store, manifest
):
    running = await filled(empty_store, manifest)
    first = {"format": 1, "columns": manifest.column_names}
    note = await empty_store.read_note(SCHEMA_NOTE)
    await empty_store.swap_note(SCHEMA_NOTE, note, json.dumps(first).encode())
    with pytest.raises(WrongStore, match="its words"):
        await opened(empty_store, with_words(manifest, "idle"))
    with pytest.raises(WrongStore, match="first serve them with their own model"):
        await opened(empty_store, variant(manifest, sensors=manifest.sensors[1:]))

    await running.check()
    assert await writes(running, "b")
    await opened(empty_store, variant(manifest, sensors=manifest.sensors[1:]))
    with pytest.raises(WrongStore, match="time steps"):
        await opened(empty_store, variant(manifest, time_step=2))


@pytest.mark.parametrize(
    ("note", "cause"),
    [(b'{"format": 4}', "format 4, newer"), (b"[", "damaged"), (b"", "number of columns")],
)
async def test_a_schema_that_is_newer_damaged_or_lost_lets_no_stranger_in(
    empty_store, manifest, note, cause
):
    await filled(empty_store, manifest)
    await empty_store.swap_note(SCHEMA_NOTE, await empty_store.read_note(SCHEMA_NOTE), note)
    with pytest.raises(WrongStore, match=cause):
        await opened(empty_store, pumps(manifest))
    assert await empty_store.read_note(SCHEMA_NOTE) == note
