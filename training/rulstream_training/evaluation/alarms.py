"""How early a model warned of each failure, and how often it alarmed in normal running."""

from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.model.outputs import ABNORMAL
from rulstream.model.verdict import WARNING, statuses
from rulstream_training.evaluation.labelled import Labelled

APPROACH_SHARE = 0.5  # of the longest life


@dataclass(frozen=True)
class Alarms:
    """An alarm is a status of warning or worse."""

    leads: Doubles
    """For each life that failed: how many cycles before, a lasting alarm began. NaN if none did."""
    normal_readings: int
    abnormal_share: float
    alarm_share: float
    """These two are of the normal readings."""


def approach(lives: Labelled) -> Flags:
    """The readings that lead up to a failure, and so are not normal running."""
    longest = (lives.spans + np.nan_to_num(lives.remaining[lives.lasts])).max()
    near: Flags = lives.remaining < APPROACH_SHARE * (longest - 1)
    return near


def alarms(manifest: Manifest, outputs: Floats, lives: Labelled, counted: Flags) -> Alarms:
    """Only the `counted` readings are measured, and the failures among them."""
    raised = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at) >= WARNING
    ahead, failed = lives.cycles_to_last, lives.ran_to_failure & counted[lives.lasts]
    leads = [
        _lead(raised[start : last + 1], ahead[start : last + 1])
        for start, last in zip(lives.starts[failed], lives.lasts[failed], strict=True)
    ]
    normal = counted & ~approach(lives)
    if not normal.any():
        return Alarms(np.array(leads), 0, np.nan, np.nan)
    abnormal = outputs[normal, manifest.quantiles.stop + ABNORMAL] > 0
    shares = float(abnormal.mean()), float(raised[normal].mean())
    return Alarms(np.array(leads), int(normal.sum()), *shares)


def _lead(raised: Flags, ahead: Ints) -> float:
    """An alarm lasts if, up to every later reading, it was raised at least half of the time."""
    balance = np.append(0, np.where(raised, 1, -1).cumsum())
    lowest_later = np.minimum.accumulate(balance[::-1])[::-1][1:]
    lasting = np.flatnonzero(lowest_later >= balance[:-1])
    return float(ahead[lasting[0]]) if len(lasting) else np.nan
