"""What only the embedded store has to cope with."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from rulstream.stores import open_store, sqlite
from rulstream.stores.sqlite import FILE_NAME


@pytest.mark.anyio
async def test_a_new_store_waits_for_another_service_that_is_creating_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        done = threading.Timer(0.3, other.commit)
        done.start()
        try:
            store = await open_store(None, tmp_path)
        finally:
            await asyncio.to_thread(done.join)
    assert await store.counts() == [0] * 6
    await store.close()


@pytest.mark.anyio
async def test_writers_share_one_wait_for_a_lock_and_readers_have_none(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.5)
    store = await open_store(None, tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as other:
        other.execute("BEGIN IMMEDIATE")
        writers = [asyncio.create_task(store.check()) for _ in range(200)]
        await asyncio.sleep(0)
        assert await store.load_heads(["a"], None) == [None]
        assert not writers[0].done()
        # If each waited in its turn, this would take 100 s.
        async with asyncio.timeout(30):
            errors = await asyncio.gather(*writers, return_exceptions=True)
        assert set(map(str, errors)) == {"SQLite is unavailable: database is locked"}
    await store.check()
    await store.close()
