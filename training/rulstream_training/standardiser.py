"""The start of a graph: raw readings to numbers near 1, within each operating condition."""

import numpy as np
import torch
from torch import Tensor, nn

from rulstream_training.plan import Plan

LARGEST = 10.0  # no drift in training comes out larger
REACH = 15.0


class Standardiser(nn.Module):
    """Readings [..., 2 + settings + sensors] to their drift, what is missing, and the context."""

    table: Tensor
    pull: Tensor
    offset: Tensor
    units: Tensor

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        conditions, values = plan.screen, plan.history.values
        nearest, drift = conditions.nearest(values), conditions.drift(values)
        self.settings, self.sensors = conditions.setting_count, drift.shape[1]
        self.conditions = count = len(plan.conditions)
        self.continuous = bool(conditions.slopes.any())
        self.cap, self.max_age = plan.cap, plan.max_age
        self.context_size = count + self.settings * self.continuous + 3

        known = np.ma.masked_invalid(drift)
        sizes = np.array([_size(known[nearest == n]) for n in range(count)])
        # A sensor that is constant in a condition gets no weight there.
        weights = np.where(sizes > 1e-3, 1 / np.maximum(sizes, 1e-3), 0)
        rows = [conditions.healthy, weights / conditions.spread, np.eye(count)]
        if self.continuous:
            rows += [conditions.centres, conditions.slopes.reshape(count, -1)]
        self._sizes = [part.shape[1] for part in rows]
        buffers = {
            "table": np.hstack(rows),
            "pull": conditions.pull,
            "offset": conditions.offset,
            "units": 1 / np.array(plan.setting_scales),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sensors, (healthy, weight, context) = self._parts(readings)
        missing = sensors.isnan()
        drift = torch.where(missing, 0.0, (sensors - healthy) * weight)
        return drift.clamp(-REACH, REACH), missing.float(), context

    def frame(self, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At these readings' settings: healthy values, the weight of a drift, the condition."""
        healthy, weight, context = self._parts(readings)[1]
        return healthy, weight, context[..., : self.conditions]

    def _parts(self, readings: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        cycle, gap, *given, sensors = readings.split(
            [1, 1, *[self.settings] * (self.settings > 0), self.sensors], -1
        )
        if self.conditions > 1:
            row = nn.functional.embedding((given[0] @ self.pull - self.offset).argmax(-1), self.table)
        else:
            row = self.table[0] + 0 * cycle
        healthy, weight, condition, *rest = row.split(self._sizes, -1)
        context = [condition]
        if self.continuous:
            away = given[0] - rest[0]
            slopes = rest[1].unflatten(-1, (self.settings, self.sensors))
            healthy = healthy + (away.unsqueeze(-1) * slopes).sum(-2)
            context.append(away * self.units)
        aged = (cycle <= self.max_age).float()
        # A first reading's gap is its cycle, which may be a lifetime counter.
        context += [aged, aged * cycle / self.cap, gap.clamp(max=self.cap).log()]
        return sensors, (healthy, weight, torch.cat(context, -1))


def _size(drift: np.ma.MaskedArray) -> np.ndarray:
    if not len(drift):
        return np.zeros(drift.shape[1])
    return np.maximum(drift.std(axis=0).filled(0), abs(drift).max(axis=0).filled(0) / LARGEST)
