"""Rebuilds the shipped network: `python -m rulstream_training.limits OUT.onnx`."""

from pathlib import Path

import click
import numpy as np
import torch

from rulstream.whole_file import whole_file
from rulstream_training.limits.examples import made_up_examples
from rulstream_training.limits.network import trained


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--fleets", default=28_000, help="Of twelve made-up lives each.")
@click.option("--steps", default=30_000)
@click.option("--seed", default=0)
def main(out: Path, fleets: int, steps: int, seed: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    examples = made_up_examples(fleets, np.random.default_rng(seed))
    click.echo(f"Training on {len(examples.targets):,} readings of made-up lives.")
    graph = trained(examples, steps, seed).onnx()
    with whole_file(out) as written:
        written.write(graph)


if __name__ == "__main__":
    main()
