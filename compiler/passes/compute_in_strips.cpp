#include <set>

#include "compiler/fusion/groups.h"
#include "compiler/passes/locality.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/split.h"

namespace nncc {
namespace {

/// Neighbouring strips both compute the rows that their windows share.
constexpr int64_t kLeastRowsPerSharedRow = 8;

/// Layers of which each alone reads the one before.
using Chain = std::vector<FusionGroup>;

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;
};

op::Window& window_of(Op& op) {
  auto* const pool = std::get_if<op::Pool>(&op);
  return pool != nullptr ? pool->window : std::get<op::Conv>(op).window;
}

/// The rows of its input that one row of a layer's result spans, and how far apart those start.
std::pair<int64_t, int64_t> span_and_stride(const Graph& graph, Node node) {
  const int64_t taps = node.as<op::Pool>() != nullptr ? node.as<op::Pool>()->kernel[0]
                                                      : graph[node.inputs[1]].type.shape[0].value();
  return {window_of(node.op).span(0, taps), window_of(node.op).strides[0]};
}

class ChainFinder {
 public:
  explicit ChainFinder(const Graph& graph) : graph_(graph) {
    for (const auto& [last, group] : groups_) {
      if (is_layer(group)) layers_.emplace(group.anchor.value(), group);
    }
  }

  /// By their last nodes.
  std::map<Value, Chain> find() && {
    std::map<Value, Chain> chains;
    for (const auto& [anchor, layer] : layers_) {
      if (!waits_for_memory(graph_[anchor]) || taken_.contains(anchor)) continue;
      Chain chain = {layer};
      const auto before = groups_.find(graph_[anchor].inputs[0]);
      if (before != groups_.end() && can_follow(before->second, anchor))
        chain.insert(chain.begin(), before->second);
      const std::optional<Value> after = uses_.only_consumer(layer.nodes.back());
      if (after && can_follow(layer, *after) && span_and_stride(graph_, graph_[*after]).first == 1)
        chain.push_back(layers_.at(*after));
      for (const FusionGroup& link : chain) taken_.insert(link.anchor.value());
      if (chain.size() > 1) chains[chain.back().nodes.back()] = chain;
    }
    return chains;
  }

 private:
  bool is_layer(const FusionGroup& group) const {
    if (!group.anchor) return false;
    const Node& node = graph_[*group.anchor];
    const bool slides = node.as<op::Conv>() != nullptr || node.as<op::Pool>() != nullptr;
    return slides && node.type.rank() == 4 && node.type.is_fixed() &&
           graph_[node.inputs[0]].type.is_fixed() &&
           graph_[node.inputs[0]].as<op::FromPixels>() == nullptr;
  }

  bool can_follow(const FusionGroup& layer, Value next) const {
    return is_layer(layer) && layers_.contains(next) && !taken_.contains(layer.anchor.value()) &&
           uses_.only_consumer(layer.nodes.back()) == next &&
           graph_[next].inputs[0] == layer.nodes.back();
  }

  const Graph& graph_;
  const Uses uses_{graph_};
  const std::map<Value, FusionGroup> groups_ = fuse(graph_, Regions(graph_));
  /// Both by anchor.
  std::map<Value, FusionGroup> layers_;
  std::set<Value> taken_;
};

/// Of the rows of the chain's result.
Split strips_of(const Graph& graph, const Chain& chain, const PassTarget& target) {
  const int64_t height = graph[chain.back().nodes.back()].type.shape[1].value();
  int64_t bytes = 0;
  for (const FusionGroup& layer : std::span(chain).first(chain.size() - 1))
    bytes += graph[layer.nodes.back()].type.bytes();
  if (bytes <= target.cached_bytes) return Split::into(height, 1);
  const auto [span, stride] = span_and_stride(graph, graph[chain[1].anchor.value()]);
  const int64_t least = std::max<int64_t>(kLeastRowsPerSharedRow * (span - stride) / stride, 1);
  return Split::into(
      height, std::min({ceil_div(bytes, target.cached_bytes / 2), kMostPieces, height / least}));
}

class StripBuilder {
 public:
  StripBuilder(Rewriter& rewriter, const Graph& graph)
      : rewriter_(rewriter), builder_(rewriter.builder()), graph_(graph) {}

