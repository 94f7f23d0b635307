"""Dense and recurrent layers for several independent networks at once, such as one for each fold.

Every weight and activation has an axis of `members`. No member sees another's data or gradients;
they only share calls, which a network this small needs to keep a GPU busy.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

State = tuple[Tensor, Tensor]
"""The hidden state and, for an LSTM, its memory. The other cells pass the memory on untouched."""


class Dense(nn.Module):
    """[..., members, batch, inputs] to [..., members, batch, outputs], initialised as in Keras."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = (6 / (inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight + self.bias


def dense_layers(members: int, *sizes: int) -> nn.Sequential:
    """From the first size to the last, with a ReLU between each layer and the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [Dense(members, inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def rnn_cell(from_input: Tensor, from_state: Tensor, state: State) -> State:
    return torch.tanh(from_input + from_state), state[1]


def gru_cell(from_input: Tensor, from_state: Tensor, state: State) -> State:
    hidden, memory = state
    if hidden.is_cuda:  # the same sums in one kernel, which is what nn.GRUCell calls
        flat = (part.flatten(0, 1) for part in (from_input, from_state, hidden))
        return torch.ops.aten._thnn_fused_gru_cell(*flat)[0].view_as(hidden), memory
    sizes = [2 * hidden.shape[-1], hidden.shape[-1]]
    input_gates, fresh = from_input.split_with_sizes(sizes, -1)
    state_gates, recalled = from_state.split_with_sizes(sizes, -1)
    reset, update = torch.sigmoid(input_gates + state_gates).chunk(2, -1)
    candidate = torch.tanh(fresh + reset * recalled)
    return candidate + update * (hidden - candidate), memory


def lstm_cell(from_input: Tensor, from_state: Tensor, state: State) -> State:
    hidden, memory = state
    if hidden.is_cuda:
        flat = (part.flatten(0, 1) for part in (from_input, from_state, memory))
        flat_hidden, flat_memory, _ = torch.ops.aten._thnn_fused_lstm_cell(*flat)
        return flat_hidden.view_as(hidden), flat_memory.view_as(memory)
    admit, keep, candidate, show = (from_input + from_state).chunk(4, -1)
    memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
    return show.sigmoid() * memory.tanh(), memory


CELLS = {"rnn": (rnn_cell, 1), "gru": (gru_cell, 3), "lstm": (lstm_cell, 4)}
"""Each cell, and how many gates it has."""


class RecurrentLayer(nn.Module):
    """[steps, members, batch, inputs] to the hidden state after each step, starting from zeros."""

    def __init__(self, cell: str, members: int, inputs: int, size: int) -> None:
        super().__init__()
        self.cell, gates = CELLS[cell]
        self.from_input = Dense(members, inputs, gates * size)
        each = [nn.init.orthogonal_(torch.empty(size, gates * size)) for _ in range(members)]
        self.from_state = nn.Parameter(torch.stack(each))

    def forward(self, inputs: Tensor) -> Tensor:
        zeros = inputs.new_zeros(inputs.shape[1], inputs.shape[2], self.from_state.shape[1])
        state, outputs = (zeros, zeros), []
        for from_input in self.from_input(inputs).unbind():
            state = self.cell(from_input, torch.bmm(state[0], self.from_state), state)
            outputs.append(state[0])
        return torch.stack(outputs)
