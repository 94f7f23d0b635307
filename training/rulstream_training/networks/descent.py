"""The one training loop: AdamW, at a rate that rises and then falls to nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from rulstream.errors import CannotStart

WARM_UP = 0.06  # as a share of the steps
MOMENTUM, SQUARES_MOMENTUM, WEIGHT_DECAY = 0.9, 0.99, 0.02


def descend(
    weights: Sequence[Tensor],
    loss: Callable[[], Tensor],
    steps: int,
    rate: float = 6e-3,
    largest_gradient: float | None = None,
    after_step: Callable[[int, float], object] | None = None,
) -> None:
    """Lower `loss`, which draws a batch at each call. `after_step` gets the step and its rate."""
    means, squares = ([torch.zeros_like(one) for one in weights] for _ in range(2))
    counts = [torch.zeros((), device=one.device) for one in weights]
    for step in range(steps):
        loss().backward()
        if largest_gradient:
            torch.nn.utils.clip_grad_norm_(weights, largest_gradient)
        now = rate * min((step + 1) / steps / WARM_UP, 1 - step / steps)
        with torch.no_grad():
            # The class `torch.optim.AdamW` would import torch's compiler, which takes 1.5 s.
            adamw(
                list(weights),
                [torch.zeros_like(one) if one.grad is None else one.grad for one in weights],
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=MOMENTUM,
                beta2=SQUARES_MOMENTUM,
                lr=now,
                weight_decay=WEIGHT_DECAY,
                eps=1e-7,
                maximize=False,
            )
            if after_step:
                after_step(step, now)
        for one in weights:
            one.grad = None


@contextmanager
def training_on(device: str, seed: int) -> Iterator[None]:
    """Seeds torch and gives it one thread, and then puts both back as the caller had them.

    Networks this small gain little from threads, and on a busy machine these wait on each other.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise CannotStart("can't train on the device cuda: torch finds no CUDA device")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
