#include "frontends/tensorflow/formats/frames.h"

#include <deque>
#include <set>

#include "support/budget.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

bool is(const SourceNode& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && node.op.substr(3) == op);
}

class FrameRaiser {
 public:
  explicit FrameRaiser(Network& network) : network_(network) {
    for (int64_t node = 0; node < std::ssize(network.nodes); ++node) {
      if (const std::optional<int64_t> frame = frame_switched_by(node))
        switches_[*frame].push_back(node);
      if (is(at(node), "Exit") && !at(node).inputs.empty())
        exits_.emplace(input_of(node, 0).node, node);
    }
  }

  void run() {
    for (const auto& [frame, switches] : switches_) raise(frame, 0);
  }

 private:
  const SourceNode& at(int64_t node) const { return network_.nodes[node]; }

  Edge input_of(int64_t node, size_t index) const {
    require(index < at(node).inputs.size(), "node {} of a loop lacks an input",
            in_quotes(at(node).name));
    return at(node).inputs[index].value();
  }

  /// A frame goes by its LoopCond node.
  std::optional<int64_t> frame_switched_by(int64_t node) const {
    if (!is_switch(at(node)) || at(node).inputs.size() != 2) return std::nullopt;
    const int64_t condition = input_of(node, 1).node;
    const bool is_loop = at(condition).op == "LoopCond" && is_merge(at(input_of(node, 0).node));
    return is_loop ? std::optional(condition) : std::nullopt;
  }

  /// What the Enter or the NextIteration node before a Merge is given.
  Edge source_through(int64_t merge, std::string_view op) const {
    for (const std::optional<Edge>& input : at(merge).inputs) {
      if (is(network_[input.value()], op)) return input_of(input.value().node, 0);
    }
    fail("node {} of a loop has no {}", in_quotes(at(merge).name), op);
  }

  /// The nodes of one frame, as they are copied into a network of their own.
  struct Copy {
    Network network;
    std::map<int64_t, int64_t> numbers;
    std::deque<int64_t> pending;

    int64_t number_of(int64_t node) {
      const auto [entry, is_new] = numbers.try_emplace(node, std::ssize(numbers));
      if (is_new) pending.push_back(node);
      return entry->second;
    }
    Edge edge_of(Edge edge) { return {number_of(edge.node), edge.output}; }
  };

  void raise(int64_t frame, int depth) {
    if (!raised_.insert(frame).second) return;
    check_nesting(depth);
    SourceNode loop{.name = at(frame).name.substr(0, at(frame).name.rfind("/LoopCond")),
                    .op = "While"};
    Copy copy;
    Function condition{.results = {copy.edge_of(input_of(frame, 0))}};
    Function body;
    std::set<int64_t> boundary;
    for (const int64_t node : switches_.at(frame)) {
      const int64_t merge = input_of(node, 0).node;
      boundary.insert({node, merge});
      for (const Edge edge : {Edge{merge, 0}, Edge{node, 1}})
        body.parameters[copy.edge_of(edge)] = loop.inputs.size();
      loop.inputs.emplace_back(source_through(merge, "Enter"));
      body.results.push_back(copy.edge_of(source_through(merge, "NextIteration")));
    }

    for (; !copy.pending.empty(); copy.pending.pop_front()) {
      const int64_t node = copy.pending.front();
      if (is(at(node), "Exit") && !at(node).inputs.empty()) {
        if (const auto inner = frame_switched_by(input_of(node, 0).node)) raise(*inner, depth + 1);
      }
      Budget::spend_on_nodes(1, std::ssize(at(node).name));
      const bool is_captured = is(at(node), "Enter");
      if (is_captured) {
        body.parameters[copy.edge_of({node})] = loop.inputs.size();
        loop.inputs.emplace_back(input_of(node, 0));
      }
      SourceNode& own = copy.network.nodes.emplace_back(
          is_captured || boundary.contains(node) ? SourceNode{at(node).name, "Placeholder"}
                                                 : at(node));
      for (std::optional<Edge>& input : own.inputs) input = copy.edge_of(input.value());
      for (int64_t& before : own.after) before = copy.number_of(before);
    }
    condition.network = body.network = std::make_shared<const Network>(std::move(copy.network));
    condition.parameters = body.parameters;
    loop.functions = {condition, body};

    Edge result{std::ssize(network_.nodes)};
    network_.nodes.push_back(std::move(loop));
    for (const int64_t node : switches_.at(frame)) {
      for (auto [exit, end] = exits_.equal_range(node); exit != end; ++exit)
        network_.nodes[exit->second].inputs = {result};
      ++result.output;
    }
  }

  Network& network_;
  std::map<int64_t, Ints> switches_;
  /// By the Switch that they read.
  std::multimap<int64_t, int64_t> exits_;
  std::set<int64_t> raised_;
};

}  // namespace

void raise_frames(Network& network) { FrameRaiser(network).run(); }

}  // namespace nncc::tensorflow
