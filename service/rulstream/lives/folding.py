"""The loop that folds samples into steps, and gives each step its age.

It takes an engine's samples in order of time, and carries a state of fixed size between them. So
every sample counts at any rate, and a history gives the same steps however it is cut into calls.

A *telling* column is the running rule's or a text setting. Its state holds until its next sample.
The tags of one scan come moments apart, so each column's latest value waits before it is added up:
it follows a telling sample that comes just after it, if that is nearer than the one before.

A machine stops somewhere between two samples of the rule's tag, unless that is sent only when it
changes. So values that came with none are *unconfirmed* until the next, and a stop drops them.
"""

from typing import NamedTuple

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.kernels import inner_kernel, kernel

# A state begins with these numbers. The last step is the one before the open step.
SCALARS = 12
(
    OPEN_STEP,  # NaN if there is none
    TIME,  # of the latest sample
    LAST_STEP,  # NaN if there is none; at a life's start, the step of its overhaul
    STANDING_SINCE,  # NaN while it runs
    RULE_REPEATS,  # whether the rule's tag has been sent without a change of state
    LAST_AGE,
    AGE_IS_KNOWN,
    LAST_SIZE,  # how many values the last reading was folded from,
    LAST_WIDTH,  # and how many columns they had
    HAS_READING,
    AT_THIS_TIME,  # how many values came with the latest time
    HAS_WHOLE_SAMPLE,  # whether over half of the columns have come with one time in the open step
) = range(SCALARS)
# A table follows, with a place in each row for each column. After these rows comes one for each
# telling column, with its state at each waiting value; then the modes; then the sums of standing.
LATEST_TIME, LATEST_VALUE, WAITING, HELD_STATE, FIRST_TOLD = range(5)
NOT_WAITING, UNCONFIRMED, CONFIRMED = range(3)
# The rows of a mode. Only a bundle with a running rule has the last two.
SUMS, COUNTS, WORDS, UNCONFIRMED_SUMS, UNCONFIRMED_COUNTS = range(5)
NO_WORD = -2.0
# The columns of samples that only show a report: one that the model does not read, and none.
OTHER_COLUMN, NO_VALUE = -1, -2
# Where samples are no longer kept, one of no column may note what the rule's tag had shown.
IT_REPEATS, IT_NEVER_REPEATS, IT_RUNS = 1, 2, 3

# The facts of a step, and its kinds. Only an open step can be of the last four.
FACTS = 5
OWNER, END_TIME, AGE, KIND, STANDS_SINCE = range(FACTS)
STOOD, RAN, FILLING, FAR_AHEAD, NO_STEP, OUT_OF_ORDER = range(6)


class Recipe(NamedTuple):
    """A bundle's rules, as the loop takes them."""

    telling: Ints
    """The telling columns. The rule's is first."""
    rule: int
    """The rule's column, or -1."""
    threshold: float
    runs_when: Flags
    """Whether the machine runs when that column is below, at and above the threshold."""
    held: Flags
    """The columns that keep their value through a step in which they are not sent."""
    modes: Ints
    """The first row of each of the combinations of words that are told apart in a step."""
    witness_low: Doubles
    witness_high: Doubles
    """Where each column reads as running; NaN if it can't tell."""
    ceiling: Doubles
    """For a sensor that falls at a stop, its highest plausible value; for others, infinity."""
    needs_every_witness: bool
    """Most of the witnesses overrule the running rule, or else only all that have a value."""
    together: float
    far: float
    """In seconds, and in steps."""


def layout(telling: int, modes: int, has_rule: bool) -> tuple[Ints, int]:
    """The first row of each mode, and the number of rows."""
    rows = FIRST_TOLD + telling + (5 if has_rule else 3) * np.arange(modes + 1)
    return rows[:-1], int(rows[-1]) + (2 if has_rule else 0)


