"""NASA's C-MAPSS turbofan data: where it is kept, and how it is downloaded and verified."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    cache = os.environ.get("RULSTREAM_CACHE_DIR") or platformdirs.user_cache_dir("rulstream")
    return Path(cache) / "cmapss"
