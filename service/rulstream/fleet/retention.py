"""Bounds what is kept of an engine. Old samples give way to their steps' means, and a very long
life's first pages to the checkpoint after them. Neither changes a prediction."""

import asyncio
import math

import numpy as np

from rulstream.fleet.history import EngineHistory
from rulstream.lives.samples import joined
from rulstream.lives.steps import StepRules
from rulstream.stores.catalogue import EARLIEST
from rulstream.stores.pages import Contents

# Of each life, so many readings are kept, or the model's window if that is more.
KEPT_READINGS = 8192
# Of each engine, between once and twice so many bytes of the latest samples are kept as they came.
KEPT_SAMPLE_BYTES = 16 * 2**20


def drop_oldest_pages(history: EngineHistory) -> None:
    life, kept = history.lives[-1], max(KEPT_READINGS, history.advancer.manifest.window)
    while len(life.pages) > 1 and life.readings - life.pages[1].readings >= kept:
        del life.pages[0]
        life.fixed_until = max(life.fixed_until, math.nextafter(life.pages[0].first, -math.inf))
        life.pages[0].first = EARLIEST


async def condense_old_samples(history: EngineHistory) -> None:
    """The last two steps always keep their samples."""
    rules, sizes = history.advancer.rules, []
    for index, life in enumerate(history.lives if rules else ()):
        for page in life.pages:
            if page.first > life.fixed_until or life.fixed_until == EARLIEST:
                sizes.append((index, page, page.size))
    total = sum(size for _, _, size in sizes)
    if not rules or total <= 2 * KEPT_SAMPLE_BYTES or np.isnan(history.head.times[0]):
        return
    after = total - np.cumsum([size for _, _, size in sizes])
    last_index, last_page, _ = sizes[int((after > KEPT_SAMPLE_BYTES).sum())]
    await history.load([last_page])
    ends = np.append(last_page.contents.records["at"][-1:], history.head.times[0])
    step = min(rules.numbers(ends)[0], rules.numbers(ends)[-1] - 1)
    firsts = np.array([max(page.first, -1e10) for _, page, _ in sizes])
    if np.dot(rules.numbers(firsts) < step, [size for _, _, size in sizes]) < KEPT_SAMPLE_BYTES / 2:
        return
    for index in range(sizes[0][0], last_index + 1):
        life = history.lives[index]
        contents = await history.reopen(index, life.fixed_until)
        until = await asyncio.to_thread(_condense, rules, contents, life.fixed_until, step)
        life.fixed_until = max(life.fixed_until, until)


def _condense(rules: StepRules, contents: Contents, after: float, step: int) -> float:
    """The samples after a time and before a step. Returns the last time that is then fixed."""
    samples = contents.records
    start = int(samples["at"].searchsorted(after, "right"))
    steps = rules.numbers(samples["at"])
    end = int(steps.searchsorted(step))
    if end <= start:
        return after
    state = rules.begin(np.nan, contents.held)
    rules.fold(state[None], np.array([start]), samples[:start])
    means = rules.condensed(samples[start:end], rules.held(state))
    contents.records = joined(samples[:start], means, samples[end:])
    return rules.end_of(float(samples["at"][end - 1]))
