"""A life's pages through the model: to read its readings, or to cut a reopened life anew."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from rulstream.fleet.history import EngineHistory
from rulstream.lives import folding
from rulstream.lives.advance import Advancer, Scored
from rulstream.lives.events import ABOUT_A_SENSOR
from rulstream.lives.placement import origin_of
from rulstream.lives.samples import Records, joined
from rulstream.stores.catalogue import EARLIEST, Life, Page, known
from rulstream.stores.pages import NO_SAMPLES, Contents

# As shares of a page: the least and the most that a window keeps for samples that come late, and
# how much must lie before that for it to be cut off.
LEAST_WINDOW, MOST_WINDOW, LEAST_CUT = 1 / 64, 1 / 2, 1 / 16


class Run:
    """One life's way through the model, from the start of one of its pages."""

    def __init__(self, history: EngineHistory, index: int, first: int, before: "Run | None" = None):
        """`before` has been through the life before."""
        self.life, self.advancer = history.lives[index], history.advancer
        about_sensors = [event for event in history.events if event.kind in ABOUT_A_SENSOR]
        self._events = {0: about_sensors} if about_sensors else {}
        page, advancer = self.life.pages[first], self.advancer
        contents = page.contents
        if page.model == history.engines.format.key and (first or self.life.has_past):
            self.progress = np.frombuffer(bytearray(contents.checkpoint), advancer.progress_type)
            self.progress["life"] = index + 1
            return
        start: float = self.life.origin
        if advancer.rules:
            end = history.catalogue.event(history.lives[index - 1].end) if index else None
            start = np.nan if not end or end.time is None else end.time
        contents = before.checkpoint() if before and not self.life.has_past else contents
        self.progress = advancer.begin(index + 1, start, contents.held)
        self.progress["earlier_pace"] = contents.pace
        if page.readings:  # Another model's past can't be carried on, but its count and age can.
            self.progress["last"]["count"] = page.readings
            if advancer.rules:
                state = self.progress["fold"][0]
                state[[folding.LAST_STEP, folding.LAST_AGE]] = contents.last_step, contents.last_age

    def checkpoint(self, records: Records = NO_SAMPLES, issued: Records = NO_SAMPLES) -> Contents:
        return checkpointed(self.advancer, self.progress, records, issued)

    def take(self, records: Records, is_last: bool) -> Scored | None:
        """Returns the readings that these records close."""
        advancer, aside = self.advancer, None
        if is_last and not advancer.rules and len(records):
            before = records["at"][-2] if len(records) > 1 else self.progress["last"]["cycle"][0]
            if before and records["at"][-1] - before > advancer.far:
                records, aside = records[:-1], records[-1:]
        lengths, closing = np.array([len(records)]), is_last and bool(self.life.end)
        scored = advancer.advance(self.progress, records, lengths, self._events, closing=closing)
        if aside is not None:
            advancer.set_aside(self.progress, np.array([0]), aside["at"])
        return scored.readings


def checkpointed(
    advancer: Advancer, progress: Records, records: Records, issued: Records
) -> Contents:
    contents = Contents(records, issued, progress.tobytes(), pace=advancer.pace(progress)[0])
    if advancer.rules:
        state = progress["fold"][0]
        contents.held = advancer.rules.held(state)
        contents.last_step, contents.last_age = state[[folding.LAST_STEP, folding.LAST_AGE]]
    return contents


async def readings_of(
    history: EngineHistory, index: int, most: int | None
) -> tuple[Scored, Records]:
    """A life's last readings with this model's outputs, and the answers that were issued in it.

    They end with an open step that is shown, or a counted reading that is set aside.
    """
    life, advancer = history.lives[index], history.advancer
    wanted = life.readings - most if most else 0
    earlier = [n for n, page in enumerate(life.pages) if page.readings < wanted]
    first = history.usable_page(index, max(earlier, default=0))
    await history.load(pages := life.pages[first:])

    def work() -> Scored:
        run = Run(history, index, first)
        parts = [run.take(page.contents.records, page is pages[-1]) for page in pages]
        shown = advancer.shown_readings(run.progress)
        if advancer.rules:
            is_open = run.progress["shown"]["count"] > run.progress["last"]["count"]
            shown = shown[: int(is_open[0])]
        elif np.isnan(run.progress["ahead"][0]):
            shown = shown[:0]
        else:
            aside = pages[-1].contents.records[-1:]
            shown = Scored(
                aside["at"].astype(np.int64), aside["time"], advancer.values(aside), shown.outputs
            )
        return Scored.join([*filter(None, parts), shown])[-most if most else 0 :]

    scored = await history.engines.scorer.run(work, _is_quick(history, pages))
    return scored, joined(*(page.contents.issued for page in pages))


