"""The recipes that are one network: it is trained without a fold, to judge by, and then on all."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from rulstream_training.calibration import HeldOut
from rulstream_training.data.task import Task
from rulstream_training.export import check_parity, export_graphs
from rulstream_training.networks.descent import training_on
from rulstream_training.networks.network import WearNetwork
from rulstream_training.papers import recipes as papers
from rulstream_training.papers.attention import AttentionGru
from rulstream_training.recipes import whole_life
from rulstream_training.recipes.fitted import Fitted

RECIPES: dict[str, Callable[[Task], WearNetwork]] = {
    "ae-gru": whole_life.fit,
    "attention-gru": partial(whole_life.fit, layer=AttentionGru),
    "ae-gru-paper": partial(papers.fit, cell="gru", encoded=True),
    **{cell: partial(papers.fit, cell=cell) for cell in ("dnn", "rnn", "lstm", "gru")},
}


def fit(recipe: str, task: Task) -> Fitted:
    if task.device == "auto":
        task = replace(task, device="cuda" if torch.cuda.is_available() else "cpu")
    held = task.folds == 0
    with training_on(task.device, task.seed):
        trial, network = (
            RECIPES[recipe](one).cpu().eval().requires_grad_(False)
            for one in (replace(task, history=task.history.only(~held)), task)
        )
        unseen = task.history.only(held)
        forecasts = trial.score(unseen).numpy()
    truth = unseen.remaining.clip(max=task.cap).astype(np.float32)
    engines, hard = unseen.engines[unseen.owners], np.zeros(len(truth), bool)
    lives = np.flatnonzero(held)[unseen.owners]
    held_out = HeldOut(forecasts, truth, engines, lives, unseen.cycles, hard)
    return Fitted(
        held_out.only(unseen.failed[unseen.owners] | (truth == task.cap)),
        partial(export_graphs, network, task.cap),
        network.forecaster.state_size,
        {"device": task.device, "torch": torch.__version__},
        partial(check_parity, network, task.history),
    )