@kernel
def fold(
    recipe: Recipe,
    states: Doubles,
    lengths: Ints,
    times: Doubles,
    steps: Ints,
    columns: Ints,
    values: Floats,
    closing: Flags,
    checks_order: bool,
) -> tuple[Doubles, Floats]:
    """Carry each state through its samples. Returns the facts and means of the steps: first each
    engine's open step as it stands, and then those that were closed.

    `closing` marks the engines whose life ends here. With `checks_order`, an engine's state is
    spoiled by a sample that does not come after all the others, and its open step says so.
    """
    engines, width = len(lengths), len(recipe.held)
    most = 3 * engines + np.count_nonzero(steps[1:] != steps[:-1]) + 1
    facts, means = np.full((most, FACTS), np.nan), np.full((most, width), np.nan, np.float32)
    row, end = engines, 0
    for engine in range(engines):
        state, table = states[engine, :SCALARS], states[engine, SCALARS:].reshape(-1, width)
        start, end = end, end + lengths[engine]
        facts[engine, OWNER], facts[engine, AGE], facts[engine, KIND] = engine, 0, NO_STEP
        for n in range(start, end):
            if checks_order and not _follows(state, table, times[n], columns[n]):
                facts[engine, KIND] = OUT_OF_ORDER
                break
            if steps[n] > state[OPEN_STEP]:
                _close(recipe, state, table, facts[row], means[row], False)
                facts[row, OWNER], row = engine, row + 1
            if np.isnan(state[OPEN_STEP]):
                state[OPEN_STEP] = steps[n]
            _take(recipe, state, table, times[n], columns[n], values[n])
        if np.isnan(state[OPEN_STEP]) or facts[engine, KIND] == OUT_OF_ORDER:
            continue
        if closing[engine]:
            _close(recipe, state, table, facts[row], means[row], False)
            facts[row, OWNER], row = engine, row + 1
        else:
            _close(recipe, state.copy(), table.copy(), facts[engine], means[engine], True)
    return facts[:row], means[:row]


@inner_kernel
def _follows(state: Doubles, table: Doubles, time: float, column: int) -> bool:
    if time == state[TIME] and column >= 0:
        return bool(time > table[LATEST_TIME, column])
    return bool(time > state[TIME])


@inner_kernel
def _take(
    recipe: Recipe, state: Doubles, table: Doubles, time: float, column: int, value: float
) -> None:
    if time != state[TIME]:
        state[TIME], state[AT_THIS_TIME] = time, 0
    if column == NO_VALUE and value == IT_RUNS:
        table[HELD_STATE, recipe.rule], state[STANDING_SINCE], state[RULE_REPEATS] = 1, np.nan, 0
    elif column == NO_VALUE and value:
        state[RULE_REPEATS] = value == IT_REPEATS
    if recipe.rule >= 0 and not table[HELD_STATE, recipe.rule] and np.isnan(state[STANDING_SINCE]):
        state[STANDING_SINCE] = time  # the step before was running after all
    if column < 0:
        return
    _add_up(recipe, table, column)
    time_before, table[LATEST_TIME, column] = table[LATEST_TIME, column], time
    state[AT_THIS_TIME] += 1
    if 2 * state[AT_THIS_TIME] > table.shape[1]:
        state[HAS_WHOLE_SAMPLE] = 1
    if np.isnan(value):
        return
    for k in range(len(recipe.telling)):
        if recipe.telling[k] == column:
            _tell(recipe, state, table, k, value, time_before)
        table[FIRST_TOLD + k, column] = table[HELD_STATE, recipe.telling[k]]
    table[LATEST_VALUE, column], table[WAITING, column] = value, CONFIRMED
    if recipe.rule >= 0:
        rule_time = table[LATEST_TIME, recipe.rule]
        if time - rule_time > recipe.together or time_before >= rule_time:
            table[WAITING, column] = UNCONFIRMED


