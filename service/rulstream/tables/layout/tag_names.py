"""The engine and the sensor in a historian's tag, by a pattern such as `{engine}.{sensor}`."""

import re
from collections.abc import Iterator
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from rulstream.errors import InvalidInput
from rulstream.tables.columns.header import Header

# These may also stand within a sensor's name, so they part it only from an id with a digit.
SEPARATORS, WEAK_SEPARATORS = ".:/\\|", " _-"
MOST_PARTS, SAMPLE_TAGS = 4, 500
NUMBERED = re.compile(r"(?!s(ensor)?[ _]?\d)\D*\d", re.IGNORECASE)  # as P-05, but not sensor_5
ID_LIKE = re.compile(r"[^\W\d_]+[-_ ]?\d+[^\W_]*")
_MEASURED = re.compile(r"[._/:](PV|F_CV|value|val)$", re.IGNORECASE)

Parts = dict[str, tuple[str, str]]
"""The engine and the sensor of each tag that fits."""


def find_pattern(tags: list[str], known: Header, kept: str | None) -> str | None:
    """The pattern that shows most of the `known` sensors, or else needs the fewest names."""
    tags = sorted(tags)[:SAMPLE_TAGS]
    if kept and any(known.has(sensor) for _, sensor in parted(tags, kept, known).values()):
        return kept
    fitting = []
    for pattern, is_weak in _patterns(tags, known):
        parts = parted(tags, pattern, known)
        numbered = sum(bool(NUMBERED.match(engine)) for engine, _ in parts.values())
        engines, sensors = ({one[n] for one in parts.values()} for n in (0, 1))
        is_grid = 2 * len(parts) > len(engines) * len(sensors)
        if is_grid and 2 * (numbered if is_weak else len(parts)) > len(tags):
            unknown, *flaws = _flaws(parts, known)
            fitting.append(((unknown, is_weak, *flaws), pattern))
    return min(fitting, key=lambda one: one[0])[1] if fitting else None


def _patterns(tags: list[str], known: Header) -> Iterator[tuple[str, bool]]:
    text = "".join(tags)
    for label in dict.fromkeys(re.findall(r'[{,] ?(\w+)="', tags[0] if tags else "")):
        yield f'{{sensor}}{{*{label}="{{engine}}"*', False  # Prometheus's
    start = "*sensor." if any(tag.startswith("sensor.") for tag in tags) else ""  # Home Assistant's
    ends = [found[0] for tag in tags if (found := _MEASURED.search(tag))][:1]
    ends += [one for one in ")]" if all(tag.endswith(one) for tag in tags)]
    for separator in filter(text.__contains__, [*SEPARATORS, " (", " [", *WEAK_SEPARATORS]):
        for pair in (["{engine}", "{sensor}"], ["{sensor}", "{engine}"]):
            for end in (*ends, ""):
                yield start + separator.join(pair) + end, separator not in SEPARATORS
    # Whatever else a tag holds, a known sensor and an id show where each stands in it.
    for tag, name in product(tags[:3], known.names[:SAMPLE_TAGS]):
        if name in tag:
            rest = tag.replace(name, "{sensor}", 1)
            ids = ID_LIKE.findall(tag.replace(name, " ", 1))[-MOST_PARTS:]
            yield from (
                (rest.replace(one, "{engine}", 1), True)
                for one in ids
                if "}{" not in rest.replace(one, "{}", 1)
            )


def parted(tags: list[str], pattern: str, known: Header) -> Parts:
    """Where the text between engine and sensor occurs several times, all tags are cut alike."""
    pieces = re.split(r"\{(engine|sensor)\}", pattern)
    if sorted(pieces[1::2]) not in (["sensor"], ["engine", "sensor"]) or "" in pieces[2:-1]:
        raise InvalidInput("--tag-pattern: write it like '{engine}.{sensor}', with * for any text")
    start, *between, end = (".*".join(map(re.escape, one.split("*"))) for one in pieces[::2])
    forms = ["(?P<sensor>.+?)"]
    if between:
        most = min(MOST_PARTS, max([1, *(tag.count(pieces[2]) for tag in tags)]))
        names = [f".+?(?:{between[0]}.+?){{{count}}}" for count in range(most)]
        cuts = [*((".+", one) for one in names), *((one, ".+?") for one in names)]
        forms = [f"(?P<{pieces[1]}>{a}){between[0]}(?P<{pieces[3]}>{b})" for a, b in cuts]
    # Arrow's regular expressions take linear time, whatever the tags and the pattern.
    cells = pa.array(tags, pa.string())
    found = (pc.extract_regex(cells, f"^{start}{form}{end}$").to_pylist() for form in forms)
    return min((_parts(tags, one) for one in found), key=lambda one: _flaws(one, known))


def _parts(tags: list[str], matches: list[dict[str, str] | None]) -> Parts:
    parts = {
        tag: (one.get("engine", "").replace("/", ".").strip(". -"), one["sensor"])  # No id has a /.
        for tag, one in zip(tags, matches, strict=True)
        if one
    }
    # Among numbered engines, a name such as $RT_OFF$ is a system's own tag.
    usual = {sensor for engine, sensor in parts.values() if NUMBERED.match(engine)}
    parts = {tag: one for tag, one in parts.items() if not usual or one[1] in usual}
    return parts if len(set(parts.values())) == len(parts) else {}


def _flaws(parts: Parts, known: Header) -> tuple[int, ...]:
    engines, sensors = ({one[n] for one in parts.values()} for n in (0, 1))
    return (
        -sum(map(known.has, sorted(sensors)[:SAMPLE_TAGS])),
        -len(parts),
        len(engines) + len(sensors),
        not all(map(NUMBERED.match, engines)),
        sum(bool(re.search(r"\d", one)) for one in sensors),
        len(engines),
    )
