"""Remaining useful life of engines, from their sensor readings."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulstream.client import AsyncClient, Client
    from rulstream.errors import RulstreamError
    from rulstream.library.notebook import TrainedModel, load, train

__all__ = ["AsyncClient", "Client", "RulstreamError", "TrainedModel", "load", "train"]

_HOMES = {
    **dict.fromkeys(("AsyncClient", "Client"), "rulstream.client"),
    **dict.fromkeys(("TrainedModel", "load", "train"), "rulstream.library.notebook"),
    "RulstreamError": "rulstream.errors",
}


def __getattr__(name: str) -> Any:
    # Every command imports this package, and each needs only a part of it.
    if name not in _HOMES:
        raise AttributeError(f"module 'rulstream' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
