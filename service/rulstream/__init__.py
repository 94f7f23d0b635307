"""Remaining useful life of engines, from their sensor readings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulstream.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]


def __getattr__(name: str) -> Any:
    # Every command imports this package, and most need no HTTP client.
    if name not in __all__:
        raise AttributeError(f"module 'rulstream' has no attribute {name!r}")
    from rulstream import client

    return getattr(client, name)
