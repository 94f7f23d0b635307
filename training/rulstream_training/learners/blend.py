"""The learners' answers as one forecast, fitted on engines that the learners never saw."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.special import ndtri
from torch import Tensor

from rulstream.arrays import Doubles, Flags, Ints
from rulstream_training.calibration import LEVELS, MEDIAN
from rulstream_training.graph import Value, ints
from rulstream_training.learners.examples import Examples, Learner
from rulstream_training.learners.perceptrons import Perceptrons

RESAMPLES = 60
SHRINKAGE = 3.0  # engines' worth of belief that the learners err independently
LEAST_WEIGHT = 0.05  # less is as likely luck
WIDTH = 24
# A quantile is learned up to this many deviations past the cap, to tell that it lies beyond it.
BEYOND = 3.0
# On scant evidence a forecast leans towards the usual, so it holds less often near a failure.
SCANT, SCANT_WIDENING = 0.4, 0.6


class Blend:
    """Reads each learner's mean and deviation, whether the age is unknown, and hints of how much
    evidence there is, the last of them its scarcity.

    It answers with a forecast: the mean of the capped RUL, then its quantiles, in caps.
    """

    def __init__(
        self, opinions: Examples, clean: Flags, learners: int, folds: int, rng: np.random.Generator
    ) -> None:
        """Only the `clean` readings have met no hardship."""
        self._learners, self._folds, self._rng = learners, folds, rng
        self._hints = opinions.inputs.shape[1] - 2 * learners - 1
        ageless = opinions.inputs[:, 2 * learners] > 0
        scant = opinions.inputs[:, -1] > SCANT
        kinds = clean & ~ageless, scant & ~ageless, ageless
        cases = [opinions.take(rows & opinions.known) for rows in kinds]
        self.weights = {
            fold: np.array([self._weigh(case.take(case.without(fold))) for case in cases])
            for fold in [*range(folds), None]
        }
        """For each fold: the weights as a rule, on scant evidence, and at an unknown age."""

    def fit_quantiles(self, opinions: Examples, steps: int, device: str) -> Learner:
        """How far the truth lies from the blend, in its deviations, by the pinball loss."""
        summaries = opinions.held_out(self._summary)
        mean, deviation = summaries[:, :1], summaries[:, 1:2]
        limit = (1 - mean) / deviation + BEYOND
        truth = np.minimum((opinions.left[:, None] - mean) / deviation, limit)
        censored = ~opinions.failed & (truth < limit)[:, 0]
        levels, places = np.array(LEVELS, np.float32), np.arange(len(LEVELS))
        # Each quantile is the median, less or plus the steps between them, so none can cross.
        rises = ((places[:-1, None] < places) * 1 - (places[:-1, None] < MEDIAN)).astype(np.float32)

        start = np.append(0, np.log(np.diff(ndtri(LEVELS))))
        sizes = [summaries.shape[1] - 2, WIDTH]
        networks = Perceptrons(sizes, start, self._folds, device, self._rng)
        known = networks.tensor(np.column_stack([truth, limit, censored]))
        chances, steps_up = networks.tensor(levels), networks.tensor(rises)

        def loss(outputs: Tensor, rows: Tensor) -> Tensor:
            wanted, furthest, unfinished = known.index_select(0, rows).split(1, -1)
            quantiles = outputs[:, :1] + outputs[:, 1:].clamp(-8, 4).exp() @ steps_up
            above = (quantiles > wanted).float()
            # A censored life ends below a quantile with the chance that the forecast leaves it.
            survived = (chances * (1 - above)).amax(-1, keepdim=True)
            passed = torch.lerp(above, above * (chances - survived) / (1 - survived), unfinished)
            # A quantile past the limit is right wherever the truth is past it too.
            counts = 1 - above * (wanted >= furthest)
            losses: Tensor = (passed - chances) * counts * (quantiles - wanted)
            return losses.sum()

        networks.fit(replace(opinions, inputs=summaries[:, 2:].copy()), loss, steps)

        def nodes(inputs: Value, fold: int | None) -> Value:
            mean, deviation, rest = self._summary(inputs, fold).split(
                [1, 1, summaries.shape[1] - 2]
            )
            outputs = networks.nodes(rest, fold).op("ReduceMean", ints(0), keepdims=0)
            median, sizes = outputs.split([1, len(LEVELS) - 1])
            wider = 1 + SCANT_WIDENING * inputs.take(ints(-1))
            quantiles = mean + deviation * (median + wider * sizes.clip(-8, 4).op("Exp") @ rises)
            return inputs.graph.concat([mean, quantiles])

        return nodes

    def _summary(self, inputs: Value, fold: int | None) -> Value:
        """The blend's mean and deviation, then what the quantiles are learned from."""
        count, (usual, scant, unaged) = self._learners, self.weights[fold]
        means, deviations, ageless, hints = inputs.split([count, count, 1, self._hints])
        weights = inputs.take(ints(-1)) * (scant - usual) + usual
        weights += ageless * (unaged - weights)
        mean = (means * weights).sum()
        apart = means - mean
        deviation = ((deviations * deviations + apart * apart) * weights).sum().op("Sqrt")
        told = [4 * mean - 2, (10 * deviation).op("Log"), (apart / deviation * 0.5).op("Tanh")]
        return inputs.graph.concat([mean, deviation, *told, ageless, hints])

    def _weigh(self, opinions: Examples) -> Doubles:
        means = opinions.inputs[:, : self._learners].astype(np.float64)
        return best_weights(means - opinions.left.clip(max=1)[:, None], opinions.engines, self._rng)


def best_weights(errors: Doubles, engines: Ints, rng: np.random.Generator) -> Doubles:
    """For [readings, learners]: the weights of least squared error, averaged over resamples of the
    engines. The best weights for a dozen engines would lean on whichever learner was lucky.
    """
    count = errors.shape[1]
    engines, owners = np.unique(engines, return_inverse=True)
    if not len(engines):
        return np.full(count, 1 / count)
    products = np.zeros((len(engines), count, count))
    np.add.at(products, owners, errors[:, :, None] * errors[:, None])
    found = []
    for draws in rng.exponential(size=(RESAMPLES, len(engines))):
        total = np.tensordot(draws, products, 1)
        total += SHRINKAGE / len(engines) * np.diag(total.diagonal())
        root = np.linalg.cholesky(total / (total.trace() + 1e-12) + 1e-9 * np.eye(count))
        weights = nnls(np.vstack([root.T, np.ones(count)]), np.eye(count + 1)[-1])[0]
        found.append(weights / weights.sum())
    weights = np.mean(found, axis=0)
    weights[weights < LEAST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())
