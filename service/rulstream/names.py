"""The spellings under which a name in a file or in JSON matches a model's."""

import functools
import re
import unicodedata

# Normalising takes time in the square of a name's length, so only its start is compared.
LONGEST_NAME = 200
_SENSOR = re.compile(r"(?:s|sm|sr|sen|sens|sensors?(?:meas(?:ure(?:ment)?)?|value|no)?)(\d+)")
_SETTING = re.compile(
    r"(?:os|op|parameter|(?:op|oper|operation|operational|operating)?(?:set|settings?|cond|condition))(\d+)"
)

# A digit in a unit is a power, as in m3/h, m/s^2 and min-1, or the 1 of 1/min.
_UNIT = re.compile(r"(?<=\S)\s*[(\[](1/)?([^()\[\]\d]|(?<=[a-z^])[23]|(?<=[a-z^]-)[123])*[)\]]\s*$")


def plain(name: str) -> str:
    """Without case, punctuation or leading zeros."""
    return _plain(name[:LONGEST_NAME])


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", re.sub(r"(?<!\d)0+(?=\d)", "", folded))


def key(name: str) -> str:
    """Also without a unit in brackets, and with one spelling of numbered sensors and settings."""
    bare = plain(_UNIT.sub("", name[:LONGEST_NAME]))
    if found := _SENSOR.fullmatch(bare):
        return f"sensor{found[1]}"
    if found := _SETTING.fullmatch(bare):
        return f"setting{found[1]}"
    return bare


def has_unit(name: str) -> bool:
    return bool(_UNIT.search(name[:LONGEST_NAME]))


def name_words(name: str) -> list[str]:
    """The words of a name, in lower case: `machineFailure` and `Machine failure` have the same."""
    return re.findall(
        r"[^\W_\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_NAME]).casefold()
    )
