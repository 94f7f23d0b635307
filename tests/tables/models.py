"""Manifests for the reader's tests, which need no trained graph."""

import numpy as np

from rulstream.model.bundle import Column, Condition, load_bundle


def manifest_of(lives):
    """What training would write for these lives, with their text columns as the settings."""
    settings = [Column(name=name, levels=levels) for name, levels in lives.levels.items()]
    sensors = [Column(name=name) for name in lives.columns if name not in lives.levels]
    values = lives.values[:, [lives.find(one.name) for one in settings + sensors]]
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    condition = Condition(
        share=1,
        centre=[0] * len(settings),
        low=(2 * low - high - 1).tolist(),
        high=(2 * high - low + 1).tolist(),
        healthy=[0] * len(sensors),
        spread=[1] * len(sensors),
    )
    described = {
        "engine": Column(name=lives.id_column),
        "cycle": Column(name=lives.cycle_column),
        "time_step": lives.time_step,
        "time_origin": lives.time_origin,
        "timing": lives.timing,
        "layout": lives.layout,
        "cap": 20,
        "settings": settings,
        "sensors": sensors,
        "setting_scales": [1.0] * len(settings),
        "conditions": [condition],
        "max_age": int(1.5 * lives.cycles.max()),
    }
    return load_bundle().manifest.model_copy(update=described)
