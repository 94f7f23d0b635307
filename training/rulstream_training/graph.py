"""Writes an ONNX graph from Python arithmetic, with no tracing and no torch.

graph = Graph()
x = graph.input("x", ["engines", 3])
model = graph.model({"y": ((x @ weights + 1).op("Relu"), ["engines", 5])})
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

OPSET, ML_OPSET, IR_VERSION = 20, 3, 10

Operand: TypeAlias = "Value | float | NDArray[Any]"
"""A number or an array becomes a float32 constant, unless it is an array of int64 or of bool."""
Shape = Sequence[int | str]


def ints(*numbers: int) -> NDArray[np.int64]:
    """An operand for an operator that wants axes, sizes or indices."""
    return np.array(numbers, np.int64)


class Value:
    """A tensor in a graph. Comparisons give booleans, which `float()` turns into 0 and 1."""

    __array_ufunc__ = None  # so that `array * value` comes here, and is not done cell by cell

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Operand) -> "Value":
        return self.graph.op("Sub", other, self)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.graph.op("Div", other, self)

    def __gt__(self, other: Operand) -> "Value":  # type: ignore[misc]
        return self.op("Greater", other)

    def __lt__(self, other: Operand) -> "Value":  # type: ignore[misc]
        return self.op("Less", other)

    def __and__(self, other: Operand) -> "Value":
        return self.op("And", other)

    def __or__(self, other: Operand) -> "Value":
        return self.op("Or", other)

    def __invert__(self) -> "Value":
        return self.op("Not")

    def __abs__(self) -> "Value":
        return self.op("Abs")

    def maximum(self, *others: Operand) -> "Value":
        return self.op("Max", *others)

    def minimum(self, *others: Operand) -> "Value":
        return self.op("Min", *others)

    def where(self, if_true: Operand, if_false: Operand) -> "Value":
        return self.op("Where", if_true, if_false)

    def clip(self, low: float, high: float) -> "Value":
        return self.op("Clip", low, high)

    def sum(self, axis: int = -1) -> "Value":
        """The axis stays, with length 1; so it does in `max`."""
        return self.op("ReduceSum", ints(axis))

    def max(self, axis: int = -1) -> "Value":
        return self.op("ReduceMax", ints(axis))

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps that axis as it is."""
        return self.op("Reshape", ints(*shape))

    def take(self, columns: NDArray[np.int64]) -> "Value":
        """Along the last axis."""
        return self.op("Gather", columns, axis=-1)

    def split(self, sizes: Sequence[int], axis: int = -1) -> list["Value"]:
        return self.graph.node("Split", [self, ints(*sizes)], len(sizes), axis=axis)

    def float(self) -> "Value":
        return self.op("Cast", to=TensorProto.FLOAT)


class Graph:
    def __init__(self, prefix: str = "v") -> None:
        """`prefix` keeps its inner names apart from those of a graph that it includes."""
        self._prefix, self._count = prefix, 0
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, shape: Shape) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return Value(self, name)

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        exact = isinstance(operand, np.ndarray) and operand.dtype in (np.int64, np.bool_)
        array = np.asarray(operand, None if exact else np.float32)
        self._constants.append(numpy_helper.from_array(array, self._new_name()))
        return Value(self, self._constants[-1].name)

    def node(
        self, kind: str, operands: Sequence[Operand], outputs: int, **attributes: Any
    ) -> list[Value]:
        """Give `domain="ai.onnx.ml"` among the attributes for an operator of that set."""
        given = [self.value(operand).name for operand in operands]
        names = [self._new_name() for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, given, names, **attributes))
        return [Value(self, name) for name in names]

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.node(kind, operands, 1, **attributes)[0]

    def concat(self, parts: Sequence[Operand], axis: int = -1) -> Value:
        return self.op("Concat", *parts, axis=axis)

    def scan(
        self,
        step: Callable[..., Sequence[Value]],
        states: Sequence[Value],
        sequences: Sequence[Value],
    ) -> tuple[list[Value], list[Value]]:
        """Run `step(*states, *one item of each sequence)`, which gives the next states, along the
        sequences' first axis. Returns the last states, and the states after every step.

        Each node of `step` costs about 0.3 µs a step, so leave out what can be done beforehand.
        """
        body = Graph(f"{self._new_name()}.")
        given = [Value(body, body._new_name()) for _ in [*states, *sequences]]
        following = step(*given)
        results = [*following, *(state.op("Identity") for state in following)]
        inputs, outputs = (
            [helper.make_tensor_value_info(one.name, TensorProto.FLOAT, None) for one in values]
            for values in (given, results)
        )
        inner = helper.make_graph(body._nodes, "step", inputs, outputs, body._constants)
        found = self.node(
            "Scan", [*states, *sequences], len(results), body=inner, num_scan_inputs=len(sequences)
        )
        return found[: len(states)], found[len(states) :]

    def include(self, model: onnx.ModelProto, *operands: Value) -> list[Value]:
        """Another graph's outputs, given its inputs."""
        inner = onnx.compose.add_prefix(model, f"{self._new_name()}.").graph
        for wanted, operand in zip(inner.input, operands, strict=True):
            self._nodes.append(helper.make_node("Identity", [operand.name], [wanted.name]))
        self._nodes += inner.node
        self._constants += inner.initializer
        return [Value(self, output.name) for output in inner.output]

    def model(self, outputs: Mapping[str, tuple[Value, Shape]]) -> onnx.ModelProto:
        """Only what these float32 outputs need is kept."""
        nodes = self._nodes + [
            helper.make_node("Identity", [value.name], [name])
            for name, (value, _) in outputs.items()
        ]
        needed, kept = set(outputs), []
        for node in reversed(nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.append(node)
        declared = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, (_, shape) in outputs.items()
        ]
        constants = [one for one in self._constants if one.name in needed]
        graph = helper.make_graph(kept[::-1], "rulstream", self._inputs, declared, constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"
