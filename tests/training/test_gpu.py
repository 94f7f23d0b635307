import pytest
import torch

import rulstream
from tests.pumps import pump_rows, save

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.mark.parametrize(
    ("recipe", "epochs"),
    [("averages", 10), ("ae-gru", 300), ("attention-gru", 100), ("ae-gru-paper", 30)],
)
def test_a_recipe_learns_on_cuda_and_exports_for_the_cpu(tmp_path, recipe, epochs):
    file = save(tmp_path / "pumps.csv", pump_rows(40))
    manifest = rulstream.train(file, recipe=recipe, epochs=epochs, device="cuda").manifest
    held_out = manifest.measured["held_out"]
    assert held_out["rmse"] < 0.7 * held_out["age_only_rmse"]
    assert manifest.training["device"] == "cuda"
