"""Tables of a whole fleet, which the service gives a few engines at a time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

from rulstream.client import calls
from rulstream.client.exchange import Exchange, Plan
from rulstream.schemas import ExportPart, PredictionsPart

if TYPE_CHECKING:
    import pyarrow as pa

# Proxies often refuse an address of over 8 KiB.
QUERY_BYTES = 6000


def export_part(service: Exchange, engine_ids: Sequence[str], done: int) -> Plan[ExportPart]:
    """The lives of some engines after the first `done`. A deleted engine has no rows."""
    return cast(ExportPart, (yield from _part(service, "/v1/export", engine_ids, done)))


def predictions(service: Exchange, engine_ids: Sequence[str] | None = None) -> Plan["pa.Table"]:
    """The prediction at every stored reading of these engines, or of all, as an Arrow table."""
    import pyarrow as pa

    if engine_ids is None:
        engine_ids = yield from calls.engine_ids(service)
    engine_ids = [engine_ids] if isinstance(engine_ids, str) else list(map(str, engine_ids))
    text, figure = pa.string(), pa.float64()
    schema = pa.schema(
        {"engine_id": text, "life": pa.int64(), "cycle": pa.int64(), "time": text}
        | dict.fromkeys(["rul", "lower", "upper"], figure)
        | {"status": text, "anomaly": figure}
        | dict.fromkeys(["issued_rul", "issued_lower", "issued_upper"], figure)
        | {"issued_status": text, "issued_model": text}
    )
    parts, done = [schema.empty_table()], 0
    while done < len(engine_ids):
        part: PredictionsPart = yield from _part(service, "/v1/predictions", engine_ids, done)
        parts.append(pa.table(part["columns"], schema))
        done += part["engines"]
    table = pa.concat_tables(parts)
    times = table["time"].cast(pa.timestamp("us", "UTC"))
    return table.set_column(schema.get_field_index("time"), "time", times)


def _part(service: Exchange, path: str, engine_ids: Sequence[str], done: int) -> Plan[Any]:
    end, size = done, 0
    while end < len(engine_ids) and size < QUERY_BYTES:
        end, size = end + 1, size + len(f"&engine_id={quote(engine_ids[end])}")
    return (yield from service.request("GET", path, {"engine_id": list(engine_ids[done:end])}))
