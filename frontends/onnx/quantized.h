#pragma once

#include "compiler/quantization/stored.h"
#include "frontends/onnx/node.h"

/// Operands that come with a scale and a zero point.
namespace nncc::onnx_import {

/// A scale or a zero point that broadcasts against `x`. A list of them is for `axis`.
Value along_axis(Builder& builder, Value parameter, Value x, int64_t axis);

/// `x` and an encoding that broadcasts against it, from one with an element for each block of
/// `axis`. If the blocks are whole, they get an axis of their own.
std::pair<Value, quantization::Encoding> split_into_blocks(Builder& builder, Value x,
                                                           const quantization::Encoding& encoding,
                                                           int64_t axis, int64_t block);

/// The input `index` with its scale and zero point. An absent scale is 1, and a zero point 0.
quantization::Stored read_stored(OnnxNode& node, size_t index, std::optional<size_t> scale,
                                 size_t zero, int64_t axis = -1);
/// The input `index` as floats, by the two inputs that follow it.
Value read_real(OnnxNode& node, size_t index, int64_t axis = -1);
/// By the input `scale` and the next. With no zero point, the result has the type `absent`.
Value quantize_result(OnnxNode& node, Value x, size_t scale, DType absent);
/// An int32 bias, in steps of the product of the inputs `left_scale` and `right_scale`.
std::optional<Value> read_bias(OnnxNode& node, size_t index, size_t left_scale, size_t right_scale);

/// As uint8 over the range of its own values.
quantization::Stored quantize_dynamically(Builder& builder, Value x);
/// As numpy.matmul, giving int32.
Value integer_matmul(Builder& builder, quantization::Stored left, quantization::Stored right);
/// The same in float32, with both scales.
Value scaled_matmul(Builder& builder, const quantization::Stored& left,
                    const quantization::Stored& right);

}  // namespace nncc::onnx_import
