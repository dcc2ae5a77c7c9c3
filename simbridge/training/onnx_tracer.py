"""Trace a Python function of (batch, width) values into an ONNX graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from simbridge.training.array_types import FloatArray, IntArray

OPSET, IR_VERSION = 17, 8

type Constant = FloatArray | float


@dataclass(frozen=True)
class Indices:
    """An operand that is stored as int64. All other constants are stored as float32."""

    items: list[int]


class GraphBuilder:
    """The nodes and constants of an ONNX graph under construction."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, TensorProto] = {}

    def add_node(self, operator: str, *operands: Tensor | Constant | Indices, **attributes: int) -> Tensor:
        """Append a node of type `operator` and return its output. Non-tensor `operands` become constants."""
        name = f"{operator.lower()}_{len(self.nodes)}"
        inputs = [
            operand.name if isinstance(operand, Tensor) else self._add_constant(operand)
            for operand in operands
        ]
        node = helper.make_node(operator, inputs, [name])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return Tensor(self, name)

    def _add_constant(self, value: Constant | Indices) -> str:
        name = f"constant_{len(self.constants)}"
        array = np.array(value.items, np.int64) if isinstance(value, Indices) else np.array(value, np.float32)
        self.constants[name] = numpy_helper.from_array(array, name)
        return name


def _create_binary_operator(
    operator: str, reflected: bool = False
) -> Callable[[Tensor, Tensor | Constant], Tensor]:
    def apply_operator(self: Tensor, other: Tensor | Constant) -> Tensor:
        return self.graph.add_node(operator, *((other, self) if reflected else (self, other)))

    return apply_operator


@dataclass(frozen=True, eq=False)
class Tensor:
    """A symbolic value whose NumPy-style operators add nodes to `graph`.

    It has no `sum`: onnxruntime's float32 reductions depend on the row's index in the batch, whereas a
    product with a constant matrix does not. Use `tensor_ops.sum_rows`.
    """

    graph: GraphBuilder
    name: str

    __array_ufunc__ = None  # Makes NumPy defer `array * tensor` to the reflected operator.
    __add__, __radd__ = _create_binary_operator("Add"), _create_binary_operator("Add", reflected=True)
    __sub__, __rsub__ = _create_binary_operator("Sub"), _create_binary_operator("Sub", reflected=True)
    __mul__, __rmul__ = _create_binary_operator("Mul"), _create_binary_operator("Mul", reflected=True)
    __truediv__ = _create_binary_operator("Div")
    __rtruediv__ = _create_binary_operator("Div", reflected=True)
    __gt__, __lt__ = _create_binary_operator("Greater"), _create_binary_operator("Less")
    __matmul__ = _create_binary_operator("MatMul")

    def __getitem__(self, key: tuple[slice, slice | Sequence[int] | IntArray]) -> Tensor:
        """Select columns, as in `x[:, 2:5]` or `x[:, [3, 0, 0]]`."""
        columns = key[1]
        if isinstance(columns, slice):
            start, stop = columns.start or 0, columns.stop or np.iinfo(np.int32).max
            return self.graph.add_node("Slice", self, Indices([start]), Indices([stop]), Indices([1]))
        return self.graph.add_node("Gather", self, Indices([int(column) for column in columns]), axis=1)


# A function of `Value` computes on arrays and builds a graph from tensors. autograd's boxes count as arrays.
Value = TypeVar("Value", FloatArray, Tensor)
# A function of one `Value` for each input, which returns its outputs by name.
type TraceableFunction = Callable[..., Mapping[str, FloatArray | Tensor]]


def trace_function(function: TraceableFunction, **input_widths: int) -> onnx.ModelProto:
    """Build the ONNX model that computes `function`.

    Args:
        function: Takes the inputs by position and returns its outputs by name. It is called once with
            tensors, and once with arrays to find the output widths.
        **input_widths: The column count of each input, by input name and in argument order.
    """
    builder = GraphBuilder()
    outputs = function(*(Tensor(builder, name) for name in input_widths))
    with np.errstate(all="ignore"):  # Only the shapes are used.
        example_outputs = function(*(np.zeros((1, width)) for width in input_widths.values()))
    for name, tensor in outputs.items():
        builder.nodes.append(helper.make_node("Identity", [cast(Tensor, tensor).name], [name]))
    graph = helper.make_graph(
        builder.nodes,
        "model",
        [create_value_info(name, width) for name, width in input_widths.items()],
        [
            create_value_info(name, cast(FloatArray, array).shape[1])
            for name, array in example_outputs.items()
        ],
        list(builder.constants.values()),
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, producer_name="simbridge", ir_version=IR_VERSION, opset_imports=opsets)


def create_value_info(name: str, width: int) -> onnx.ValueInfoProto:
    """Declare the graph input or output `name` as float32 of shape (batch, `width`)."""
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