@inner_kernel
def _tell(
    recipe: Recipe, state: Doubles, table: Doubles, k: int, value: float, time_before: float
) -> None:
    """The state of a text setting is its word, and that of the rule's column 1 while it runs."""
    column, time, told = recipe.telling[k], state[TIME], float(value)
    if column == recipe.rule:
        side = int(value >= recipe.threshold) + int(value > recipe.threshold)
        told = 1.0 if recipe.runs_when[side] else 0.0
        if told != table[HELD_STATE, column]:
            state[STANDING_SINCE] = np.nan if told else time
        elif np.isfinite(time_before):
            state[RULE_REPEATS] = 1
        _confirm(recipe, table, told > 0 or (np.isfinite(time_before) and not state[RULE_REPEATS]))
    table[HELD_STATE, column] = told
    for other in range(table.shape[1]):
        since = time - table[LATEST_TIME, other]
        before = table[LATEST_TIME, other] - time_before
        # A value half way to a stop may be of the standstill.
        is_nearer = since < before or (since == before and column == recipe.rule and not told)
        if since <= recipe.together and is_nearer:
            table[FIRST_TOLD + k, other] = told


@inner_kernel
def _confirm(recipe: Recipe, table: Doubles, has_run: bool) -> None:
    """Keep or drop the unconfirmed values."""
    for column in range(table.shape[1]):
        if table[WAITING, column] == UNCONFIRMED:
            table[WAITING, column] = CONFIRMED
            if not has_run:
                table[FIRST_TOLD, column] = 0
        for mode in recipe.modes:
            if has_run:
                table[mode + SUMS, column] += table[mode + UNCONFIRMED_SUMS, column]
                table[mode + COUNTS, column] += table[mode + UNCONFIRMED_COUNTS, column]
            table[mode + UNCONFIRMED_SUMS, column] = table[mode + UNCONFIRMED_COUNTS, column] = 0


@inner_kernel
def _add_up(recipe: Recipe, table: Doubles, column: int) -> None:
    """Add a column's waiting value to the sums of its mode, or to those of standing."""
    if table[WAITING, column] == NOT_WAITING:
        return
    if recipe.rule >= 0 and not table[FIRST_TOLD, column]:
        sums = len(table) - 2
    elif table[WAITING, column] == UNCONFIRMED:
        sums = _mode_of(recipe, table, column) + UNCONFIRMED_SUMS
    else:
        sums = _mode_of(recipe, table, column)
    table[sums, column] += table[LATEST_VALUE, column]
    table[sums + COUNTS, column] += 1
    table[WAITING, column] = NOT_WAITING


@inner_kernel
def _mode_of(recipe: Recipe, table: Doubles, column: int) -> int:
    """That of a column's waiting value. A new one takes the place of the rarest."""
    telling, rarest = recipe.telling, int(recipe.modes[0])
    if len(recipe.modes) == 1:
        return rarest
    for mode in recipe.modes:
        same = True
        for k in range(len(telling)):
            same &= table[mode + WORDS, telling[k]] == table[FIRST_TOLD + k, column]
        if same:
            return int(mode)
    for mode in recipe.modes:
        if _size(recipe, table, mode) < _size(recipe, table, rarest):
            rarest = mode
    table[rarest : rarest + recipe.modes[1] - recipe.modes[0]] = 0
    for k in range(len(telling)):
        table[rarest + WORDS, telling[k]] = table[FIRST_TOLD + k, column]
    return rarest


@inner_kernel
def _size(recipe: Recipe, table: Doubles, mode: int) -> float:
    size = float(table[mode + COUNTS].sum())
    return size + float(table[mode + UNCONFIRMED_COUNTS].sum()) if recipe.rule >= 0 else size


