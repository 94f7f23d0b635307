"""The made-up curves, and the way from them to the shipped file."""

import numpy as np
import torch

from rulstream.model.device import cpu_session
from rulstream.model.limit_network import LEVELS, shipped_network
from rulstream_training.limits.examples import made_up_examples
from rulstream_training.limits.network import pinball, trained


def test_the_export_answers_as_torch_does_and_the_shipped_network_fits_the_features():
    examples = made_up_examples(60, np.random.default_rng(1))
    network = trained(examples, steps=30, seed=0)
    ours, shipped = (
        cpu_session(graph).run(None, {"features": examples.features})[0]
        for graph in (network.onnx(), shipped_network().graph)
    )
    features, *answers = map(torch.from_numpy, examples)
    np.testing.assert_allclose(ours, network(features).detach(), atol=1e-4)

    # Fails if the features change and `make limits-model` is not run.
    losses = [pinball(torch.from_numpy(one), *answers) for one in (shipped, ours)]
    assert losses[0] < 0.7 * losses[1]
    np.testing.assert_allclose((shipped > examples.targets[:, None]).mean(axis=0), LEVELS, atol=0.1)
