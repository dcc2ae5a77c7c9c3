"""Convert MediaPipe's two TFLite face models to ONNX.

Only the operators and options that those two files use are covered. Tensors keep TFLite's NHWC layout;
onnxruntime's graph optimizer cancels the transposes between spatial operators.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper
from scipy.sparse import csr_array

from simbridge.eye_tracking.face_models import REFINED_INDICES_KEY

_OPSET, _IR_VERSION = 20, 10
_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}

type Operand = str | ArrayLike  # The name of a tensor in the graph, or a constant.


def convert_tflite_model(content: bytes) -> onnx.ModelProto:
    """Return the ONNX equivalent of the TFLite flatbuffer `content`, with the same outputs in order."""
    return _Converter(tflite.Model.GetRootAs(content)).build_model()


class _Converter:
    def __init__(self, model: tflite.Model) -> None:
        self._model, self._graph = model, model.Subgraphs(0)
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._values: dict[int, Operand] = {self._graph.Inputs(0): "image"}  # By TFLite tensor index.
        self._refined_indices: list[list[int]] = []

    def build_model(self) -> onnx.ModelProto:
        for operator in map(self._graph.Operators, range(self._graph.OperatorsLength())):
            self._values[operator.Outputs(0)] = self._convert_operator(operator)
        inputs, outputs = (
            [
                helper.make_tensor_value_info(
                    str(self._values[index]), onnx.TensorProto.FLOAT, self._get_shape(index)
                )
                for index in indices
            ]
            for indices in (self._graph.InputsAsNumpy(), self._graph.OutputsAsNumpy())
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "face", inputs, outputs, self._initializers),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, {REFINED_INDICES_KEY: json.dumps(self._refined_indices)})
        return model

    def _convert_operator(self, operator: tflite.Operator) -> Operand:
        code = self._model.OperatorCodes(operator.OpcodeIndex())
        name = code.CustomCode().decode() if code.CustomCode() else tflite.opcode2name(code.BuiltinCode())
        inputs = [self._get_operand(index) for index in operator.InputsAsNumpy()]
        first, shape = inputs[0], self._get_shape(operator.Outputs(0))
        match name:
            case "DEQUANTIZE" | "DENSIFY":  # `_get_operand` has done both.
                return first
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._add_convolution(operator, inputs, is_depthwise=name != "CONV_2D")
            case "ADD":
                return self._add_activation(
                    self._add_node("Add", *inputs), _read_options(operator, tflite.AddOptions)
                )
            case "MUL":
                return self._add_node("Mul", *inputs)
            case "PRELU":
                return self._add_spatial_node("PRelu", first, np.reshape(inputs[1], (-1, 1, 1)))
            case "MAX_POOL_2D":
                options = _read_options(operator, tflite.Pool2DOptions)
                kernel = [options.FilterHeight(), options.FilterWidth()]
                return self._add_spatial_node("MaxPool", first, kernel_shape=kernel, **_get_strides(options))
            case "PAD":
                return self._add_node("Pad", first, np.transpose(inputs[1]).ravel())
            case "RESIZE_BILINEAR":  # With half-pixel centres, which is ONNX's default.
                sizes = [shape[0], shape[3], shape[1], shape[2]]
                return self._add_spatial_node("Resize", first, "", "", sizes, mode="linear")
            case "DEPTH_TO_SPACE":
                block_size = _read_options(operator, tflite.DepthToSpaceOptions).BlockSize()
                return self._add_spatial_node("DepthToSpace", first, blocksize=block_size)
            case "RESHAPE" | "STRIDED_SLICE":  # The only slice selects its whole input.
                return self._add_node("Reshape", first, shape)
            case "Landmarks2TransformMatrix":
                return self._add_crop_matrix(first, flexbuffers.Loads(bytes(operator.CustomOptionsAsNumpy())))
            case "TransformLandmarks":
                return self._add_affine_transform(first, inputs[1])
            case "TransformTensorBilinear":
                _, height, width, _ = self._get_shape(operator.Inputs(0))
                grid = np.stack(np.meshgrid(range(shape[2]), range(shape[1])), axis=-1)[None]
                pixels = self._add_affine_transform(grid + 0.5, inputs[1])  # Samples at pixel centres.
                scaled = self._add_node("Mul", pixels, [2 / width, 2 / height])
                normalized = self._add_node("Sub", scaled, 1.0)
                return self._add_spatial_node("GridSample", first, normalized)
        raise NotImplementedError(f"TFLite operator {name}")

    def _add_convolution(
        self, operator: tflite.Operator, inputs: Sequence[Operand], *, is_depthwise: bool
    ) -> str:
        image, kernel, bias = inputs
        options = _read_options(
            operator, tflite.DepthwiseConv2DOptions if is_depthwise else tflite.Conv2DOptions
        )
        weights = np.transpose(kernel, (3, 0, 1, 2) if is_depthwise else (0, 3, 1, 2))
        group_count = len(weights) if is_depthwise else 1
        output = self._add_spatial_node(
            "Conv", image, weights, bias, group=group_count, **_get_strides(options)
        )
        return self._add_activation(output, options)

    def _add_activation(self, tensor: str, options: Any) -> str:
        is_relu = options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU
        return self._add_node("Relu", tensor) if is_relu else tensor

    def _add_crop_matrix(self, landmarks: Operand, options: dict[str, Any]) -> str:
        """Add the 4x4 matrix from the pixels of a crop (lips or one eye) to those of the feature map.

        The crop is the bounding box of `subset_idxs` along the axis between two landmarks, enlarged.
        """
        add = self._add_node
        self._refined_indices.append(options["subset_idxs"])
        points = add("Slice", add("Squeeze", landmarks), [0], [2], [1])  # (468, 2)
        start, end = (add("Gather", points, [options[f"{side}_rotation_idx"]]) for side in ("left", "right"))
        x_axis = add("LpNormalization", add("Sub", end, start))
        axes = add("Concat", x_axis, add("MatMul", x_axis, [[0.0, 1.0], [-1.0, 0.0]]), axis=0)
        aligned = add("Gemm", add("Gather", points, options["subset_idxs"]), axes, transB=1)
        low, high = add("ReduceMin", aligned, [0]), add("ReduceMax", aligned, [0])
        size = add("Mul", add("Sub", high, low), [options["scale_x"], options["scale_y"]])
        corner = add("Mul", add("Sub", add("Add", low, high), size), 0.5)
        pixel_size = add("Div", size, [float(options["output_width"]), float(options["output_height"])])
        linear = add("Mul", add("Transpose", axes), pixel_size)
        offset = add("Transpose", add("MatMul", corner, axes))
        rows = add("Concat", linear, np.zeros((2, 1)), offset, axis=1)
        return add("Unsqueeze", add("Concat", rows, np.eye(4)[2:], axis=0), [0])

    def _add_affine_transform(self, points: Operand, matrix: Operand) -> str:
        """Add the transform of `points`, of shape (..., 2), by `matrix`, of shape (1, 4, 4)."""
        add = self._add_node
        columns = add("Transpose", add("Slice", add("Squeeze", matrix), [0], [2], [0]))  # (4, 2)
        return add("Add", add("MatMul", points, add("Gather", columns, [0, 1])), add("Gather", columns, 3))

    def _add_spatial_node(self, op_type: str, image: Operand, *inputs: Operand, **attributes: object) -> str:
        """Add an operator that ONNX defines for NCHW only."""
        channels_first = self._add_node("Transpose", image, perm=[0, 3, 1, 2])
        output = self._add_node(op_type, channels_first, *inputs, **attributes)
        return self._add_node("Transpose", output, perm=[0, 2, 3, 1])

    def _add_node(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in inputs]
        output = f"{op_type}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def _add_constant(self, constant: ArrayLike) -> str:
        array, name = np.asarray(constant), f"constant_{len(self._initializers)}"
        dtype = np.float32 if array.dtype.kind == "f" else np.int64
        self._initializers.append(numpy_helper.from_array(array.astype(dtype), name))
        return name

    def _get_shape(self, tensor_index: int) -> list[int]:
        return self._graph.Tensors(tensor_index).ShapeAsNumpy().tolist()

    def _get_operand(self, tensor_index: int) -> Operand:
        if tensor_index in self._values:
            return self._values[tensor_index]
        tensor, shape = self._graph.Tensors(tensor_index), self._get_shape(tensor_index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        if sparsity := tensor.Sparsity():  # Compressed sparse rows over the last dimension.
            last = sparsity.DimMetadata(len(shape) - 1)
            row_starts = _read_indices(last.ArraySegments(), last.ArraySegmentsType())
            columns = _read_indices(last.ArrayIndices(), last.ArrayIndicesType())
            matrix_shape = (len(row_starts) - 1, shape[-1])
            values = csr_array((values.astype(np.float32), columns, row_starts), matrix_shape).toarray()
        return values.reshape(shape)


def _read_options(operator: tflite.Operator, options_class: type) -> Any:
    options, table = options_class(), operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    return options


def _read_indices(table: Any, vector_type: int) -> NDArray[np.int64]:
    vector = _INDEX_VECTORS[vector_type]()
    vector.Init(table.Bytes, table.Pos)
    return vector.ValuesAsNumpy().astype(np.int64)


def _get_strides(options: Any) -> dict[str, Any]:
    """Return the ONNX stride and padding attributes for convolution or pooling `options`."""
    padding = "SAME_UPPER" if options.Padding() == tflite.Padding.SAME else "VALID"
    return {"strides": [options.StrideH(), options.StrideW()], "auto_pad": padding}
