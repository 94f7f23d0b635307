"""Finding columns by the names that people give them."""

import re
from collections.abc import Callable, Iterable, Sequence

from rulstream.errors import InvalidInput
from rulstream.names import has_unit, key, plain
from rulstream.tables.parsing.table import Table, listed, quote

THINGS = ("engine", "unit", "asset", "machine", "equipment", "device", "serial")
_NUMBERS = ("id", "", "number", "no", "nr", "num", "name")
# In order of preference: beside any of the others, `id` usually numbers the rows.
ENGINE_NAMES = (*(thing + number for thing in THINGS for number in _NUMBERS), "esn", "id")
CYCLE_NAMES = (
    *("cycle", "cycles", "timeincycles", "timecycles", "timecycle", "cycletime"),
    *("cyclenumber", "cycleno", "cyclenr", "cyclenum", "cycleid", "cyclecount", "flightcycle"),
    *("cycleindex", "cycleidx", "cyclecounter", "cyc"),
)
TIME_NAMES = (
    *("time", "t", "timestep", "step", "age", "elapsed", "elapsedtime", "runtime", "times"),
    *("operatinghours", "hours", "hour", "timeh", "seconds", "minutes", "days", "day"),
)
DATE_NAMES = ("timestamp", "datetime", "date", "ts", "epoch", "unixtime")
LIFE_NAMES = ("life", "lifeno", "lifenumber", "lifeid")
NASA_NAMES = [f"setting_{n}" for n in range(1, 4)] + [f"sensor_{n}" for n in range(1, 22)]

_INDEX = re.compile(r"(unnamed\d+|index|level0)?")


def is_index(name: str) -> bool:
    """Whether this is how pandas or R heads its row numbers."""
    return bool(_INDEX.fullmatch(plain(name)))


class Header:
    """Finds columns by name. Each is found once, so no column serves two purposes."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.taken: set[int] = set()
        self._spellings: dict[Callable[[str], str], dict[str, list[int]]] = {}
        for spell in (str, plain, key):
            places = self._spellings[spell] = {}
            for column, name in enumerate(names):
                places.setdefault(spell(name), []).append(column)

    def take(self, wanted: Iterable[str], *, exact: bool = False) -> int | None:
        """The column under the first of the `wanted` names that any has."""
        for name in wanted:
            for spell in (str,) if exact else (str, plain, key):
                found = self._spellings[spell].get(spell(name) or "\0", [])
                free = [column for column in found if column not in self.taken]
                if spell is key and has_unit(name):  # `temp (inlet)` is not `temp (outlet)`.
                    free = [column for column in free if not has_unit(self.names[column])]
                if len(free) > 1:
                    places = " and ".join(str(column + 1) for column in free[:2])
                    raise InvalidInput(f"columns {places} are both called {quote(name)}")
                if free:
                    self.taken.add(free[0])
                    return free[0]
        return None

    def find(self, wanted: Iterable[str]) -> list[int]:
        """The free columns under any of the `wanted` names, in their order. None is taken."""
        found = (column for name in wanted for column in self._spellings[key].get(key(name), []))
        return [column for column in dict.fromkeys(found) if column not in self.taken]

    def take_given(self, name: str, option: str, table: Table) -> int:
        """The column that a user named, or numbered from 1."""
        column = self.take([name])
        if column is None and name.isdecimal() and 0 < int(name) <= table.width:
            column = int(name) - 1
            self.taken.add(column)
        if column is None:
            found = listed([quote(one) for one in self.names]) or "no header: use its number"
            raise InvalidInput(f"{option}: there is no column {quote(name)}; the file has {found}")
        return column

    def free(self) -> list[int]:
        return [column for column in range(len(self.names)) if column not in self.taken]

    def has(self, name: str) -> bool:
        return key(name) in self._spellings[key]
