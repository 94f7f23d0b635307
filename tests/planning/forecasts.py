"""A model's outputs for engines whose distribution a test chooses."""

from statistics import NormalDist

import numpy as np


def outputs_for(manifest, medians, spreads=2.0):
    deviations = np.array([NormalDist().inv_cdf(level) for level in manifest.quantile_levels])
    medians, spreads = np.broadcast_arrays(np.array(medians, float), spreads)
    outputs = np.zeros((len(medians), manifest.quantiles.stop), np.float32)
    outputs[:, manifest.quantiles] = medians[:, None] + spreads[:, None] * deviations
    outputs[:, :3] = medians[:, None] + spreads[:, None] * [0, -1.645, 1.645]
    return outputs
