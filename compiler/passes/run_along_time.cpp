#include <algorithm>

#include "compiler/ir/regions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/split.h"

namespace nncc {
namespace {

/// Tensors are [batch, time, channels].
constexpr int64_t kTime = 1;
/// A tensor that can be larger than this is worth a loop.
constexpr int64_t kHugeBytes = int64_t{8} << 20;
/// What the largest tensor of a piece should have, to stay near the core.
constexpr int64_t kPieceBytes = int64_t{1} << 20;
/// A piece is at least this many times as long as what it computes again on one side.
constexpr int64_t kLeastMargins = 48;

/// How a node's result follows from its inputs along time.
struct Locality {
  /// Results for each input.
  int64_t rate = 1;
  /// How many results next to either end change if the inputs go on beyond it.
  int64_t reach = 0;
};

bool runs_along(const TensorType& type) { return type.rank() == 3 && type.shape[kTime] != 1; }

/// Empty unless a piece of its inputs gives a piece of its result.
std::optional<Locality> locality_of(const Graph& graph, const Node& node) {
  if (!runs_along(node.type)) return std::nullopt;
  if (is_pointwise(node.op)) return Locality();
  const auto* conv = node.as<op::Conv>();
  const auto* transposed = node.as<op::TransposedConv>();
  if ((conv == nullptr && transposed == nullptr) || graph.constant(node.inputs[1]) == nullptr)
    return std::nullopt;
  const op::Window& window = conv != nullptr ? conv->window : transposed->window;
  const int64_t rate = window.strides[0];
  if ((conv != nullptr && rate != 1) ||
      node.type.shape[kTime] != graph[node.inputs[0]].type.shape[kTime] * rate)
    return std::nullopt;
  const int64_t span = window.span(0, graph[node.inputs[1]].type.sizes()[0]);
  const int64_t before = window.pads_before[0];
  const int64_t after = window.pads_after[0];
  if (before < 0 || after < 0) return std::nullopt;
  return Locality{rate, conv != nullptr ? std::max(before, after) : span - 1};
}

/// The inputs of a local node that have the axis of time.
Values timed_inputs(const Graph& graph, const Node& node) {
  Values inputs = is_pointwise(node.op) ? node.inputs : Values{node.inputs[0]};
  std::erase_if(inputs, [&](Value input) { return !runs_along(graph[input].type); });
  return inputs;
}

/// Nodes that make `last` of `first`, and of nothing else that runs along time.
struct TimeChain {
  Value first;
  Value last;
  /// Its positions for each of `first`. In the order of the graph.
  std::map<Value, int64_t> rates;
  /// In positions of `first`: how much more a piece needs on each side.
  int64_t margin = 0;
  /// Of the widest tensor, for each position of `first`.
  int64_t bytes = 0;
};

class ChainFinder {
 public:
  explicit ChainFinder(const Graph& graph) : graph_(graph) {}

  /// By their last nodes.
  std::map<Value, TimeChain> find() const {
    std::map<Value, TimeChain> chains;
    for (Value last{graph_.size() - 1}; last.id >= 0; --last.id) {
      if (is_huge(last) || !is_local(last) || !is_huge(graph_[last].inputs[0])) continue;
      if (std::optional<TimeChain> chain = chain_to(last)) {
        last = (chains[last] = *std::move(chain)).first;
        ++last.id;
      }
    }
    return chains;
  }

 private:
  bool is_huge(Value value) const { return graph_[value].type.bytes() > kHugeBytes; }
  bool is_local(Value value) const {
    return locality_of(graph_, graph_[value]) && regions_.place_of(value).empty();
  }

