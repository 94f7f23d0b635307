"""What `rulstream serve` hands to each worker."""

from pathlib import Path

from pydantic import BaseModel

ENVIRONMENT_KEY = "_RULSTREAM_OPTIONS"


class ServeOptions(BaseModel, frozen=True):
    host: str
    port: int
    redis: str | None
    wait_replicas: int | None
    data_dir: Path
    models: dict[str, Path | None]
    """Each fleet's bundle, by its name; None for the shipped one. One name may be empty."""
    device: str
    workers: int
    api_key: tuple[str, ...]
    read_key: tuple[str, ...]
    behind_proxy: bool
    warning_at: float | None
    critical_at: float | None
    silent_after: float
    lowest_gauges: int
    queue: int
    drain: int
    demo: bool
    renamed_tags: dict[str, str] = {}
    """Each tag's new name, by its old one."""

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
