"""A store's schema, which says what the numbers in its records mean.

Its columns only ever grow. A model finds each of its own among them by name or alias, so one with
a sensor more or less, or a renamed one, serves the same store.
"""

import hashlib
import json
import math
import time
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Self

from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import FUSED_GRAPH, Manifest
from rulstream.stores.records import FORMAT


def issuer_of(manifest: Manifest) -> int:
    """The number under which a model's answers are kept. Formats 1 and 2 began its key with it."""
    identity = manifest.id + manifest.checksums.get(FUSED_GRAPH, "")
    return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:4], "little")


@dataclass(frozen=True)
class Schema:
    format: int
    columns: list[str] = field(default_factory=list)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """The other names that a column has had."""
    time_step: float | None = None
    timezone: str | None = None
    """Only a store of timed samples has one."""
    levels: dict[str, list[str]] = field(default_factory=dict)
    """The words of each text setting. A record holds a word's place in its list."""
    models: dict[str, str] = field(default_factory=dict)
    """The id of each model that has served the store, by `issuer_of`."""
    earlier_width: int = 0
    """How many values a row of formats 1 and 2 has."""
    claim: int = 0
    """Rises with each change, so that a schema is never the same twice."""
    contested: bool = False
    """Other equipment wants the store if it is empty. Nothing is written under such a schema."""

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        inputs, timing = manifest.settings + manifest.sensors, manifest.timing
        return cls(
            FORMAT,
            sample_columns(manifest),
            {one.name: one.aliases for one in inputs if one.aliases},
            timing.step_seconds if timing else manifest.time_step or 1,
            timing.timezone if timing else None,
            {one.name: [word.casefold() for word in one.levels] for one in inputs if one.levels},
            {str(issuer_of(manifest)): manifest.id},
        )

    @classmethod
    def decode(cls, note: bytes) -> Self:
        """Raises ValueError if the note is no schema."""
        try:
            found = json.loads(note)
            return cls(**{one.name: found[one.name] for one in fields(cls) if one.name in found})
        except TypeError as error:
            raise ValueError(error) from None

    def encode_after(self, earlier: "Schema | None") -> bytes:
        # The clock keeps claims rising even when a store is wiped together with its schema.
        claim = max(time.time_ns() // 1000, earlier.claim + 1 if earlier else 0)
        return json.dumps(asdict(replace(self, claim=claim))).encode()

    def places_of(self, model: "Schema") -> tuple[int, ...]:
        """For each of a model's columns. Those that the store lacks come after its own."""
        places = {name: self.columns.index(name) for name in model.columns if name in self.columns}
        free = {n: {name, *self.aliases.get(name, ())} for n, name in enumerate(self.columns)}
        free = {n: names for n, names in free.items() if n not in places.values()}
        count = len(self.columns)
        for name in model.columns:
            if name not in places:
                # Two columns may share an alias by chance, so one side must use it as its name.
                own = model.aliases.get(name, ())
                found = [n for n, names in free.items() if name in names or self.columns[n] in own]
                places[name] = found[0] if found else count
                count += not found
                free.pop(places[name], None)
        return tuple(places[name] for name in model.columns)

    def _shared(self, model: "Schema") -> dict[str, str]:
        """The store's name for each of the model's columns that it has."""
        pairs = zip(model.columns, self.places_of(model), strict=True)
        return {name: self.columns[place] for name, place in pairs if place < len(self.columns)}

    def misfit(self, model: "Schema") -> str | None:
        """Why a model would misread the records of a store with this schema, if it would."""
        shared = self._shared(model)
        if 2 * len(shared) <= min(len(model.columns), len(self.columns)):
            return _differ("columns", model.columns, self.columns)
        if self.format < FORMAT and self.places_of(model) != tuple(range(len(self.columns))):
            cause = _differ("columns", model.columns, self.columns)
            return (
                f"{cause}, which an earlier release stored: first serve them with their own model"
            )
        if self.timezone != model.timezone:
            ours, stored = (
                [f"times in {schema.timezone}" if schema.timezone else "cycles"]
                for schema in (model, self)
            )
            return _differ("clocks", ours, stored)
        if self.time_step and not math.isclose(self.time_step, model.time_step or 1):
            return _differ("time steps", [f"{model.time_step:g}"], [f"{self.time_step:g}"])
        for name, stored_name in shared.items():
            ours, stored = model.levels.get(name, []), self.levels.get(stored_name, [])
            both = min(len(ours), len(stored))
            if ours[:both] != stored[:both] or bool(ours) != bool(stored):
                return _differ(f"words for {name}", ours, stored)
        return None

    def joined(self, model: "Schema", inputs: int) -> "Schema":
        """This schema, once a model that fits it, and reads so many `inputs`, serves too."""
        shared, aliases, levels = self._shared(model), dict(self.aliases), dict(self.levels)
        for name in model.columns:
            stored = shared.get(name, name)
            names = [*aliases.get(stored, ()), name, *model.aliases.get(name, ())]
            if others := [one for one in dict.fromkeys(names) if one != stored]:
                aliases[stored] = others
            if words := model.levels.get(name):
                levels[stored] = max(levels.get(stored, []), words, key=len)
        return replace(
            self,
            format=FORMAT,
            columns=self.columns + [name for name in model.columns if name not in shared],
            aliases=aliases,
            time_step=self.time_step or model.time_step,
            levels=levels,
            models=self.models | model.models,
            earlier_width=inputs if self.format < FORMAT else self.earlier_width,
            contested=False,
        )


def _differ(what: str, ours: list[str], stored: list[str]) -> str:
    ours_text, stored_text = (", ".join(words) or "none" for words in (ours, stored))
    return f"its {what} ({ours_text}) don't fit the store's readings ({stored_text})"
