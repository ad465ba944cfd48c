#include "driver/verification/roundings.h"

#include <cmath>

#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

using enum ScalarOp;

/// Whether every build has the same bits for it.
bool is_exact(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (!is_float(node.type.dtype) || node.inputs.empty()) return true;
  const bool only_moves = node.as<op::Cast>() != nullptr || node.as<op::Reshape>() != nullptr ||
                          node.as<op::Transpose>() != nullptr || node.as<op::Slice>() != nullptr;
  return only_moves && is_exact(graph, node.inputs[0]);
}

bool can_tip(const Graph& graph, const Node& node) {
  return node.as<op::Quantize>() != nullptr &&
         !(is_exact(graph, node.inputs[0]) && is_exact(graph, node.inputs[1]));
}

bool rounds_its_input(const Node& node) {
  const auto* product = node.as<op::BlockMatMul>();
  return product != nullptr && product->rounds_input;
}

Value nudged_rounding(Builder& builder, const Node& node, Values operands, double share) {
  const DType dtype = node.type.dtype;
  const Value steps = builder.scalar(
      operands[1], share * static_cast<double>(highest_integer(dtype) - lowest_integer(dtype)));
  const Value nudge =
      builder.apply(node.as<op::Quantize>()->multiplies ? Divide : Multiply, {steps, operands[1]});
  operands[0] = builder.apply(Add, {operands[0], nudge});
  return builder.pointwise(node.op, operands);
}

std::set<Value> pointwise_group(const Graph& graph, Value last, const std::set<Value>& stored) {
  std::set<Value> group;
  for (Values waiting = {last}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    const Node& node = graph[value];
    if (is_pointwise(node.op) && (value == last || !stored.contains(value)) &&
        group.insert(value).second)
      waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
  }
  return group;
}

/// The last value of `group`, with one of its roundings nudged.
Tensor evaluate_nudged(const Graph& graph, const std::set<Value>& group, Value rounding,
                       double share, GraphEvaluator& evaluator) {
  Builder builder;
  std::vector<Tensor> inputs;
  std::map<Value, Value> copies;
  for (const Value value : group) {
    const Node& node = graph[value];
    Values operands;
    for (const Value operand : node.inputs) {
      if (!copies.contains(operand)) {
        inputs.push_back(evaluator.value(operand));
        copies[operand] = builder.input(std::to_string(operand.id), inputs.back().type());
      }
      operands.push_back(copies[operand]);
    }
    copies[value] = value == rounding ? nudged_rounding(builder, node, operands, share)
                                      : builder.add(node.op, operands);
  }
  builder.output("result", copies[*group.rbegin()]);
  return evaluate_outputs(std::move(builder).finish(), inputs)[0];
}

}  // namespace

bool has_roundings_that_can_tip(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return can_tip(graph, node) || rounds_its_input(node);
  });
}

Graph with_nudged_roundings(const Graph& graph, double share) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    // Its roundings are its own, so it shows what they can do by leaving them out.
    if (rounds_its_input(graph[old])) {
      return rewriter.builder().add(op::BlockMatMul{graph[old].as<op::BlockMatMul>()->bits},
                                    rewriter.mapped_inputs(old));
    }
    if (!can_tip(graph, graph[old])) return std::nullopt;
    return nudged_rounding(rewriter.builder(), graph[old], rewriter.mapped_inputs(old), share);
  });
}

Tensor without_tipped_roundings(const Tensor& got, Value value, const Graph& graph,
                                const std::set<Value>& stored, GraphEvaluator& evaluator) {
  if (got.type() != evaluator.value(value).type()) return got;
  const std::vector<double> expected = evaluator.value(value).reals();
  const std::set<Value> group = pointwise_group(graph, value, stored);
  std::vector<double> slack(expected.size());
  for (const Value rounding : group) {
    if (!can_tip(graph, graph[rounding])) continue;
    for (const double share : {kLargestNudge, -kLargestNudge}) {
      const std::vector<double> nudged =
          evaluate_nudged(graph, group, rounding, share, evaluator).reals();
      for (size_t i = 0; i < slack.size(); ++i) slack[i] += std::abs(nudged[i] - expected[i]);
    }
  }
  // For the error of the floats after the rounding.
  constexpr double kMargin = 1.01;
  const std::vector<double> values = got.reals();
  const int64_t width = byte_size(got.dtype());
  std::string bytes(got.bytes());
  for (int64_t i = 0; i < got.count(); ++i) {
    if (std::abs(values[i] - expected[i]) < kMargin * slack[i])
      bytes.replace(i * width, width, evaluator.value(value).bytes().substr(i * width, width));
  }
  return {got.dtype(), got.sizes(), std::move(bytes)};
}

}  // namespace nncc
