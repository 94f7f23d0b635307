"""What a torch recipe trains: an encoder of single readings, and a forecaster with a state."""

import torch
from torch import Tensor, nn

from rulstream.arrays import Floats
from rulstream_training.compiled import evaluate
from rulstream_training.data.packed_lives import PackedLives
from rulstream_training.graph import Value
from rulstream_training.networks.recurrent import Recurrent
from rulstream_training.networks.scaling import Scaling

READINGS_AT_ONCE = 50_000


def scaled_nodes(scaling: Scaling, readings: Value) -> Value:
    """What an encoder reads: the cycle and gap, then drift, presence and context."""
    clock, values = readings.split([2, scaling.columns])
    return readings.graph.concat([clock, *scaling.nodes(values)])


def scaled(scaling: Scaling, lives: PackedLives) -> Floats:
    return evaluate(lambda readings: scaled_nodes(scaling, readings), lives.readings())


class WearNetwork(nn.Module):
    def __init__(self, scaling: Scaling, encoder: nn.Module, forecaster: Recurrent) -> None:
        """`encoder` turns a scaled reading into a code, and `forecaster` codes into forecasts."""
        super().__init__()
        self.scaling, self.encoder, self.forecaster = scaling, encoder, forecaster

    @torch.no_grad()
    def score(self, history: PackedLives) -> Tensor:
        """The forecast at every reading."""
        lives = torch.as_tensor(scaled(self.scaling, history)).split(history.lengths.tolist())
        forecasts = []
        at_once = max(16, READINGS_AT_ONCE // history.lengths.max())
        for first in range(0, len(lives), at_once):
            some = list(lives[first : first + at_once])
            code = self.encoder(nn.utils.rnn.pad_sequence(some))
            forecast, _ = self.forecaster(code, torch.zeros(len(some), self.forecaster.state_size))
            forecasts += [forecast[: len(life), n] for n, life in enumerate(some)]
        return torch.cat(forecasts)