@inner_kernel
def _close(
    recipe: Recipe, state: Doubles, table: Doubles, facts: Doubles, means: Floats, is_last: bool
) -> None:
    """End the open step. `is_last` says that more samples may yet come for it."""
    for column in range(table.shape[1]):
        _add_up(recipe, table, column)
    if recipe.rule >= 0:
        _confirm(recipe, table, True)
    # A mean over two modes would be like neither, so only the commonest counts.
    mode = recipe.modes[0]
    for other in recipe.modes:
        if _size(recipe, table, other) > _size(recipe, table, mode):
            mode = other
    ran = recipe.rule < 0 or _size(recipe, table, mode) > 0 or table[HELD_STATE, recipe.rule] > 0
    is_alarming = recipe.rule >= 0 and _stands_above_ceiling(recipe, table)
    running_size = 0.0
    if is_alarming:  # Its running samples still count, for telling whether a step is thin.
        running_size, _ = _read(recipe, table, mode, means)
        ran, means[:] = False, np.nan
    if recipe.rule >= 0 and ran and table[-1].sum() > _size(recipe, table, mode):
        # It stood for most of the step, by its rule, so the other sensors must agree with that too.
        _read(recipe, table, len(table) - 2, means)
        ran = not _others_run(recipe, means, True)
        means[:] = np.nan
    size, width = _read(recipe, table, mode if ran else len(table) - 2, means)
    size += running_size
    _read_states(recipe, table, mode, ran, means)
    if is_alarming or (not ran and _others_run(recipe, means, recipe.needs_every_witness)):
        # Its rule's value is kept as it was sent, for the watch to name.
        ran, state[STANDING_SINCE] = True, np.nan
    else:
        facts[STANDS_SINCE] = state[STANDING_SINCE]

    gap = 1.0 if np.isnan(state[LAST_STEP]) else max(1.0, state[OPEN_STEP] - state[LAST_STEP])
    is_far = gap > recipe.far
    if is_far and not state[AGE_IS_KNOWN]:
        gap = 1.0  # or one wrong date would add years
    age = state[LAST_AGE] + (gap if ran else gap - 1)
    facts[END_TIME], facts[AGE], facts[KIND] = state[TIME], age, RAN if ran else STOOD
    lacks_tags = width < state[LAST_WIDTH] and not state[HAS_WHOLE_SAMPLE]
    has_too_few = 2 * size * state[LAST_WIDTH] < state[LAST_SIZE] * width
    if is_last and is_far and state[HAS_READING]:
        facts[KIND] = FAR_AHEAD
    elif is_last and ran and (lacks_tags or has_too_few):
        facts[KIND] = FILLING
    if ran:
        state[LAST_SIZE], state[LAST_WIDTH], state[HAS_READING] = size, width, 1
    state[LAST_STEP], state[LAST_AGE] = state[OPEN_STEP], age
    state[OPEN_STEP], state[HAS_WHOLE_SAMPLE] = np.nan, 0
    table[FIRST_TOLD + len(recipe.telling) :] = 0


@inner_kernel
def _read(recipe: Recipe, table: Doubles, sums: int, means: Floats) -> tuple[float, float]:
    """Fill in a step's means from a row of sums. Returns how many values and columns they have."""
    size = width = 0.0
    for column in range(len(means)):
        count = table[sums + COUNTS, column]
        if count:
            means[column] = table[sums, column] / count
        elif recipe.held[column]:
            means[column] = table[LATEST_VALUE, column]
        if count and not recipe.held[column]:
            size, width = size + count, width + 1
    return size, width


@inner_kernel
def _read_states(recipe: Recipe, table: Doubles, mode: int, ran: bool, means: Floats) -> None:
    for column in recipe.telling:
        if not ran:
            means[column] = table[LATEST_VALUE, column]
        elif (
            column != recipe.rule
            and _size(recipe, table, mode)
            and table[mode + WORDS, column] != NO_WORD
        ):
            means[column] = table[mode + WORDS, column]


@inner_kernel
def _stands_above_ceiling(recipe: Recipe, table: Doubles) -> bool:
    """Such a stop, however short, is not believed: its samples are the step's reading."""
    for column in range(table.shape[1]):
        if table[-1, column] and table[-2, column] / table[-1, column] > recipe.ceiling[column]:
            return True
    return False


@inner_kernel
def _others_run(recipe: Recipe, means: Floats, needs_most_heard: bool) -> bool:
    witnesses = heard = running = 0
    for column in range(len(means)):
        witnesses += not np.isnan(recipe.witness_low[column])
        if not np.isnan(means[column] + recipe.witness_low[column]):
            heard += 1
            running += recipe.witness_low[column] <= means[column] <= recipe.witness_high[column]
    is_most = 2 * running > (witnesses if needs_most_heard else heard)
    return is_most and (running == heard or not recipe.needs_every_witness)
