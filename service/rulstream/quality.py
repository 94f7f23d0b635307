"""Values that are no measurements: those that their source calls bad, and sentinels.

Files, JSON bodies and MQTT messages share these two rules.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rulstream.arrays import Doubles, Flags, Floats

Code = str | float | bool | None

# OPC DA has the quality in the top two bits of a byte, and the reason in the next four.
DA_GOOD, DA_BAD, DA_UNCERTAIN = range(192, 220), range(4, 36), range(64, 92)
# OPC UA has the severity in the top two bits of 32, and the reason in the rest of the upper half.
UA_NOT_GOOD, UA_REASON = 2**30, 2**16
LONGEST_CODE = 200

QUALITY_NAME = re.compile(
    r"(data|opc|opcua|tag|value|is)?"
    r"(q|qc|qual|quality(code|flag|id)?|integrity|valid(ity)?|good|statuscode|qualität|"
    r"bad|questionable|invalid)"
)
"""The names of a quality, in lower case and without punctuation."""
_BAD_WORDS = {"bad", "uncertain", "questionable", "invalid", "stale", "suspect", "nok"}
_GOOD_WORDS, _NEGATIONS = {"good", "ok", "valid"}, {"no", "not"}
_YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}

_NINES = [10.0**digits - 1 + rest for digits in range(3, 10) for rest in (0, 0.9, 0.99, 0.999)]
_INTEGER_ENDS = [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
SENTINELS = np.array(
    [sign * one for one in _NINES + _INTEGER_ENDS + [1e6, 1e9, 1e10, 1e20] for sign in (1, -1)]
    + [-99, -99.9, -99.99, -999.25, -3276.8, 3276.7, 6553.5, -327.68, 327.67, 655.35],
    np.float32,
)
"""What loggers write for "no value": rows of nines, and the ends of the integer types."""
BEYOND_MEASURE = 1e30


def is_good(name: str, code: Code, good: Collection[str] = ()) -> bool | None:
    """Whether a value is good by the quality that stands under `name`. None if that is unclear.

    A bare 0 is unclear, as it is bad in OPC DA and good in OPC UA, unless `name` is UA's
    `StatusCode`. A user's `good` codes settle that: any other unclear code is then bad.
    """
    return are_good(name, [code], good)[0]


def are_good(name: str, codes: Sequence[Code], good: Collection[str] = ()) -> list[bool | None]:
    """`is_good` for all the codes of one source, where one code may tell the standard of all."""
    named, given = set(_words(name)), {_spelled(one) for one in good}
    spelled = [_spelled(code) for code in codes]
    numbers = [one for one in spelled if isinstance(one, int)]
    is_da = any(one in DA_GOOD for one in numbers)
    is_ua = "statuscode" in "".join(_words(name)) or any(one >= UA_NOT_GOOD for one in numbers)
    yes_is_good = not named & _BAD_WORDS

    def judged(code: int | str) -> bool | None:
        if isinstance(code, str):
            return _YES_OR_NO[code] == yes_is_good if code in _YES_OR_NO else _by_words(code)
        if code in (0, 1) and named & (_GOOD_WORDS | _BAD_WORDS):
            return bool(code) == yes_is_good
        if is_da or code in DA_BAD or code in DA_UNCERTAIN:
            return code in DA_GOOD
        return code < UA_NOT_GOOD if is_ua or code >= UA_REASON else None

    found = [True if code in given else judged(code) for code in spelled]
    return [bool(one) for one in found] if given else found


def _spelled(code: Code) -> int | str:
    """A whole number as its 32 bits, in any notation, and anything else as its words."""
    text = "" if code is None else str(code).strip()[:LONGEST_CODE]
    if text.casefold() in ("nan", "null", "n/a"):
        return ""
    if re.fullmatch(r"[+-]?\d{1,10}([.,]0*|(\.\d+)?[eE]\+?0?\d)?", text):
        number = round(float(text.replace(",", ".")))
        # Only UA's codes are large enough to overflow into the sign.
        return number % 2**32 if number <= -UA_NOT_GOOD else number
    if re.fullmatch(r"0[xX][\da-fA-F]{1,8}", text):
        return int(text, 16)
    return " ".join(_words(text)) or text


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _by_words(code: str) -> bool | None:
    words = set(code.split())
    if words & _BAD_WORDS:
        return False
    if words & _GOOD_WORDS:
        return not words & _NEGATIONS
    return None if code else True


def sentinels(values: Floats | Doubles, low: ArrayLike, high: ArrayLike) -> Flags:
    """Which values stand for "no value": `SENTINELS` outside their sensor's range, and huge ones.

    `low` and `high` have a number for each column of `values`, or one for all.
    """
    found: Flags = (values < np.maximum(low, -BEYOND_MEASURE)) | (
        values > np.minimum(high, BEYOND_MEASURE)
    )
    if found.any():
        outside = values[found]
        rounded = outside.clip(-BEYOND_MEASURE, BEYOND_MEASURE).astype(np.float32)
        found[found] = np.isin(rounded, SENTINELS) | (np.abs(outside) > BEYOND_MEASURE)
    return found
