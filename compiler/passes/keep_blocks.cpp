#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/quantization/blocks.h"

namespace nncc {
namespace {

/// A matrix that is a Dequantize of constants, whose blocks have an axis of their own.
struct Dequantized {
  const Node* node = nullptr;
  /// The axis of the matrix along which its blocks run.
  int64_t axis = 0;
  /// That of the node's three axes which runs through one block.
  int64_t within = 1;
};

std::optional<Dequantized> find_blocks(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.type.rank() < 2 || !node.type.is_fixed() || node.type.is_empty()) return std::nullopt;
  const Ints sizes = node.type.sizes();
  if (product(std::span(sizes).last(2)) != product(sizes)) return std::nullopt;
  if (node.as<op::Transpose>() != nullptr && sizes.size() == 2) {
    const std::optional<Dequantized> found = find_blocks(graph, node.inputs[0]);
    return found ? std::optional(Dequantized{found->node, 1 - found->axis, found->within})
                 : std::nullopt;
  }
  // Floats of 16 bits are computed as float32.
  if (node.as<op::Cast>() != nullptr && is_float(node.type.dtype))
    return find_blocks(graph, node.inputs[0]);
  if (node.as<op::Reshape>() == nullptr) return std::nullopt;
  const Node& source = graph[node.inputs[0]];
  if (source.type.rank() == 2 && source.type.shape.back() == sizes.back())
    return find_blocks(graph, node.inputs[0]);
  const auto is_constant = [&](Value operand) { return graph.constant(operand) != nullptr; };
  if (source.as<op::Dequantize>() == nullptr || source.type.rank() != 3 ||
      !std::ranges::all_of(source.inputs, is_constant) ||
      !is_byte(graph[source.inputs[0]].type.dtype))
    return std::nullopt;
  const Ints split = source.type.sizes();
  const int64_t axis = graph[source.inputs[1]].type.shape[2] == 1 ? 1 : 0;
  const bool fits = (axis == 0 ? split[2] == sizes.back() : split[0] == sizes.end()[-2]) &&
                    split[axis + 1] % op::BlockMatMul::kBlockUnit == 0 &&
                    graph[source.inputs[1]].type.shape[axis + 1] == 1 &&
                    graph[source.inputs[2]].type.shape[axis + 1] == 1;
  return fits ? std::optional(Dequantized{&source, axis, axis + 1}) : std::nullopt;
}

/// With its blocks along its rows.
quantization::BlockMatrix matrix_of(Rewriter& rewriter, const Dequantized& blocks) {
  Builder& builder = rewriter.builder();
  const Node& node = *blocks.node;
  const bool is_transposed = blocks.within == 1;
  Ints sizes = node.type.sizes();
  if (is_transposed) sizes = {sizes[2], sizes[0], sizes[1]};
  const auto as_rows = [&](size_t operand, int64_t each) {
    Value x = rewriter.mapped(node.inputs[operand]);
    if (is_transposed) x = builder.transpose(x, {2, 0, 1});
    return builder.reshape(builder.broadcast(x, {sizes[0], sizes[1], each}),
                           {sizes[0], sizes[1] * each});
  };
  return quantization::BlockMatrix::of_integers(
      builder, builder.constant_value(as_rows(0, sizes[2])).value(), as_rows(1, 1), as_rows(2, 1));
}

}  // namespace

Graph keep_blocks(const Graph& graph) {
  std::map<const Node*, quantization::BlockMatrix> matrices;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    const auto* gather = node.as<op::Gather>();
    const bool looks_up =
        gather != nullptr && gather->axis == 0 && graph[node.inputs[0]].type.rank() == 2;
    if (node.type.dtype != DType::Float32 || (!looks_up && node.as<op::MatMul>() == nullptr))
      return std::nullopt;
    const std::optional<Dequantized> found = find_blocks(graph, node.inputs[looks_up ? 0 : 1]);
    if (!found || found->axis != (looks_up ? 1 : 0)) return std::nullopt;
    if (!matrices.contains(found->node)) matrices[found->node] = matrix_of(rewriter, *found);
    const Value other = rewriter.mapped(node.inputs[looks_up ? 1 : 0]);
    return looks_up ? look_up_rows(rewriter.builder(), matrices[found->node], other)
                    : multiply_by_rows(rewriter.builder(), other, matrices[found->node], false);
  });
}

}  // namespace nncc
