"""What a recipe is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from rulstream.bundle import Condition
from rulstream_training.history import History
from rulstream_training.network import Network


@dataclass(frozen=True)
class Plan:
    conditions: list[Condition]
    setting_scales: list[float]
    cap: int
    max_age: int
    seed: int
    device: torch.device
    epochs: int | None
    """None leaves the length of training to the recipe."""
    label: str = "training"
    """For the progress bar."""


@dataclass(frozen=True)
class Recipe:
    fit: Callable[[History, Plan], Network]
    """Never sees the engines that calibrate and measure its network."""
    refit: bool = False
    """Whether to fit once more on every engine, and ship that network."""
