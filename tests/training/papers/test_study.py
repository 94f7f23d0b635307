import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.papers import experiments
from benchmarks.papers.__main__ import main
from benchmarks.papers.folds import make_folds
from rulstream_training.papers.fitting import Fit
from tests.pumps import pump_rows, save


def test_a_fold_by_engine_shares_no_engine_and_one_by_row_does():
    lengths = np.arange(20, 60)
    owners = np.arange(len(lengths)).repeat(lengths)
    for split, shares in (("engine", False), ("row", True)):
        folds = make_folds(lengths, split, seed=0)
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(owners)))
        for fold in folds:
            seen = {*owners[fold.training], *owners[fold.validation]}
            assert bool(seen & {*owners[fold.test]}) == shares


def test_an_interrupted_run_goes_on_to_the_same_table(tmp_path, monkeypatch):
    file, run_epoch, epochs = (
        save(tmp_path / "pumps.csv", pump_rows(15, 0, 12)),
        Fit.run_epoch,
        [],
    )

    def reproduce(folder, stop_after=None):
        def counted(fit):
            if len(epochs) == stop_after:
                raise KeyboardInterrupt
            epochs.append(run_epoch(fit))

        epochs.clear()
        monkeypatch.setattr(Fit, "run_epoch", counted)
        arguments = [str(file), "--out", str(tmp_path / folder), "--only", "dnn-5-by-engine"]
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout, len(epochs)

    whole, needed = reproduce("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "SAVE_EVERY", 0)
        reproduce("parts", stop_after=5)
    resumed, more = reproduce("parts")
    assert "| dnn-5-by-engine | " in resumed.splitlines()[-1] == whole.splitlines()[-1]
    assert more == needed - 5
