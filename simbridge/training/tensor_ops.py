"""Operations that accept NumPy arrays, autograd's traced arrays and ONNX tensors alike.

A model written with them has one definition for inference, differentiation and export. Values have the
shape (batch, width).
"""

from collections.abc import Callable, Sequence
from typing import Protocol, cast, overload

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval
from onnx import TensorProto

from simbridge.training.array_types import BoolArray, FloatArray, IntArray
from simbridge.training.onnx_tracer import Constant, Tensor, Value


class _Transform(Protocol):
    def __call__(self, x: Value, /, *constants: Constant) -> Value: ...


class _Predicate(Protocol):
    @overload
    def __call__(self, x: FloatArray, /, *constants: Constant) -> BoolArray: ...
    @overload
    def __call__(self, x: Tensor, /, *constants: Constant) -> Tensor: ...


def _create_transform(operator: str, array_function: Callable[..., FloatArray]) -> _Transform:
    """Dispatch to the ONNX `operator` for a tensor, and to `array_function` for an array."""

    def apply_transform(x: Value, /, *constants: Constant) -> Value:
        if isinstance(x, Tensor):
            return x.graph.add_node(operator, x, *constants)
        return array_function(x, *constants)

    return apply_transform


def _compute_softmax(x: FloatArray) -> FloatArray:
    exponentials = anp.exp(x - np.max(getval(x), axis=-1, keepdims=True))
    return exponentials / anp.sum(exponentials, axis=-1, keepdims=True)


exp = _create_transform("Exp", anp.exp)
sqrt = _create_transform("Sqrt", anp.sqrt)
sigmoid = _create_transform("Sigmoid", lambda x: 0.5 + 0.5 * anp.tanh(0.5 * x))
softsign = _create_transform("Softsign", lambda x: x / (1 + anp.abs(x)))
softmax = _create_transform("Softmax", _compute_softmax)
clip = _create_transform("Clip", anp.clip)
equal = cast(_Predicate, _create_transform("Equal", np.equal))
isnan = cast(_Predicate, _create_transform("IsNaN", anp.isnan))


@overload
def where(condition: BoolArray, if_true: Constant, if_false: Constant) -> FloatArray: ...
@overload
def where(condition: Tensor, if_true: Tensor | Constant, if_false: Tensor | Constant) -> Tensor: ...
def where(
    condition: BoolArray | Tensor, if_true: Tensor | Constant, if_false: Tensor | Constant
) -> FloatArray | Tensor:
    """Select `if_true` or `if_false` elementwise by `condition`, like `np.where`."""
    if isinstance(condition, Tensor):
        return condition.graph.add_node("Where", condition, if_true, if_false)
    zeros = np.zeros(np.shape(condition))  # autograd cannot differentiate through `where`'s broadcasting.
    return anp.where(condition, if_true + zeros, if_false + zeros)


def log(x: Value) -> Value:
    """Return the natural logarithm of `x`.

    A graph computes it in float64, because onnxruntime's float32 result depends on the row's batch index.
    """
    if not isinstance(x, Tensor):
        return anp.log(x)
    x_float64 = x.graph.add_node("Cast", x, to=TensorProto.DOUBLE)
    return x.graph.add_node("Cast", x.graph.add_node("Log", x_float64), to=TensorProto.FLOAT)


@overload
def to_float(condition: BoolArray) -> FloatArray: ...
@overload
def to_float(condition: Tensor) -> Tensor: ...
def to_float(condition: BoolArray | Tensor) -> FloatArray | Tensor:
    """Return 1 where `condition` is true and 0 elsewhere."""
    if isinstance(condition, Tensor):
        return condition.graph.add_node("Cast", condition, to=TensorProto.FLOAT)
    return condition.astype(float)


def fill_nan(x: Value, fill_value: Constant) -> Value:
    """Replace each NaN in `x` with `fill_value`."""
    return where(isnan(x), fill_value, x)


def interpolate_linear(x: Value, knots: Sequence[float], values: Sequence[float]) -> Value:
    """Compute `np.interp(x, knots, values)` for the single column `x`, as a sum of ramps. NaN stays NaN."""
    slope_changes = np.diff(np.diff(values) / np.diff(knots), prepend=0, append=0)
    offsets = x - np.array(knots)
    return where(offsets < 0.0, 0.0, offsets) @ slope_changes[:, None] + values[0]


def concatenate_columns(*parts: Value) -> Value:
    """Concatenate `parts` along axis 1."""
    if isinstance(parts[0], Tensor):
        return parts[0].graph.add_node("Concat", *parts, axis=1)
    return anp.concatenate(parts, axis=1)


def sum_rows(x: Value, width: int) -> Value:
    """Sum each row of `x`, which has `width` columns, into one column."""
    return x @ np.ones((width, 1))


def normalize_rows(x: Value, width: int) -> Value:
    """Scale each row of `x`, which has `width` columns, to a sum of 1."""
    return x / sum_rows(x, width)


def create_pooling_matrix(group_indices: Sequence[int] | IntArray) -> FloatArray:
    """Return the matrix that adds input column i into output column `group_indices[i]`."""
    return np.eye(max(group_indices) + 1)[list(group_indices)]