  /// Empty if the strip would see nothing but padding.
  std::optional<Value> build(std::span<const FusionGroup> chain, const Interval& rows) {
    const FusionGroup& layer = chain.back();
    const Node& anchor = graph_[layer.anchor.value()];
    Op op = anchor.op;
    const Interval source = narrow_window(anchor, op, rows);
    if (source.begin >= source.end) return std::nullopt;
    const std::optional<Value> input = chain.size() > 1
                                           ? build(chain.first(chain.size() - 1), source)
                                           : part_of(anchor.inputs[0], source);
    if (!input) return std::nullopt;

    std::map<Value, Value> built;
    for (const Value old : layer.nodes) {
      rewriter_.attribute_to({old});
      Values operands = rewriter_.mapped_inputs(old);
      if (old == layer.anchor) operands[0] = *input;
      for (size_t i = 0; i < operands.size() && old != layer.anchor; ++i) {
        const Value operand = graph_[old].inputs[i];
        operands[i] = built.contains(operand) ? built.at(operand) : part_of(operand, rows);
      }
      built[old] = builder_.add(old == layer.anchor ? op : graph_[old].op, operands);
    }
    return built.at(layer.nodes.back());
  }

 private:
  /// Leaves `op` the padding that `rows` of its result need, and returns their rows of the input.
  Interval narrow_window(const Node& anchor, Op& op, const Interval& rows) const {
    const auto [span, stride] = span_and_stride(graph_, anchor);
    const int64_t height = graph_[anchor.inputs[0]].type.shape[1].value();
    op::Window& window = window_of(op);
    const int64_t begin = rows.begin * stride - window.pads_before[0];
    const int64_t end = (rows.end - 1) * stride + span - window.pads_before[0];
    const int64_t after = std::max<int64_t>(end - height, 0);
    if (auto* const pool = std::get_if<op::Pool>(&op))
      pool->overhang[0] = std::max<int64_t>(pool->overhang[0] - window.pads_after[0] + after, 0);
    window.pads_before[0] = std::max<int64_t>(-begin, 0);
    window.pads_after[0] = after;
    return {std::max<int64_t>(begin, 0), end - after};
  }

  /// An axis of size 1 may be broadcast, and stays.
  Value part_of(Value old, const Interval& rows) const {
    const Value value = rewriter_.mapped(old);
    return builder_.shape(value)[1] == 1
               ? value
               : builder_.slice(value, 1, rows.begin, rows.end - rows.begin);
  }

  Rewriter& rewriter_;
  Builder& builder_;
  const Graph& graph_;
};

std::optional<Value> build_in_strips(Rewriter& rewriter, const Graph& graph, const Chain& chain,
                                     const PassTarget& target) {
  const Split rows = strips_of(graph, chain, target);
  if (rows.tiles() == 1) return std::nullopt;
  Values strips;
  for (int64_t tile = 0; tile < rows.tiles().value(); ++tile) {
    const std::optional<Value> strip =
        StripBuilder(rewriter, graph)
            .build(chain, {rows.start(tile), rows.start(tile) + rows.size(tile)});
    if (!strip) return std::nullopt;
    strips.push_back(*strip);
  }
  return rewriter.builder().concat(strips, 1);
}

}  // namespace

Graph compute_in_strips(const Graph& graph, const PassSettings& settings) {
  const std::map<Value, Chain> chains = ChainFinder(graph).find();
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto chain = chains.find(old);
    return chain != chains.end() ? build_in_strips(rewriter, graph, chain->second, settings.target)
                                 : std::nullopt;
  });
}

}  // namespace nncc
