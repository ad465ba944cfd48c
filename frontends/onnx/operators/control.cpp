#include "frontends/compose/branches.h"
#include "frontends/compose/loop.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

Values conditional(OnnxNode& node) {
  node.ignore("then_branch");
  node.ignore("else_branch");
  return compose::branch(
      node.builder(), node.builder().condition(node.input(0)),
      [&] { return node.import_graph("then_branch"); },
      [&] { return node.import_graph("else_branch"); });
}

Values inputs_from(OnnxNode& node, size_t first) {
  Values values;
  for (size_t index = first; index < node.input_count(); ++index)
    values.push_back(node.input(index));
  return values;
}

/// The condition is the first value that it carries.
Values loop(OnnxNode& node) {
  // Exporters write the largest integer for a loop that only its condition ends.
  constexpr int64_t kLargestCount = 1 << 20;
  Builder& builder = node.builder();
  std::optional<Value> count = node.optional_input(0);
  const std::optional<Value> condition = node.optional_input(1);
  require(count || condition, "it would never end");
  const Value always = builder.constant(Tensor::scalar(DType::Bool, 1));
  const auto number = [&](const Formula& iteration) {
    return builder.integers(DType::Int64, {}, {iteration});
  };

  compose::Loop loop{.initial = inputs_from(node, 2)};
  loop.initial.insert(loop.initial.begin(), builder.reshape(condition.value_or(always), {}));
  if (count) count = builder.reshape(*count, {});
  if (const auto known = count ? builder.known_integers(*count) : std::nullopt;
      known && known->front().highest() <= kLargestCount) {
    loop.count = max(known->front(), 0);
    count.reset();
  }
  loop.continues = [&](const Formula& iteration, const Values& carried) {
    if (!count) return carried[0];
    return builder.apply(ScalarOp::And,
                         {builder.apply(ScalarOp::Less, {number(iteration), *count}), carried[0]});
  };
  loop.body = [&](const Formula& iteration, Values arguments) {
    arguments.insert(arguments.begin(), number(iteration));
    Values results = node.import_graph("body", arguments);
    require(!results.empty(), "its body has no outputs");
    results[0] = condition ? builder.reshape(results[0], {}) : always;
    return results;
  };
  loop.settle = std::bind_front(typed_like, std::ref(builder));
  const Values results = compose::loop(builder, loop);
  return {results.begin() + 1, results.end()};
}

/// `operands` are the initial states, and then the sequences.
Values scan_one(OnnxNode& node, const Values& operands) {
  Builder& builder = node.builder();
  const auto sequences = node.required<int64_t>("num_scan_inputs");
  require(sequences >= 1 && sequences <= std::ssize(operands), "num_scan_inputs is {}", sequences);
  const int64_t states = std::ssize(operands) - sequences;
  const auto entry = [&](std::string_view name, int64_t index) {
    const Ints list = node.attribute<Ints>(name).value_or(Ints());
    require(list.empty() || index < std::ssize(list), "{} is too short", name);
    return list.empty() ? 0 : list[index];
  };

  Values steps(operands.begin() + states, operands.end());
  for (int64_t i = 0; i < sequences; ++i) {
    const int64_t axis = normalize_axis(entry("scan_input_axes", i), builder.rank(steps[i]));
    steps[i] = compose::move_axis(builder, steps[i], axis, 0);
    Shape shape = builder.shape(steps[i]);
    shape[0] = builder.shape(steps[0])[0];
    steps[i] = builder.expect(steps[i], shape);
  }
  const Dim length = builder.shape(steps[0])[0];
  const auto body = [&](const Formula& iteration, Values arguments) {
    for (int64_t i = 0; i < sequences; ++i) {
      const bool is_reversed =
          entry(node.opset() < 9 ? "directions" : "scan_input_directions", i) != 0;
      arguments.push_back(
          compose::row_of(builder, steps[i], 0, is_reversed ? length - 1 - iteration : iteration));
    }
    return node.import_graph("body", arguments);
  };
  Values results =
      compose::loop(builder, {length, {operands.begin(), operands.begin() + states}, body});

  for (int64_t i = 0; states + i < std::ssize(results); ++i) {
    Value& stack = results[states + i];
    if (entry("scan_output_directions", i) != 0) stack = compose::reverse(builder, stack, 0);
    stack = compose::move_axis(builder, stack, 0,
                               normalize_axis(entry("scan_output_axes", i), builder.rank(stack)));
  }
  return results;
}

Values scan(OnnxNode& node) {
  if (node.opset() >= 9) return scan_one(node, node.all_inputs());
  // In opset 8 all its tensors start with a batch.
  Builder& builder = node.builder();
  require(!node.optional_input(0), "sequence_lens is not supported");
  const Dim batch = builder.shape(node.input(1))[normalize_axis(0, builder.rank(node.input(1)))];
  return compose::loop(builder, {batch, {}, [&](const Formula& index, const Values&) {
                                   Values operands = inputs_from(node, 1);
                                   for (Value& x : operands)
                                     x = compose::row_of(builder, x,
                                                         normalize_axis(0, builder.rank(x)), index);
                                   return scan_one(node, operands);
                                 }});
}

constexpr Operator kControlOperators[] = {
    {"If", conditional, kOwnTypes}, {"Loop", loop, kOwnTypes}, {"Scan", scan, kOwnTypes}};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace nncc::onnx_import
