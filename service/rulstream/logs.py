"""One JSON object a line, or plain sentences on a terminal. Nothing is logged per request."""

import logging
import sys
from datetime import UTC, datetime

import orjson

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "color_message"}


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        details = {key: value for key, value in record.__dict__.items() if key not in _STANDARD}
        cause = self.formatException(record.exc_info) if record.exc_info else ""
        if sys.stderr.isatty():
            pairs = "".join(f" {key}={value!r}" for key, value in details.items())
            return f"{record.getMessage()}{pairs}\n{cause}".rstrip()
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **details,
            **({"cause": cause} if cause else {}),
        }
        return orjson.dumps(entry, default=str).decode()


CONFIGURATION = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"structured": {"class": f"{__name__}.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "structured"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"rulstream": {"level": "INFO"}},
}
