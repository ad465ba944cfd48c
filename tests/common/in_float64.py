"""Evaluates a dynamically quantized ONNX model with float64 in place of float32."""

import math

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


# ONNX's own versions of these round to float32, or take minutes.
class Erf(OpRun):
    def _run(self, x):
        return (np.vectorize(math.erf)(x),)


class MatMulInteger(OpRun):
    def _run(self, a, b, a_zero, b_zero):
        return (((a.astype(float) - a_zero) @ (b.astype(float) - b_zero)).astype(np.int32),)


class DequantizeLinear(OpRun):
    def _run(self, x, scale, zero, **_attributes):
        assert scale.size == 1
        return ((x.astype(float) - zero) * scale,)


class DynamicQuantizeLinear(OpRun):
    def _run(self, x):
        lowest, highest = min(x.min(), 0), max(x.max(), 0)
        scale = (highest - lowest) / 255
        zero = np.rint(-lowest / scale)
        codes = np.clip(np.rint(x / scale) + zero, 0, 255)
        return codes.astype(np.uint8), np.array(scale), np.array(zero, np.uint8)


def evaluator(path):
    model = onnx.load(path)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor).astype(float)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    operators = [Erf, MatMulInteger, DequantizeLinear, DynamicQuantizeLinear]
    return ReferenceEvaluator(model, new_ops=operators)
