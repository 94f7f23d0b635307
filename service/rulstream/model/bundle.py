"""A bundle is a folder of ONNX graphs and the manifest that describes them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, Self

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from rulstream.errors import CannotStart
from rulstream.model.limit import Limit
from rulstream.model.normal import Watch
from rulstream.model.outputs import FINDINGS, LIMIT_FINDINGS, SENSOR_FINDINGS
from rulstream.model.outputs import FIRST_QUANTILE as FIRST_QUANTILE
from rulstream.model.outputs import LOWER as LOWER
from rulstream.model.outputs import RUL as RUL
from rulstream.model.outputs import UPPER as UPPER
from rulstream.model.timing import Timing
from rulstream.model.wear import Wear

FORMAT = 3
MOST_CAP = 160_000
MANIFEST_FILE = "manifest.json"
FUSED_GRAPH = "model.onnx"
# Format 2 has its wear model here, and in `FUSED_GRAPH` the same inside a guard that is not run.
FORMAT_2_GRAPH = "unguarded.onnx"
STATUSES: Final = ("healthy", "unknown", "warning", "abnormal", "critical")  # by rising urgency

# The value of a text setting whose word was not in training.
UNKNOWN_LEVEL = -1
# A life whose start is not known has this many times `max_age` added to its cycles.
AGE_UNKNOWN = 2


class Column(BaseModel):
    name: str
    aliases: list[str] = []
    description: str = ""
    unit: str = ""
    levels: list[str] = []
    """The words of a text setting, such as a mode or a maker. Its value is a word's place here."""

    def code(self, word: str) -> int:
        """A word's value, whatever its case and outer spaces."""
        known = [level.casefold() for level in self.levels]
        wanted = word.strip().casefold()
        return known.index(wanted) if wanted in known else UNKNOWN_LEVEL


class Condition(BaseModel):
    """One operating condition. Equipment with continuous settings, or none, has just one."""

    share: FiniteFloat
    centre: list[FiniteFloat]
    """Its typical settings."""
    low: list[FiniteFloat]
    high: list[FiniteFloat]
    """Settings, then sensors. Outside, a value is not plausible."""
    healthy: list[FiniteFloat]
    """Each sensor's mean early in life, at `centre`."""
    spread: list[Annotated[FiniteFloat, Field(gt=0)]]
    """The unit of each sensor's drift."""
    slopes: list[list[FiniteFloat]] | None = None
    """[setting][sensor]: how `healthy` moves with continuous settings."""


