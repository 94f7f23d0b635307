"""Where engines are kept. A store moves bytes; every rule about readings lives above it."""

from pathlib import Path

from rulstream.stores.contract import Store


async def open_store(
    redis_url: str | None, data_dir: Path, wait_replicas: int | None = None, fleet: str = ""
) -> Store:
    """A named fleet has keys, or a file, of its own: it shares no engine, note or schema."""
    if redis_url:
        from rulstream.stores.redis.link import connect
        from rulstream.stores.redis.store import RedisStore

        return RedisStore(await connect(redis_url, wait_replicas), fleet)
    from rulstream.stores.sqlite import SqliteStore

    return await SqliteStore.open(data_dir / "fleets" / fleet if fleet else data_dir)
