"""What one destination has been told. It is kept in a file, so that a restart repeats nothing."""

import logging
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rulstream.notify.concerns import Concern, Key
from rulstream.notify.looking import Look
from rulstream.whole_file import whole_file

logger = logging.getLogger(__name__)

REMIND_SECONDS = 24 * 3600
_FILE = TypeAdapter(list[tuple[Key, float]])


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.told: dict[Key, float] = {}
        """When each concern was last told."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            try:
                self.told = dict(_FILE.validate_json(path.read_bytes()))
            except ValidationError:
                logger.warning("%s is damaged, so every concern is told again.", path)
        self._write()  # a folder that can't be written must fail now, not at the first notice

    def news(self, concerns: Iterable[Concern], now: float) -> list[Concern]:
        return [one for one in concerns if self.told.get(one.key, 0) < now - REMIND_SECONDS]

    def over(self, look: Look) -> list[Key]:
        """The concerns that were told, and are now known to have ended."""
        present = {one.key for one in look.concerns}
        return [key for key in self.told if key.source in look.answered and key not in present]

    def update(self, told: Iterable[Key], over: Iterable[Key], now: float) -> None:
        before, ended = self.told, set(over)
        kept = {key: at for key, at in before.items() if key not in ended}
        self.told = kept | dict.fromkeys(told, now)
        if self.told != before:
            try:
                self._write()
            except OSError as error:
                logger.error("A restart will repeat notices: %s", error)

    def _write(self) -> None:
        with whole_file(self._path) as file:
            file.write(_FILE.dump_json(list(self.told.items())))
