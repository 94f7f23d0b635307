"""The bundle's graph alone, on each device, by batch size."""

import time

import numpy as np

from benchmarks.harness.rig import Rig
from rulstream.errors import CannotStart
from rulstream.model.bundle import load_bundle
from rulstream.model.device import open_graph

# Cycles and engines in one call. The last is how files are scored.
SHAPES = ((1, 1), (1, 64), (1, 1024), (1, 16_384), (16, 128))
DEVICE_TABLE = "The graph alone"


def devices(rig: Rig) -> None:
    """The graph on the CPU and, where it works, on CUDA, by batch size."""
    for device in ("cpu", "cuda"):
        try:
            rates = _rates(rig, device)
        except CannotStart as refusal:
            rig.figures.put(DEVICE_TABLE, _row(1, 1), {f"{device}, readings/s": str(refusal)})
            continue
        for (cycles, engines), rate in rates.items():
            call = cycles * engines / rate * 1e6
            cells = {f"{device}, µs a call": call, f"{device}, readings/s": rate}
            rig.figures.put(DEVICE_TABLE, _row(cycles, engines), cells)


def _row(cycles: int, engines: int) -> str:
    return f"batch of {engines:,}" + (f", {cycles} cycles each" if cycles > 1 else "")


def _rates(rig: Rig, device: str) -> dict[tuple[int, int], float]:
    """Readings a second at each shape, by its median call, from host arrays to host arrays."""
    bundle, values = load_bundle(rig.bundle), rig.traffic.values
    graph, rates = open_graph(bundle, device), {}
    for cycles, engines in SHAPES:
        if cycles > 1 and not graph.takes_sequences:
            continue
        readings = np.ones((cycles, engines, 2 + values.shape[2]), np.float32)
        readings[..., 0] = np.arange(1, cycles + 1)[:, None]
        readings[..., 2:] = values[np.arange(engines) % len(values), :cycles].swapaxes(0, 1)
        state = np.zeros((engines, bundle.manifest.state_size), np.float32)
        graph.run(readings, state)
        clock = [time.perf_counter()]
        while clock[-1] - clock[0] < rig.seconds / 16:
            graph.run(readings, state)
            clock.append(time.perf_counter())
        rates[cycles, engines] = cycles * engines / float(np.median(np.diff(clock)))
    return rates
