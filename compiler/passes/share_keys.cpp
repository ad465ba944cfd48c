#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// [batch, heads, rows, columns].
constexpr int64_t kRank = 4;

/// Matrices of which each serves several heads in a row.
struct Repeated {
  /// With an axis of size 1 after that of its heads.
  Value source;
  int64_t heads = 1;
  bool is_transposed = false;
};

std::optional<Repeated> find_repeated(const Graph& graph, Value value) {
  const auto* transpose = graph[value].as<op::Transpose>();
  if (transpose != nullptr && transpose->order != Ints{0, 1, 3, 2}) return std::nullopt;
  const Node& merged = transpose != nullptr ? graph[graph[value].inputs[0]] : graph[value];
  if (merged.as<op::Reshape>() == nullptr || merged.type.rank() != kRank) return std::nullopt;
  const Node& spread = graph[merged.inputs[0]];
  if (spread.as<op::Broadcast>() == nullptr || spread.type.rank() != kRank + 1) return std::nullopt;
  const Shape& all = spread.type.shape;
  const bool repeats =
      all[1].is_constant() && all[2].is_constant() &&
      graph[spread.inputs[0]].type.shape == Shape{all[0], all[1], 1, all[3], all[4]} &&
      merged.type.shape == Shape{all[0], all[1] * all[2], all[3], all[4]};
  return repeats ? std::optional(Repeated{spread.inputs[0], all[1].value(), transpose != nullptr})
                 : std::nullopt;
}

class KeySharer {
 public:
  explicit KeySharer(const Graph& graph) : graph_(graph) {}

  std::optional<Value> operator()(Rewriter& rewriter, Value old) {
    const Node& node = graph_[old];
    if (node.type.rank() != kRank || node.type.is_empty()) return std::nullopt;
    const std::optional<Value> stacked =
        node.as<op::MatMul>() != nullptr ? multiply(rewriter, old) : follow(rewriter, old);
    if (!stacked) return std::nullopt;
    return rewriter.builder().reshape(*stacked, node.type.shape);
  }

 private:
  /// `operand` as it must be to meet a `result` whose rows are stacked in so many `groups`.
  Value stacked(Rewriter& rewriter, Value operand, const Shape& result, const Dim& groups) const {
    Builder& builder = rewriter.builder();
    const Shape& own = graph_[operand].type.shape;
    if (const auto found = scores_.find(operand);
        found != scores_.end() && builder.shape(found->second)[1] == groups)
      return found->second;
    if (own[1] == 1 && own[2] == 1) return rewriter.mapped(operand);
    const Dim each = result[1] / groups;
    const Dim own_groups = own[1] == 1 ? Dim(1) : groups;
    return builder.reshape(
        builder.broadcast(rewriter.mapped(operand), {own[0], own_groups * each, result[2], own[3]}),
        {own[0], own_groups, each * result[2], own[3]});
  }

  std::optional<Value> multiply(Rewriter& rewriter, Value old) {
    Builder& builder = rewriter.builder();
    const Node& node = graph_[old];
    const std::optional<Repeated> right = find_repeated(graph_, node.inputs[1]);
    if (!right || graph_[node.inputs[0]].type.shape[1] != graph_[node.inputs[1]].type.shape[1])
      return std::nullopt;
    const Shape& sizes = graph_[right->source].type.shape;
    Value matrices =
        builder.reshape(rewriter.mapped(right->source), {sizes[0], sizes[1], sizes[3], sizes[4]});
    if (right->is_transposed) matrices = builder.transpose(matrices, {0, 1, 3, 2});
    const Value product = builder.add(
        node.op, {stacked(rewriter, node.inputs[0], node.type.shape, right->heads), matrices});
    if (!scores_.contains(node.inputs[0])) scores_[old] = product;
    return product;
  }

  /// What lies between the two products.
  std::optional<Value> follow(Rewriter& rewriter, Value old) {
    const Node& node = graph_[old];
    const auto* softmax = node.as<op::Softmax>();
    if (softmax != nullptr ? softmax->axis != kRank - 1 : !is_pointwise(node.op))
      return std::nullopt;
    const auto leader = std::ranges::find_if(node.inputs, [&](Value input) {
      return scores_.contains(input) && graph_[input].type.shape == node.type.shape;
    });
    if (leader == node.inputs.end()) return std::nullopt;
    const Dim groups = rewriter.builder().shape(scores_.at(*leader))[1];
    Values operands;
    for (const Value input : node.inputs)
      operands.push_back(stacked(rewriter, input, node.type.shape, groups));
    return scores_[old] = rewriter.builder().add(node.op, operands);
  }

  const Graph& graph_;
  /// Their stacked forms.
  std::map<Value, Value> scores_;
};

}  // namespace

Graph share_keys(const Graph& graph) { return Rewriter::run(graph, KeySharer(graph)); }

}  // namespace nncc
