"""A bundle for a site with no history at all: its engineers' limits, and nothing else."""

from collections.abc import Sequence

from rulstream.errors import InvalidInput
from rulstream.model.bundle import Column, Condition, Manifest
from rulstream.model.limit import LARGEST, Limit, distinct
from rulstream.model.limit_features import MEMORY
from rulstream.model.limit_network import LEVELS
from rulstream.model.risk import check_thresholds
from rulstream.model.timing import Timing
from rulstream.names import key

CAP = 100
WARNING_SHARE, CRITICAL_SHARE = 5 / 13, 2 / 13  # of the cap


def manifest_of_limits(
    limits: Sequence[Limit],
    id: str = "limits",
    cap: int | None = None,
    warning_at: float | None = None,
    critical_at: float | None = None,
    timing: Timing | None = None,
) -> Manifest:
    """The sensors are those of the limits. It needs no graph, and has no watch."""
    if not limits:
        raise InvalidInput("with no history, give at least one limit, such as 'vibration>7.1'")
    names = {key(limit.sensor): limit.sensor for limit in reversed(limits)}
    limits = distinct([one.model_copy(update={"sensor": names[key(one.sensor)]}) for one in limits])
    sensors = [Column(name=name) for name in dict.fromkeys(limit.sensor for limit in limits)]
    cap, count = cap or CAP, len(sensors)
    if warning_at is None:
        warning_at = round(WARNING_SHARE * cap)
    if critical_at is None:
        critical_at = round(CRITICAL_SHARE / WARNING_SHARE * warning_at)
    check_thresholds(warning_at, critical_at, cap)
    anything = Condition(
        share=1,
        centre=[],
        low=[-LARGEST] * count,
        high=[LARGEST] * count,
        healthy=[0] * count,
        spread=[LARGEST] * count,
    )
    return Manifest(
        id=id,
        recipe="limits",
        engine=Column(name="engine"),
        cycle=Column(name="time" if timing else "cycle"),
        timing=timing,
        settings=[],
        sensors=sensors,
        setting_scales=[],
        conditions=[anything],
        cap=cap,
        window=MEMORY,
        max_age=MEMORY,
        warning_at=warning_at,
        critical_at=critical_at,
        quantile_levels=list(LEVELS),
        limits=limits,
    )
