#include "frontends/tensorflow/blockwise.h"

#include "compiler/quantization/blocks.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using compose::Term;

/// Floats with an element for each block, or a scalar.
struct Parameters {
  Term scales;
  Term zeros;
};

Parameters parameters_of(Builder& builder, Value codes, const Blocks& blocks) {
  Ints counts = builder.sizes(codes);
  require(is_integer(builder.dtype(codes)) && blocks.block.size() == counts.size() &&
              std::ranges::all_of(blocks.block, [](int64_t size) { return size > 0; }),
          "blocks of {} do not fit {}", blocks.block, to_string(builder.type(codes)));
  for (size_t axis = 0; axis < counts.size(); ++axis)
    counts[axis] = ceil_div(counts[axis], blocks.block[axis]);
  const auto read = [&](const Tensor& values) {
    require(values.count() == product(counts),
            "blocks of {} in shape {} need {} scales or zero points, and have {}", blocks.block,
            builder.sizes(codes), product(counts), values.count());
    return Term{&builder, builder.constant(values.reshaped(counts))}.cast(DType::Float32);
  };
  require(is_float(blocks.scales.dtype()), "the scales of its blocks are no floats");
  const Term scales = read(blocks.scales);
  return {scales, blocks.zero_points ? read(*blocks.zero_points) : scales.of(0)};
}

/// `codes` may be some rows of those that `parameters` are for, if these are the same rows.
Value dequantize(const Term& codes, const Ints& block, const Parameters& parameters) {
  Builder& builder = *codes.builder;
  const Shape shape = builder.shape(codes.value);
  const auto spread = [&](const Term& parameter) {
    Value values = parameter.value;
    for (int64_t axis = 0; axis < builder.rank(values); ++axis) {
      if (block[axis] == 1 || builder.shape(values)[axis] == 1) continue;
      const Term index{&builder, compose::positions(builder, shape[axis], 0, 1)};
      values =
          builder.add(op::Gather{axis}, {values, (index / static_cast<double>(block[axis])).value});
    }
    return Term{&builder, values};
  };
  return ((codes.cast(DType::Float32) - spread(parameters.zeros)) * spread(parameters.scales))
      .value;
}

/// Empty unless it is a matrix whose rows are whole blocks.
std::optional<quantization::BlockMatrix> matrix_of(Builder& builder, Value codes,
                                                   const Blocks& blocks) {
  const Ints sizes = builder.sizes(codes);
  const auto [scales, zeros] = parameters_of(builder, codes, blocks);
  if (sizes.size() != 2 || product(sizes) == 0 || !is_byte(builder.dtype(codes)) ||
      blocks.block[0] != 1 || blocks.block[1] % op::BlockMatMul::kBlockUnit != 0 ||
      sizes[1] % blocks.block[1] != 0)
    return std::nullopt;
  return quantization::BlockMatrix::of_integers(builder, builder.constant_value(codes).value(),
                                                scales.value, zeros.value);
}

std::optional<Value> look_up(Node& node, const Blocks& blocks) {
  Builder& builder = node.builder();
  const Value table = node.input(1);
  const Value indices = node.input(0);
  const auto [scales, zeros] = parameters_of(builder, table, blocks);
  if (blocks.block.empty() || blocks.block[0] != 1 || builder.rank(indices) != 1)
    return std::nullopt;
  if (const auto matrix = matrix_of(builder, table, blocks)) {
    const Dim rows = builder.shape(table)[0];
    return look_up_rows(builder, *matrix, builder.wrap_indices(node.indices_input(0, rows), rows));
  }
  const auto rows_of = [&](const Term& x) {
    if (builder.rank(x.value) == 0) return x;
    return Term{&builder, node.import_with(import_node, {indices, x.value})[0]};
  };
  return dequantize(rows_of({&builder, table}), blocks.block, {rows_of(scales), rows_of(zeros)});
}

std::optional<Value> multiply(Node& node, const Blocks& blocks) {
  Builder& builder = node.builder();
  const std::optional<quantization::BlockMatrix> matrix = matrix_of(builder, node.input(1), blocks);
  if (!matrix) return std::nullopt;
  const Ints sizes = builder.sizes(node.input(1));
  return connect_fully(node, sizes[1], [&](Value x) {
    const Shape shape = builder.shape(x);
    require(!shape.empty() && shape.back() == sizes[1], "shape {} does not fit weights of shape {}",
            shape, sizes);
    return multiply_by_rows(builder, x, *matrix, false);
  });
}

}  // namespace

Value dequantize_blocks(Builder& builder, Value codes, const Blocks& blocks) {
  return dequantize({&builder, codes}, blocks.block, parameters_of(builder, codes, blocks));
}

std::optional<Value> import_on_blocks(Node& node, const SourceNode& weights) {
  if (node.op() == "EMBEDDING_LOOKUP") return look_up(node, weights.blocks());
  if (node.op() != "FULLY_CONNECTED" || node.builder().dtype(node.input(0)) != DType::Float32)
    return std::nullopt;
  const std::optional<Value> sums = multiply(node, weights.blocks());
  return sums ? std::optional(apply_fused_activation(node, *sums)) : std::nullopt;
}

}  // namespace nncc::tensorflow
