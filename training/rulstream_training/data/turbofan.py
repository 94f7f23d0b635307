"""What NASA's turbofan columns are (Saxena, Goebel, Simon and Eklund, PHM 2008, table 2)."""

from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Floats
from rulstream.model.bundle import Column, Condition
from rulstream.tables.columns.header import NASA_NAMES, Header
from rulstream_training.data.conditions import NO_WEIGHT

CAP = 130
THROTTLE, FAN_SPEED = 2, 10

_COLUMNS = (
    ("altitude", "Altitude", "1000 ft", "alt"),
    ("mach", "Mach number", "", "mach_number"),
    ("TRA", "Throttle", "", "throttle"),
    ("T2", "Fan inlet temperature", "°R"),
    ("T24", "LPC outlet temperature", "°R"),
    ("T30", "HPC outlet temperature", "°R"),
    ("T50", "LPT outlet temperature", "°R"),
    ("P2", "Fan inlet pressure", "psia"),
    ("P15", "Bypass duct pressure", "psia"),
    ("P30", "HPC outlet pressure", "psia"),
    ("Nf", "Fan speed", "rpm"),
    ("Nc", "Core speed", "rpm"),
    ("epr", "Engine pressure ratio", ""),
    ("Ps30", "HPC outlet static pressure", "psia"),
    ("phi", "Fuel flow to Ps30", "pps/psi"),
    ("NRf", "Corrected fan speed", "rpm"),
    ("NRc", "Corrected core speed", "rpm"),
    ("BPR", "Bypass ratio", ""),
    ("farB", "Burner fuel-air ratio", ""),
    ("htBleed", "Bleed enthalpy", ""),
    ("Nf_dmd", "Demanded fan speed", "rpm"),
    ("PCNfR_dmd", "Demanded corrected fan speed", "%"),
    ("W31", "HPT coolant bleed", "lbm/s"),
    ("W32", "LPT coolant bleed", "lbm/s"),
)
COLUMNS = [
    Column(name=name, aliases=[symbol, *others], description=description, unit=unit)
    for name, (symbol, description, unit, *others) in zip(NASA_NAMES, _COLUMNS, strict=True)
]


def is_turbofan(names: Sequence[str], values: Floats) -> bool:
    """Names such as `sensor_8` fit any machine, so the fan's speed must fit too."""
    return (
        len(names) == len(COLUMNS)
        and all(
            Header([one.name, *one.aliases]).has(n) for one, n in zip(COLUMNS, names, strict=True)
        )
        and bool(1900 < np.nanmedian(values[:, FAN_SPEED]) < 2400)
    )


def described(names: Sequence[str]) -> list[Column]:
    """The columns under a table's own names, and known by the usual ones too."""
    return [
        one.model_copy(
            update={"name": name, "aliases": [n for n in (one.name, *one.aliases) if n != name]}
        )
        for one, name in zip(COLUMNS, names, strict=True)
    ]


def ignore_throttle(conditions: Sequence[Condition], setting_scales: list[float]) -> None:
    """C-MAPSS and PHM08 record other throttle values for the same six conditions.

    Altitude and Mach number tell the conditions apart, so any throttle from 0 to 100 is taken.
    """
    setting_scales[THROTTLE] = NO_WEIGHT
    for condition in conditions:
        condition.low[THROTTLE], condition.high[THROTTLE] = -1, 102