def steps_of(advancer: Advancer, positions: np.ndarray) -> np.ndarray:
    """What names the reading that each position lies in."""
    return advancer.rules.numbers(positions) if advancer.rules else positions


def latest_issued(advancer: Advancer, issued: Records) -> Records:
    """The last answer about each reading, in the readings' order."""
    _, places = np.unique(steps_of(advancer, issued["at"])[::-1], return_index=True)
    return issued[len(issued) - 1 - places]


async def replay(history: EngineHistory) -> Records:
    """Returns the open life's progress."""
    assert history.reopened is not None
    life = history.lives[-1]
    # Short pages would pile up behind a gateway that is often late.
    follows_short_page = any(
        page.size < history.engines.page_size / 2 for page in life.pages[-2:-1]
    )
    if follows_short_page and _window_start(history, life.pages[-1].contents.records):
        await history.reopen(history.last, life.pages[-1].first)
    index, pages = history.reopened, history.lives[history.reopened].pages
    first = history.usable_page(index, len(pages) - 1)
    await history.load(pages[first:])
    pages = pages[first:] + [later.pages[0] for later in history.lives[index + 1 :]]
    work = partial(_replay, history, index, first)
    progress = await history.engines.scorer.run(work, _is_quick(history, pages))
    history.reopened, history.changed = None, True
    return progress


def _is_quick(history: EngineHistory, pages: Sequence[Page]) -> bool:
    size = sum(page.contents.records.nbytes for page in pages)
    return size <= history.engines.page_size and len(pages) < 4


def _replay(history: EngineHistory, reopened: int, first: int) -> Records:
    run = None
    for index in range(reopened, len(history.lives)):
        life = history.lives[index]
        if not first and not life.has_past and not history.advancer.rules:
            life.origin = _origin(history, index)
        run = Run(history, index, first, run)
        for page in life.pages[first:-1]:  # only their checkpoints are another model's
            run.take(page.contents.records, is_last=False)
        _cut(history, life, run)
        note_readings(life, run.progress, history.advancer)
        first = 0
    assert run
    return run.progress


def _origin(history: EngineHistory, index: int) -> int:
    life = history.lives[index]
    cycles, end = life.pages[0].contents.records["at"], history.catalogue.event(life.end)
    first = int(cycles[0]) if len(cycles) else (end and end.cycle) or 0
    return origin_of(first, history.end_cycle(index - 1)) if index else 0


def note_readings(life: Life, progress: Records, advancer: Advancer) -> None:
    shown = progress[advancer.shown][0]
    life.readings, life.last_cycle = int(shown["count"]), int(shown["cycle"])
    life.first_time, life.last_time = known(progress["first_time"][0]), known(shown["time"])


def _cut(history: EngineHistory, life: Life, run: Run) -> None:
    whole, key = life.pages.pop().contents, history.engines.format.key
    issued = latest_issued(history.advancer, whole.issued)
    life.issuers = sorted({*life.issuers, *issued["issuer"].tolist()})
    cuts = [0, *_page_starts(history, life, whole.records), len(whole.records)]
    answers = [0, *issued["at"].searchsorted(whole.records["at"][cuts[1:-1]]), len(issued)]
    for (start, end), (a, b) in zip(pairwise(cuts), pairwise(answers), strict=True):
        records = whole.records[start:end]
        first = float(records["at"][0]) if life.pages and len(records) else EARLIEST
        readings, contents = (
            int(run.progress["last"]["count"][0]),
            run.checkpoint(records, issued[a:b]),
        )
        life.pages.append(Page(first, readings, records.nbytes, key, _contents=contents))
        run.take(records, is_last=end == len(whole.records))


def _page_starts(history: EngineHistory, life: Life, records: Records) -> Iterator[int]:
    """Records of one position stay together."""
    window = 0 if life.end else _window_start(history, records)
    if window or life.end:
        stride, positions = max(1, history.engines.page_size // records.itemsize), records["at"]
        wanted = positions[: window or None : stride]
        yield from sorted({*positions.searchsorted(wanted).tolist(), window} - {0})


def _window_start(history: EngineHistory, records: Records) -> int:
    """Where the window should start, so that a sample one step late finds all that it needs."""
    page = history.engines.page_size / records.itemsize
    start = len(records) - max(1, int(LEAST_WINDOW * page))
    if start <= LEAST_CUT * page:
        return 0
    positions = records["at"][-max(1, int(MOST_WINDOW * page)) :]
    steps = steps_of(history.advancer, positions)
    recent = min(positions[steps.searchsorted(steps[-1] - 1)], records["at"][start])
    start = int(records["at"].searchsorted(recent))
    return start if start > LEAST_CUT * page else 0
