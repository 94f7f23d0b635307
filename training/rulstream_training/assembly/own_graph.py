"""A user's ONNX graph from a window of readings to an RUL, as a part of one of our graphs."""

from pathlib import Path

import onnx
from onnx import TensorProto, inliner, version_converter

from rulstream.errors import InvalidInput
from rulstream.tables.columns.header import Header
from rulstream.tables.parsing.table import listed, quote
from rulstream_training.graph import OPSET, Value, ints

NUMBERS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.INT32)
MOST_VALUES = 100_000  # in a window, which is part of every engine's stored state


class OwnGraph:
    """Its input is [batch, window * columns], [batch, window, columns] or [batch, columns, window].

    Or it has an input [batch, 1] for each column, under the column's name.
    """

    def __init__(self, path: Path, columns: list[str], window: int | None) -> None:
        self._path, self._model = path, _load(path)
        graph = self._model.graph
        if len(graph.output) != 1:
            raise self.unfit(f"has {len(graph.output)} outputs, and must have one: the RUL")
        if not graph.input or any(_kind(one) not in NUMBERS for one in graph.input):
            raise self.unfit("must take numbers, and nothing else")
        self.columns, self._transposed = columns, False
        batch, *sizes = _sizes(graph.input[0]) or [None]
        if batch not in (None, 1):
            raise self.unfit(
                f"takes exactly {batch} rows a call: export it with an open batch axis"
            )
        self._one_at_a_time = batch == 1
        if len(graph.input) > 1:
            self.window, self.columns = 1, self._named_inputs()
        else:
            self.window = self._window(sizes, window)
        if window not in (None, self.window):
            raise self.unfit(f"takes {self.window} readings, but --input-window is {window}")
        if self.window * len(self.columns) > MOST_VALUES:
            raise self.unfit(f"takes a window of over {MOST_VALUES:,} values")

    def unfit(self, cause: str) -> InvalidInput:
        return InvalidInput(f"--from-onnx: the graph in {self._path} {cause}")

    def nodes(self, window: Value) -> Value:
        """The RUL, [engines, 1], from [engines, window * columns] with the oldest reading first."""
        inputs, count = self._model.graph.input, len(self.columns)
        parts = window.split([1] * count) if len(inputs) > 1 else [window]
        rank = len(_sizes(inputs[0]))
        if rank == 1:
            parts = [part.reshape(-1) for part in parts]
        elif rank == 3:
            parts = [window.reshape(0, self.window, count)]
        if self._transposed:
            parts = [parts[0].op("Transpose", perm=[0, 2, 1])]
        parts = [part.op("Cast", to=_kind(one)) for part, one in zip(parts, inputs, strict=True)]
        if self._one_at_a_time:
            body = onnx.compose.add_prefix(self._model, "own.").graph
            singles = [part.op("Unsqueeze", ints(1)) for part in parts]
            rul = window.graph.op("Scan", *singles, body=body, num_scan_inputs=len(parts))
        else:
            (rul,) = window.graph.include(self._model, *parts)
        return rul.float().reshape(0, -1)

    def serialised(self, whole: onnx.ModelProto) -> bytes:
        """A graph that holds `nodes`, under the operator sets that those were written for."""
        versions = {"": OPSET} | {one.domain: one.version for one in self._model.opset_import}
        del whole.opset_import[:]
        whole.opset_import.extend(onnx.helper.make_opsetid(*one) for one in versions.items())
        whole.ir_version = max(whole.ir_version, self._model.ir_version)
        content: bytes = whole.SerializeToString()
        return content

    def _named_inputs(self) -> list[str]:
        found = []
        for one in self._model.graph.input:
            place = Header(self.columns).take([one.name])
            if place is None or _sizes(one)[1:] not in ([], [1]):
                raise self.unfit(
                    f"has several inputs, and {quote(one.name)} is not one value of a column. "
                    "A graph with a state can't be used: export it from a window to the RUL"
                )
            found.append(self.columns[place])
        return found

    def _window(self, sizes: list[int | None], given: int | None) -> int:
        count = len(self.columns)
        if len(sizes) == 1 and sizes[0] and sizes[0] % count == 0:
            return sizes[0] // count
        if len(sizes) == 2 and count in sizes:
            self._transposed = sizes[1] != count
            if window := (sizes[1] if self._transposed else sizes[0]) or given:
                return window
            raise self.unfit("takes any number of readings: say how many with --input-window")
        shape = ", ".join(["batch", *(str(size or "any") for size in sizes)])
        raise self.unfit(
            f"takes [{shape}], which is no window of the {count} columns "
            f"{listed([*map(quote, self.columns)])}. Name its columns, in order, with --inputs"
        )


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = inliner.inline_local_functions(onnx.load(path, format="protobuf"))
        versions = {one.domain: one.version for one in model.opset_import}
        if versions.get("", OPSET) < OPSET:
            model = version_converter.convert_version(model, OPSET)
    except Exception as error:  # those of onnx and protobuf share no base class
        raise InvalidInput(f"--from-onnx: {path} is no usable ONNX graph: {error}") from error
    graph = model.graph
    weights = {one.name for one in graph.initializer}
    inputs = [one for one in graph.input if one.name not in weights]
    del graph.input[:]
    graph.input.extend(inputs)
    # torch stores stack traces here, with the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    return model


def _kind(value: onnx.ValueInfoProto) -> int:
    return int(value.type.tensor_type.elem_type)


def _sizes(value: onnx.ValueInfoProto) -> list[int | None]:
    """None for an axis of any length."""
    return [axis.dim_value or None for axis in value.type.tensor_type.shape.dim]
