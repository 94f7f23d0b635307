"""A run's figures, by table, row and column, and their Markdown."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

Cell = float | str | None


class Figures:
    def __init__(self) -> None:
        self.tables: dict[str, dict[str, dict[str, Cell]]] = {}

    def put(self, table: str, row: str, cells: Mapping[str, Cell]) -> None:
        self.tables.setdefault(table, {}).setdefault(row, {}).update(cells)

    def get(self, table: str, row: str, column: str) -> float | None:
        """None if the section that measures it has not run."""
        cell = self.tables.get(table, {}).get(row, {}).get(column)
        return None if isinstance(cell, str) else cell

    @contextmanager
    def all_or_none(self) -> Iterator[None]:
        """Figures put before a check fails are taken back."""
        before = copy.deepcopy(self.tables)
        try:
            yield
        except Exception:
            self.tables = before
            raise

    def markdown(self, table: str) -> str:
        rows = self.tables[table]
        columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        lines = [["", *columns], ["---"] * (1 + len(columns))]
        lines += [[row, *(shown(cells.get(c)) for c in columns)] for row, cells in rows.items()]
        return f"### {table}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def shown(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
