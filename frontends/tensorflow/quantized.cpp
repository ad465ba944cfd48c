#include "frontends/tensorflow/quantized.h"

#include <cmath>
#include <set>

#include "compiler/quantization/stored.h"

namespace nncc::tensorflow {
namespace {

using quantization::Encoding;

Encoding encoding_of(Builder& builder, const Quantization& stated, DType dtype,
                     const Shape& shape) {
  const int64_t count = std::ssize(stated.scales);
  Ints sizes(stated.axis ? shape.size() : 0, 1);
  if (const std::optional<int64_t> axis = stated.axis) {
    require(*axis >= 0 && *axis < std::ssize(shape) && shape[*axis] == count,
            "a tensor of shape {} has {} scales for axis {}", to_string(shape), count, *axis);
    sizes[*axis] = count;
  }
  for (const float scale : stated.scales)
    require(scale >= 0 && std::isfinite(scale), "a tensor has the scale {}", scale);
  for (const int64_t zero : stated.zero_points) {
    require(zero >= lowest_integer(dtype) && zero <= highest_integer(dtype),
            "a tensor of {} has the zero point {}", name_of(dtype), zero);
  }
  return Encoding::of(builder, builder.constant(Tensor::of_floats(sizes, stated.scales)),
                      builder.constant(Tensor::of_integers(dtype, sizes, stated.zero_points)));
}

/// LiteRT takes the integers of these operators' first input for those of their result, even in a
/// file that gives the two different scales.
bool keeps_integers(const SourceNode& node) {
  static const std::set<std::string> kOperators = {"AVERAGE_POOL_2D",
                                                   "EXPAND_DIMS",
                                                   "MAX_POOL_2D",
                                                   "PAD",
                                                   "RESHAPE",
                                                   "RESIZE_BILINEAR",
                                                   "RESIZE_NEAREST_NEIGHBOR",
                                                   "SLICE",
                                                   "SQUEEZE",
                                                   "STRIDED_SLICE",
                                                   "TRANSPOSE"};
  return kOperators.contains(node.op);
}

/// Wide integers anywhere else are sizes or indices, whatever a converter has left on them.
bool is_bias(const SourceNode& node, size_t input) {
  if (node.op == "TRANSPOSE_CONV") return input == 3;
  return input == 2 && (node.op.find("CONV_") != std::string::npos || node.op == "FULLY_CONNECTED");
}

}  // namespace

void dequantize_inputs(const Network& network, const SourceNode& node,
                       std::span<std::optional<Value>> inputs, Builder& builder) {
  if (node.op == "CAST" || node.op == "READ_VARIABLE" || !node.functions.empty()) return;
  std::vector<Value> scales;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Edge>& edge = node.inputs[i];
    std::optional<Value>& input = inputs[i];
    if (!edge || !input || !is_integer(builder.dtype(*input))) continue;
    const DType dtype = builder.dtype(*input);
    if (byte_size(dtype) > 2 && !is_recurrent(node)) {
      if (!is_bias(node, i) || scales.size() != 2) continue;
      // A bias is in the steps of its sums, whatever scale the file gives it.
      const Value step = builder.apply(ScalarOp::Multiply, scales);
      input = quantization::dequantize(
          builder, {*input,
                    {builder.reshape(step, {element_count(builder.shape(step))}),
                     builder.scalar(*input, 0)}});
      continue;
    }
    std::optional<Quantization> stated = network[*edge].results.at(edge->output).quantization;
    if (i == 0 && keeps_integers(node) && !node.results.empty()) {
      const std::optional<Quantization>& own = node.results[0].quantization;
      if (!own || !own->axis) stated = own;
    }
    if (!stated) continue;
    const Encoding encoding = encoding_of(builder, *stated, dtype, builder.shape(*input));
    scales.push_back(encoding.scale);
    input = quantization::dequantize(builder, {*input, encoding});
  }
}

void quantize_results(const SourceNode& node, Values& results, Builder& builder) {
  for (size_t i = 0; i < std::min(results.size(), node.results.size()); ++i) {
    const auto& [name, dtype, type_name, shape, stated] = node.results[i];
    if (!dtype || !is_integer(*dtype) || !is_float(builder.dtype(results[i]))) continue;
    if (!stated) fail("its result is {}, and has no scale", type_name);
    require(std::ranges::min(stated->scales) > 0, "its result has a scale of 0");
    results[i] = quantization::quantize(
        builder, results[i], encoding_of(builder, *stated, *dtype, builder.shape(results[i])),
        op::Rounding::Away);
  }
}

}  // namespace nncc::tensorflow
