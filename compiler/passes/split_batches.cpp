#include "compiler/passes/locality.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/split.h"
#include "support/overloaded.h"

namespace nncc {
namespace {

/// The operator for `count` items of the batch, if each item of its result needs only that item of
/// its operands.
std::optional<Op> for_items(const Graph& graph, const Node& node, int64_t count) {
  using Result = std::optional<Op>;
  if (node.inputs.empty() || !node.type.is_fixed() || node.type.rank() < 2) return std::nullopt;
  const TensorType& first = graph[node.inputs[0]].type;
  if (is_pointwise(node.op)) return node.op;
  if (!first.is_fixed() || first.rank() < 2 || first.shape[0] != node.type.shape[0])
    return std::nullopt;
  const auto unless = [&](bool mixes) { return mixes ? std::nullopt : Result(node.op); };
  const auto resized = [&](auto op) -> Result {
    op.shape[0] = count;
    return op;
  };
  return std::visit(
      Overloaded{
          [&](const op::Conv&) { return unless(false); },
          [&](const op::Pool&) { return unless(false); },
          [&](const op::Normalize&) { return unless(false); },
          [&](const op::MatMul&) { return unless(false); },
          [&](const op::Concat& concat) { return unless(concat.axis == 0); },
          [&](const op::Softmax& softmax) { return unless(softmax.axis == 0); },
          [&](const op::Transpose& transpose) { return unless(transpose.order[0] != 0); },
          [&](const op::Reduce& reduce) { return unless(std::ranges::count(reduce.axes, 0) > 0); },
          [&](const op::Resize& resize) { return unless(std::ranges::count(resize.axes, 0) > 0); },
          [&](const op::Pad& pad) { return unless(pad.before[0] + pad.after[0] != 0); },
          [&](const op::Slice& slice) {
            return slice.steps[0] == 1 ? resized(slice) : std::nullopt;
          },
          [&](const op::Reshape& reshape) { return resized(reshape); },
          [&](const auto&) { return unless(true); },
      },
      node.op);
}

bool has_batch(const Graph& graph, const Node& node, size_t operand) {
  const bool are_alike = is_pointwise(node.op) || node.as<op::Concat>() != nullptr ||
                         (node.as<op::MatMul>() != nullptr && node.type.rank() > 2);
  return (operand == 0 || are_alike) &&
         graph[node.inputs[operand]].type.shape[0] == node.type.shape[0];
}

/// Of the result and the operands that have the batch.
int64_t largest_bytes(const Graph& graph, const Node& node) {
  int64_t bytes = node.type.bytes();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (has_batch(graph, node, i)) bytes = std::max(bytes, graph[node.inputs[i]].type.bytes());
  }
  return bytes;
}

/// Runs of nodes, with nothing but constants between them, that take one batch item by item.
std::vector<Values> find_runs(const Graph& graph) {
  std::vector<Values> runs(1);
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const Node& node = graph[value];
    if (graph.constant(value) != nullptr) continue;
    const bool fits = for_items(graph, node, 1) && node.type.shape[0].value() > 1;
    if (!runs.back().empty() &&
        (!fits || graph[runs.back()[0]].type.shape[0] != node.type.shape[0]))
      runs.emplace_back();
    if (fits) runs.back().push_back(value);
  }
  return runs;
}

/// Up to the last large tensor, and the epilogue that follows. Later layers gain more from sharing
/// their weights.
Values worth_splitting(const Graph& graph, Values run, const PassTarget& target) {
  const auto is_large = [&](Value value) {
    return largest_bytes(graph, graph[value]) > target.cached_bytes / 2;
  };
  const auto stalls = [&](Value value) {
    return waits_for_memory(graph[value]) && is_large(value);
  };
  if (std::ranges::none_of(run, stalls)) return {};
  run.erase(std::find_if_not(std::find_if(run.rbegin(), run.rend(), is_large).base(), run.end(),
                             [&](Value value) { return is_pointwise(graph[value].op); }),
            run.end());
  return run;
}

/// Adds the pieces of each node of `run` to `pieces`.
void build_in_pieces(Rewriter& rewriter, const Graph& graph, const Values& run,
                     const PassTarget& target, std::map<Value, Values>& pieces) {
  Builder& builder = rewriter.builder();
  const int64_t batch = graph[run[0]].type.shape[0].value();
  int64_t bytes = 0;
  for (const Value old : run) bytes = std::max(bytes, largest_bytes(graph, graph[old]));
  const Split items =
      Split::into(batch, std::min(ceil_div(bytes, target.cached_bytes / 2), kMostPieces));
  for (int64_t tile = 0; tile < items.tiles().value(); ++tile) {
    const int64_t first = items.start(tile);
    const int64_t count = items.size(tile);
    for (const Value old : run) {
      const Node& node = graph[old];
      rewriter.attribute_to({old});
      Values operands;
      for (const Value input : node.inputs) {
        const Tensor* constant = graph.constant(input);
        const bool is_own = constant == nullptr && input >= run[0];
        const bool is_split = has_batch(graph, node, operands.size());
        if (is_own && is_split) {
          operands.push_back(pieces.at(input).back());
          continue;
        }
        const Value whole =
            constant != nullptr ? builder.constant(*constant) : rewriter.mapped(input);
        operands.push_back(is_split ? builder.slice(whole, 0, first, count) : whole);
      }
      pieces[old].push_back(builder.add(for_items(graph, node, count).value(), operands));
    }
  }
}

/// Whether a node reads the whole of another, as the weights of a product, say.
bool reads_across_items(const Graph& graph, const Values& run) {
  return std::ranges::any_of(run, [&](Value value) {
    const Node& node = graph[value];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] >= run[0] && graph.constant(node.inputs[i]) == nullptr &&
          !has_batch(graph, node, i))
        return true;
    }
    return false;
  });
}

}  // namespace

Graph split_batches(const Graph& graph, const PassSettings& settings) {
  std::map<Value, Values> runs;
  for (const Values& candidate : find_runs(graph)) {
    const Values run = worth_splitting(graph, candidate, settings.target);
    if (!run.empty() && !reads_across_items(graph, run)) runs[run[0]] = run;
  }
  std::map<Value, Values> pieces;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (runs.contains(old)) build_in_pieces(rewriter, graph, runs.at(old), settings.target, pieces);
    if (!pieces.contains(old)) return std::nullopt;
    rewriter.attribute_to({old});
    return rewriter.builder().concat(pieces.at(old), 0);
  });
}

}  // namespace nncc
