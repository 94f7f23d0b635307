import numpy as np
import pytest
import torch

from rulstream_training.papers.fitting import PATIENCE
from rulstream_training.papers.problems import windowed_fit
from rulstream_training.papers.windowed import WindowedNetwork

LENGTHS = np.full(20, 50)
REMAINING = np.tile(np.arange(50)[::-1], 20)
ROWS = [(np.arange(900), np.arange(900, 1000)), (np.arange(100, 1000), np.arange(100))]


def fit_of(cell, members=(0, 1), device="cpu", signal=0.05):
    """Members of the same two networks, on one input that follows the RUL and two that don't."""
    torch.manual_seed(0)
    inputs = torch.randn(2, 1000, 3)
    both = WindowedNetwork(cell, 3, 3, 50, members=2)
    network = WindowedNetwork(cell, 3, 3, 50, len(members))
    network.load_state_dict({name: one[list(members)] for name, one in both.state_dict().items()})
    inputs[..., 0] += signal * torch.as_tensor(REMAINING - 25)
    rows = [ROWS[member] for member in members]
    return windowed_fit(network, inputs[list(members)].to(device), REMAINING, LENGTHS, rows, 0)


def validation_errors(fit, members=(0, 1)):
    return fit.mean_errors([ROWS[member][1] for member in members]).numpy()


def test_a_member_learns_what_it_would_alone():
    together, alone = fit_of("gru"), fit_of("gru", members=[1])
    before = validation_errors(together)
    for _ in range(3):
        together.run_epoch()
        alone.run_epoch()
    after = validation_errors(together)
    assert (after < 0.9 * before).all()
    assert after[1] == pytest.approx(validation_errors(alone, [1])[0], rel=1e-3)


def test_each_member_stops_by_itself_and_keeps_its_best_epoch():
    fit, seen = fit_of("dnn", signal=0.01), []
    while not fit.stopped.all():
        fit.run_epoch()
        seen.append(validation_errors(fit))
    fit.keep_best()
    for member, best in enumerate(fit.best_epochs.tolist()):
        errors = np.array(seen)[: best + PATIENCE, member]
        assert errors.argmin() + 1 == best
        assert validation_errors(fit)[member] == errors.min()
    assert fit.epochs == fit.best_epochs.max() + PATIENCE


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_fits_on_a_gpu_agree_with_the_cpu():
    cells = ("dnn", "rnn", "lstm", "gru")
    on_cpu, on_gpu = ([fit_of(cell, device=name) for cell in cells] for name in ("cpu", "cuda"))
    for fit in (on_cpu + on_gpu) * 3:
        fit.run_epoch()
    np.testing.assert_allclose(*([*map(validation_errors, f)] for f in (on_gpu, on_cpu)), rtol=1e-2)
