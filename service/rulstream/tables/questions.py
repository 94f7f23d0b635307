"""The one way in which the reader stops when a table can be read in two ways."""

from rulstream.errors import InvalidInput

QUOTED_LENGTH = 200


class Question(InvalidInput):
    """What is unclear, and the options that would each settle it, the likeliest first."""

    def __init__(self, doubt: str, *answers: str) -> None:
        super().__init__(f"{doubt}. Answer with {', or '.join(answers)}")
        self.doubt, self.answers = doubt, answers


def option(keyword: str, *values: str) -> str:
    """An option as a shell takes it, repeated for each value: `--date-format '%d/%m/%Y'`."""
    flag = f"--{keyword.replace('_', '-')}"
    texts = ("".join(filter(str.isprintable, one[:QUOTED_LENGTH])) for one in values)
    return " ".join(f"{flag} '" + one.replace("'", "'\\''") + "'" for one in texts) or flag
