"""From a file, standard input or a request's body to a table. The content tells the format."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import charset_normalizer
import pyarrow as pa

from rulstream.errors import InvalidInput, TooLarge, UnsupportedMedia
from rulstream.tables.hints import FILE_LIMITS, NO_HINTS, Hints, Limits, Source
from rulstream.tables.parsing.delimited import read_texts, tables_in
from rulstream.tables.parsing.parquet import read_parquet, typed_table
from rulstream.tables.parsing.table import Table, listed, quote, stacked

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Tables of readings shrink 3 to 30 times. A small one may shrink any number of times.
MOST_SHRINKAGE, SMALL_TABLE_BYTES = 200, 64 * 2**20
UNPACKED_AT_ONCE = 2**22


@contextmanager
def blaming(*sources: Source) -> Iterator[None]:
    """Start the message of any fault found with the names of the files."""
    names = listed([source_name(source) for source in sources])
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        error.args = (f"{names}: {error}",)
        raise
    except MemoryError:
        raise TooLarge(f"{names}: there is too little memory to read it") from None


def source_name(source: Source) -> str:
    if isinstance(source, bytes):
        return "the CSV body"
    if isinstance(source, pa.Table):
        return "the table"
    return "standard input" if str(source) == "-" else str(source)


def read_table(source: Source, hints: Hints = NO_HINTS, limits: Limits | None = None) -> Table:
    """`limits` are given for a request's body. A file has `FILE_LIMITS`."""
    is_request, limits = limits is not None, limits or FILE_LIMITS
    with blaming(source):
        if isinstance(source, pa.Table):
            return typed_table(source, limits)
        content = _unpacked(_content(source, limits), limits)
        if is_request and content.startswith((PARQUET, *WORKBOOKS)):
            # Neither tells for sure how much memory it will take.
            raise UnsupportedMedia("send CSV, or use `rulstream replay` for Parquet and workbooks")
        if content.startswith(PARQUET):
            table = read_parquet(content, limits)
        elif content.startswith(WORKBOOKS):
            # It is imported late, as a service's worker never needs its library.
            from rulstream.tables.parsing.workbook import read_workbook

            table = read_workbook(content, hints, limits)
        else:
            text, encoding = _decoded(content, hints.encoding)
            del content  # Each form of it is as large as the file.
            texts = tables_in(text.encode(errors="replace"))
            del text
            tables = read_texts(texts, hints.decimal, limits)
            table = stacked(tables) if len(tables) > 1 else tables[0]
            limits.check_shape(len(table), table.width)
            if encoding == "cp1252" and not hints.encoding:
                table.notices.append(
                    "It is not valid UTF-8, so it was read as Windows-1252. If that garbles "
                    "names or ids, give --encoding; --encoding utf-8 names the first bad line."
                )
        if not len(table) and not (is_request and table.faults):
            raise InvalidInput(next(iter(table.faults.values()), "it has no rows of data"))
        return table


def _content(source: Source, limits: Limits) -> bytes:
    if isinstance(source, bytes):
        return source
    if str(source) != "-" and Path(source).is_file():
        limits.check_size(Path(source).stat().st_size)
        return Path(source).read_bytes()
    with nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb") as pipe:
        content = io.BytesIO()
        while content.write(pipe.read(UNPACKED_AT_ONCE)):
            limits.check_size(content.tell())
        return content.getvalue()


def _unpacked(content: bytes, limits: Limits) -> bytes:
    limits.check_size(len(content))
    if not content.startswith(GZIP):
        return content
    packed, unpacked = io.BytesIO(content), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            while unpacked.write(stream.read(UNPACKED_AT_ONCE)):
                limits.check_size(unpacked.tell())
                if unpacked.tell() > max(SMALL_TABLE_BYTES, MOST_SHRINKAGE * packed.tell()):
                    raise TooLarge(
                        f"it unpacks to over {MOST_SHRINKAGE} times its size, as no table of "
                        "readings does. If it is one, unpack it first"
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"its gzip data is damaged or cut short: {error}") from error
    return unpacked.getvalue()


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that it had."""
    try:
        if encoding:
            # These two are for host names, and take hours over a file.
            if codecs.lookup(encoding).name in ("punycode", "idna"):
                raise LookupError
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        # A sample of one byte leaves the choice to the order of ENCODINGS, and not to statistics,
        # for which a few letters among numbers are too little to go by.
        found = charset_normalizer.from_bytes(
            content, steps=1, chunk_size=1, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if found is None:
            raise InvalidInput("it is not text in UTF-8, UTF-16 or Windows-1252: give --encoding")
        return str(found), found.encoding
    except UnicodeDecodeError as error:
        taken = encoding or "cp1252"
        line = content[: error.start].decode(taken, "replace").count("\n") + 1
        raise InvalidInput(
            f"line {line} is not valid {taken}: it has the byte {error.object[error.start]:#04x}. "
            "Mend that line, or give another --encoding"
        ) from error
    except (LookupError, ValueError):
        raise InvalidInput(f"there is no encoding called {quote(encoding or '')}") from None