  /// It goes back for as long as tensors are huge, and on until they come from a single one.
  std::optional<TimeChain> chain_to(Value last) const {
    std::set<Value> members;
    std::set<Value> open = {last};
    do {
      const Value value = *open.rbegin();
      const auto is_member = [&](Value reader) { return members.contains(reader); };
      const bool is_private =
          !uses_.is_root(value) && std::ranges::all_of(uses_.consumers(value), is_member);
      if (!is_local(value) || (value != last && !is_private)) return std::nullopt;
      open.erase(value);
      members.insert(value);
      for (const Value input : timed_inputs(graph_, graph_[value])) open.insert(input);
    } while (open.size() > 1 || (!open.empty() && is_huge(*open.begin())));
    if (open.empty()) return std::nullopt;

    TimeChain chain{*open.begin(), last, {{*open.begin(), 1}}};
    std::map<Value, int64_t> spoilt;
    for (const Value value : members) {
      const Node& node = graph_[value];
      const auto [rate, reach] = locality_of(graph_, node).value();
      for (const Value input : timed_inputs(graph_, node)) {
        chain.rates[value] = chain.rates.at(input) * rate;
        spoilt[value] = std::max(spoilt[value], spoilt[input] * rate + reach);
      }
      const Shape& shape = node.type.shape;
      chain.bytes = std::max(chain.bytes, chain.rates[value] * (shape[0] * shape[2]).highest() *
                                              byte_size(node.type.dtype));
    }
    chain.margin = ceil_div(spoilt[last], chain.rates[last]);
    return chain;
  }

  const Graph& graph_;
  const Uses uses_{graph_};
  const Regions regions_{graph_};
};

/// Every iteration takes a window of the same length, which holds its piece and the margins. Where
/// a window touches an end of the input, the layers' own padding is right.
std::optional<Value> run_in_pieces(Rewriter& rewriter, const Graph& graph, const TimeChain& chain) {
  Builder& builder = rewriter.builder();
  const Dim& length = graph[chain.first].type.shape[kTime];
  const Split pieces =
      Split::of(length, std::max(kPieceBytes / chain.bytes, kLeastMargins * chain.margin));
  if (pieces.tiles().highest() < 3 || length.lowest() < 1) return std::nullopt;
  const Dim piece = min(ceil_div(length, pieces.tiles()), pieces.factor());
  const Dim window = min(piece + 2 * chain.margin, length);
  const Symbol symbol{fmt::format("_piece{}", chain.last.id), 0, pieces.tiles().highest() - 1};
  const Value loop = builder.add(op::Loop{symbol, pieces.tiles()}, {});
  const Formula own_start = Formula::of(symbol) * piece;
  const Formula start = max(min(own_start - chain.margin, length - window), 0);

  std::map<Value, Value> parts;
  for (const auto& [value, rate] : chain.rates) {
    if (value == chain.first) {
      parts[value] = builder.slice(rewriter.mapped(value), kTime, start, window);
      continue;
    }
    Values operands;
    for (const Value input : graph[value].inputs)
      operands.push_back(parts.contains(input) ? parts.at(input) : rewriter.mapped(input));
    rewriter.attribute_to({value});
    parts[value] = builder.add(graph[value].op, operands);
  }
  // The last piece may reach beyond the end.
  const int64_t rate = chain.rates.at(chain.last);
  const Value padded =
      builder.pad(parts.at(chain.last), {0, 0, 0}, {0, pieces.tiles().highest() * rate, 0});
  const Value row = builder.slice(padded, kTime, (own_start - start) * rate, piece * rate);
  TensorType type = builder.type(row);
  type.shape.insert(type.shape.begin(), pieces.tiles());
  const Value stack =
      builder.add(op::LoopResult{0, type}, {builder.add(op::EndLoop{}, {loop, row})});
  const Shape& shape = graph[chain.last].type.shape;
  const Value whole = builder.reshape(builder.transpose(stack, {1, 0, 2, 3}),
                                      {shape[0], pieces.tiles() * piece * rate, shape[2]});
  return builder.slice(whole, kTime, 0, shape[kTime]);
}

}  // namespace

Graph run_along_time(const Graph& graph, const PassSettings& settings) {
  // Calibration cannot look into a loop.
  if (settings.find_recipe || settings.find_wide_nodes) return graph;
  const std::map<Value, TimeChain> chains = ChainFinder(graph).find();
  if (chains.empty()) return graph;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) {
    return chains.contains(old) ? run_in_pieces(rewriter, graph, chains.at(old)) : std::nullopt;
  });
}

}  // namespace nncc