class Manifest(BaseModel):
    format: int = FORMAT
    id: str = Field(min_length=1, max_length=48, pattern=r"^[A-Za-z0-9._-]+$")
    recipe: str
    engine: Column
    cycle: Column
    time_step: float | None = None
    time_origin: float | None = 0.0
    """Where files carry a time in place of a cycle: cycle = round((time - origin) / step).

    With no origin the time is a clock, and each life's first row is its cycle 1.
    """
    timing: Timing | None = None
    """Makes it a timed bundle, whose readings carry a time in place of a cycle."""
    settings: list[Column]
    sensors: list[Column] = Field(min_length=1)
    setting_scales: list[Annotated[FiniteFloat, Field(gt=0)]]
    """A reading's condition is the nearest `centre`, with settings measured in these units."""
    conditions: list[Condition] = Field(min_length=1)
    cap: int = Field(gt=0, le=MOST_CAP)
    window: int = Field(gt=0)
    max_age: int = Field(gt=0)
    """Past this cycle the graph treats the age as unknown."""
    warning_at: float
    critical_at: float
    """Default status thresholds on `lower`."""
    quantile_levels: list[float] = Field(min_length=2)
    state_size: int = Field(0, ge=0)
    """That of the wear model's graph."""
    wear: Wear | None = None
    watch: Watch | None = None
    limits: list[Limit] = []
    layout: dict[str, Any] = {}
    """How the training files were read; see `rulstream.tables`."""
    checksums: dict[str, str] = {}
    """SHA-256 of each graph, by file name."""
    calibration: dict[str, Any] = {}
    training: dict[str, Any] = {}
    measured: dict[str, Any] = {}

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.settings + self.sensors]

    @property
    def has_wear_model(self) -> bool:
        return FUSED_GRAPH in self.checksums

    @property
    def has_history(self) -> bool:
        """A bundle of limits alone has none, and knows nothing of what is healthy."""
        return self.has_wear_model or self.watch is not None

    @property
    def has_rul(self) -> bool:
        return self.has_wear_model or bool(self.limits)

    @property
    def quantiles(self) -> slice:
        """Their columns in a model's outputs."""
        return slice(FIRST_QUANTILE, FIRST_QUANTILE + len(self.quantile_levels))

    def sensor_columns(self, block: int) -> slice:
        """The columns of one of the sensors' findings; see `model.outputs`."""
        first = self.quantiles.stop + FINDINGS + block * len(self.sensors)
        return slice(first, first + len(self.sensors))

    @property
    def limit_columns(self) -> slice:
        """The columns of every limit's findings, one limit after another."""
        first = self.sensor_columns(SENSOR_FINDINGS - 1).stop
        return slice(first, first + LIMIT_FINDINGS * len(self.limits))

    @property
    def output_size(self) -> int:
        stop: int = self.limit_columns.stop
        return stop

    @property
    def cautions(self) -> list[str]:
        """What training found that anyone who reads this model's numbers should know."""
        return list(self.measured.get("cautions", []))

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        settings, sensors = len(self.settings), len(self.sensors)
        for one in self.conditions:
            lists = (one.centre, self.setting_scales, one.low, one.high, one.healthy, one.spread)
            expected = [settings] * 2 + [settings + sensors] * 2 + [sensors] * 2
            if [len(values) for values in lists] != expected:
                raise ValueError("a condition does not have one value for each column")
        if self.watch and not self.watch.fits(len(self.conditions), sensors):
            raise ValueError("the watch does not have one value for each condition and sensor")
        for limit in self.limits:
            if limit.sensor not in self.column_names[settings:]:
                raise ValueError(f"the limit {limit} is on no sensor")
        return self


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    graph: bytes = b""
    """The wear model, if there is one."""


def shipped_folder() -> Path:
    package = Path(__file__).parent.parent
    in_checkout = package.parent.parent / "models" / "turbofan"
    in_wheel = package / "models" / "turbofan"
    return in_wheel if in_wheel.is_dir() else in_checkout


def load_bundle(folder: Path | None = None) -> Bundle:
    """Read and verify a bundle; the shipped one by default."""
    folder = folder or shipped_folder()
    try:
        manifest = _parse_manifest((folder / MANIFEST_FILE).read_bytes())
        graphs = {name: (folder / name).read_bytes() for name in manifest.checksums}
        for name, graph in graphs.items():
            if hashlib.sha256(graph).hexdigest() != manifest.checksums[name]:
                raise ValueError(f"{name} is damaged: its checksum is not the manifest's")
    except (OSError, ValueError) as error:
        raise CannotStart(f"the bundle in {folder} can't be used: {error}") from error
    return Bundle(manifest, graphs.get(FORMAT_2_GRAPH) or graphs.get(FUSED_GRAPH, b""))


def _parse_manifest(text: bytes) -> Manifest:
    try:
        fields = json.loads(text)
        found = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise ValueError(f"it has format {found}, newer than {FORMAT}: upgrade rulstream")
        if found == 2 and fields.get("unguarded_state_size"):
            fields["state_size"] = fields["unguarded_state_size"]
        return Manifest.model_validate(fields)
    except json.JSONDecodeError as error:
        raise ValueError(f"{MANIFEST_FILE} is damaged: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ValueError(f"{MANIFEST_FILE} is damaged: {field}: {first['msg']}") from error
