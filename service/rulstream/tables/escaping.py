"""Text that a spreadsheet shows as text, and that reads back unchanged."""

import re

# A formula's first character, or space at either end, which the reader would otherwise trim.
_RISKY = re.compile(r"\A'*[=+\-@\uff1d\uff0b\uff0d\uff20\s]|\s\Z")


def escape(text: str) -> str:
    return f"'{text}" if _RISKY.search(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.search(cell[1:]) else cell.strip()
