#include "frontends/tensorflow/quantized.h"

#include <set>

#include "frontends/tensorflow/blockwise.h"
#include "frontends/tensorflow/encoding.h"
#include "frontends/tensorflow/integers/kernel.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using quantization::Encoding;

/// LiteRT takes the integers of these operators' first input for those of their result, even in a
/// file that gives the two different scales.
bool keeps_integers(const SourceNode& node) {
  static const std::set<std::string> kOperators = {"AVERAGE_POOL_2D",
                                                   "BATCH_TO_SPACE_ND",
                                                   "BROADCAST_TO",
                                                   "DEPTH_TO_SPACE",
                                                   "GATHER",
                                                   "GATHER_ND",
                                                   "MIRROR_PAD",
                                                   "REVERSE_V2",
                                                   "SPACE_TO_BATCH_ND",
                                                   "SPACE_TO_DEPTH",
                                                   "TILE",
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
  return kOperators.contains(node.op) && !node.results.empty() &&
         !is_float(node.results[0].dtype.value_or(DType::Int8));
}

/// Wide integers anywhere else are sizes or indices, whatever a converter has left on them.
bool is_bias(const SourceNode& node, size_t input) {
  if (node.op == "TRANSPOSE_CONV") return input == 3;
  return input == 2 && (node.op.find("CONV_") != std::string::npos || node.op == "FULLY_CONNECTED");
}

/// TensorFlow 1 typed the int8 weights of float operators as uint8, and LiteRT still reads them so.
bool has_signed_weights(const SourceNode& node) {
  const bool has_weights = node.op == "CONV_2D" || node.op == "FULLY_CONNECTED" ||
                           node.op == "EMBEDDING_LOOKUP" || is_recurrent(node);
  return has_weights && !node.results.empty() &&
         is_float(node.results[0].dtype.value_or(DType::Int8));
}

std::optional<Quantization> quantization_of(const Network& network, const SourceNode& node,
                                            size_t input) {
  const std::optional<Edge>& edge = node.inputs[input];
  return edge ? network[*edge].results.at(edge->output).quantization : std::nullopt;
}

/// The integers of one input as floats, if they have a scale. That is then added to `scales`.
Value dequantize_input(const Network& network, const SourceNode& node, size_t index, Value input,
                       Values& scales, Builder& builder) {
  if (const auto& blocks = network[node.inputs[index].value()].blocks)
    return dequantize_blocks(builder, input, blocks());
  const bool converts = node.op == "QUANTIZE" || node.op == "DEQUANTIZE";
  if (byte_size(builder.dtype(input)) > 2 && !is_recurrent(node) && !converts) {
    if (!is_bias(node, index) || scales.size() != 2) return input;
    // A bias is in the steps of its sums, whatever scale the file gives it.
    const Value step = builder.apply(ScalarOp::Multiply, scales);
    return quantization::dequantize(
        builder,
        {input,
         {builder.reshape(step, {element_count(builder.shape(step))}), builder.scalar(input, 0)}});
  }
  std::optional<Quantization> stated = quantization_of(network, node, index);
  require(stated || !converts, "its input is {}, and has no scale", name_of(builder.dtype(input)));
  if (index == 0 && keeps_integers(node)) {
    const std::optional<Quantization>& own = node.results[0].quantization;
    if (!own || (!own->axis && !(stated && stated->axis))) stated = own;
  }
  if (!stated) return input;
  if (builder.dtype(input) == DType::UInt8 && has_signed_weights(node)) {
    input = builder.cast(input, DType::Int8);
    std::ranges::fill(stated->zero_points, 0);
  }
  const Encoding encoding =
      encoding_of(builder, *stated, builder.dtype(input), builder.shape(input));
  scales.push_back(encoding.scale);
  return quantization::dequantize(builder, {input, encoding});
}

Value quantize_result(const DeclaredTensor& declared, Value result, Builder& builder) {
  const std::optional<NarrowInteger> narrow = narrow_integer_named(declared.type_name);
  const std::optional<DType> dtype = narrow ? DType::Int8 : declared.dtype;
  if (!dtype || !is_integer(*dtype) || !is_float(builder.dtype(result))) return result;
  const std::optional<Quantization>& stated = declared.quantization;
  if (!stated) fail("its result is {}, and has no scale", declared.type_name);
  require(std::ranges::min(stated->scales) > 0, "its result has a scale of 0");
  const Encoding encoding = encoding_of(builder, *stated, *dtype, builder.shape(result));
  const Term integers{&builder,
                      quantization::quantize(builder, result, encoding, op::Rounding::Away)};
  if (!narrow) return integers.value;
  return clamped(integers, static_cast<double>(narrow->lowest),
                 static_cast<double>(narrow->highest()))
      .value;
}

}  // namespace

Values import_lite_node(const Network& network, const SourceNode& source, Node& node,
                        std::vector<std::optional<Value>> inputs) {
  if (source.op == "CAST" || source.op == "READ_VARIABLE" || !source.functions.empty()) {
    for (const std::optional<Edge>& edge : source.inputs)
      require(!edge || !network[*edge].blocks, "it cannot take a tensor with scales for blocks");
    return import_node(node);
  }
  Builder& builder = node.builder();
  std::vector<std::optional<Quantization>> stated;
  for (size_t i = 0; i < inputs.size(); ++i) stated.push_back(quantization_of(network, source, i));
  std::optional<Value> direct = import_on_integers({node, stated});
  const std::optional<Edge> weights = inputs.size() > 1 ? source.inputs[1] : std::nullopt;
  if (!direct && weights && network[*weights].blocks)
    direct = import_on_blocks(node, network[*weights]);

  Values scales;
  for (size_t i = 0; i < inputs.size() && !direct; ++i) {
    std::optional<Value>& input = inputs[i];
    if (input && is_integer(builder.dtype(*input)))
      input = dequantize_input(network, source, i, *input, scales, builder);
  }
  Values results = direct ? Values{*direct} : node.import_with(import_node, std::move(inputs));
  for (size_t i = 0; i < std::min(results.size(), source.results.size()); ++i) {
    const DeclaredTensor& declared = source.results[i];
    results[i] = quantize_result(declared, results[i], builder);
    if (source.op == "EMBEDDING_LOOKUP" && declared.dtype == DType::Float16)
      results[i] = builder.cast(results[i], DType::Float16);
  }
  return results;
}

}  // namespace nncc::tensorflow
