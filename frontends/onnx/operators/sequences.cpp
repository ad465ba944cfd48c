// Sequences and optional values. Meaning says how they are held.

#include "frontends/compose/loop.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/onnx/operators.h"
#include "support/budget.h"

namespace nncc::onnx_import {
namespace {

/// Longer sequences are one tensor where they can be.
constexpr int64_t kMostItems = 1024;

Values as_sequence(OnnxNode& node, Values items) {
  Budget::spend_on_list(std::ssize(items));
  node.result_meaning().items = std::move(items);
  return {stack_items(node.builder(), {})};
}

std::optional<Values> items_of(OnnxNode& node, size_t index = 0) {
  node.input(index);
  return node.meaning_of(index).items;
}

Value stack_of(OnnxNode& node, size_t index = 0) {
  const std::optional<Values> items = items_of(node, index);
  const Value stack = items ? stack_items(node.builder(), *items) : node.input(index);
  require(node.builder().rank(stack) > 0, "its input {} is no sequence", index);
  return stack;
}

Dim length_of(OnnxNode& node) {
  const std::optional<Values> items = items_of(node);
  return items ? Dim(std::ssize(*items)) : node.builder().shape(stack_of(node))[0];
}

/// From the start. Without that input it is `last`, which is the highest that it may be.
Formula position(OnnxNode& node, size_t index, const Formula& last) {
  Builder& builder = node.builder();
  const Dim length = length_of(node);
  Formula place = last;
  if (const std::optional<Value> given = node.optional_input(index)) {
    place = compose::clamped_integers(builder, builder.reshape(*given, {}), -length.highest() - 1,
                                      length.highest() + 1)[0];
    place = place + less(place, 0) * length;
  }
  builder.check(min(less(-1, place), less(place, last + 1)),
                "a position is outside its sequence" + builder.in_source());
  return max(min(place, last), 0);
}

Values empty(OnnxNode& node) {
  node.ignore("dtype");
  return as_sequence(node, {});
}

Values construct(OnnxNode& node) { return as_sequence(node, node.all_inputs()); }

Values length(OnnxNode& node) {
  return {node.builder().integers(DType::Int64, {}, {length_of(node)})};
}

Values at(OnnxNode& node) {
  node.input(1);
  const Formula place = position(node, 1, length_of(node) - 1);
  const std::optional<Values> items = items_of(node);
  if (items && place.is_constant() && place.value() < std::ssize(*items))
    return {items->at(place.value())};
  return {compose::row_of(node.builder(), stack_of(node), 0, place)};
}

/// Inserts the one that is `added`, or else removes one.
Values splice(OnnxNode& node, const Formula& place, const Values& added) {
  Builder& builder = node.builder();
  const Formula end = added.empty() ? place + 1 : place;
  if (std::optional<Values> items = items_of(node);
      items && end.is_constant() && end.value() <= std::ssize(*items)) {
    items->insert(items->erase(items->begin() + place.value(), items->begin() + end.value()),
                  added.begin(), added.end());
    return as_sequence(node, *items);
  }
  Value stack = stack_of(node);
  Values middle;
  if (!added.empty()) {
    stack = typed_like(builder, stack, builder.type(stack_items(builder, added)));
    Shape row = builder.shape(stack);
    row[0] = 1;
    middle = {builder.expect(stack_items(builder, added), row)};
  }
  middle.insert(middle.begin(), builder.slice(stack, 0, 0, place));
  middle.push_back(builder.slice(stack, 0, end, max(length_of(node) - end, 0)));
  Shape shape = builder.shape(stack);
  shape[0] = max(shape[0] + (added.empty() ? -1 : 1), 0);
  return {builder.expect(builder.concat(middle, 0), shape)};
}

Values insert(OnnxNode& node) {
  if (node.optional_input(2) || items_of(node))
    return splice(node, position(node, 2, length_of(node)), {node.input(1)});
  Builder& builder = node.builder();
  const Value row = stack_items(builder, {node.input(1)});
  const Value stack = typed_like(builder, stack_of(node), builder.type(row));
  Shape shape = builder.shape(stack);
  shape[0] = 1;
  return {builder.concat({stack, builder.expect(row, shape)}, 0)};
}

Values erase(OnnxNode& node) { return splice(node, position(node, 1, length_of(node) - 1), {}); }

Values concatenate(OnnxNode& node) {
  Builder& builder = node.builder();
  const bool adds_axis = node.flag("new_axis");
  const auto axis = node.required<int64_t>("axis");
  if (std::optional<Values> items = items_of(node); items && !adds_axis) {
    require(!items->empty(), "its sequence is empty");
    return {builder.concat(*items, normalize_axis(axis, builder.rank(items->front())))};
  }
  const Value stack = stack_of(node);
  const int64_t place = normalize_axis(axis, builder.rank(stack) - (adds_axis ? 0 : 1));
  const Value moved = compose::move_axis(builder, stack, 0, place);
  if (adds_axis) return {moved};
  Shape shape = builder.shape(moved);
  shape[place + 1] = shape[place] * shape[place + 1];
  shape.erase(shape.begin() + place);
  return {builder.reshape(moved, shape)};
}

Values split_to_sequence(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t axis = node.axis(x, 0);
  const Dim size = builder.shape(x)[axis];
  const bool keeps_axis = node.flag("keepdims", true) || node.optional_input(1);
  const std::optional<Value> given = node.optional_input(1);
  if (given && builder.rank(*given) > 0) {
    const Formulas lengths = builder.known_integers(*given)
                                 ? node.sizes_input(1)
                                 : compose::clamped_integers(builder, *given, 0, size.highest());
    return as_sequence(node, compose::split(builder, x, axis, lengths));
  }
  const Formula each = given ? node.size_input(1) : Dim(1);
  require(each.lowest() > 0, "it cannot split into parts of {}", each.lowest());
  const Dim count = ceil_div(size, each);
  if (keeps_axis && count.is_constant() && count.value() <= kMostItems) {
    Formulas lengths(count.value(), each);
    if (!lengths.empty()) lengths.back() = size - (count - 1) * each;
    return as_sequence(node, compose::split(builder, x, axis, lengths));
  }
  Shape shape = builder.shape(x);
  shape[axis] = count * each;
  const Value whole = builder.expect(x, shape);
  shape[axis] = count;
  if (keeps_axis) shape.insert(shape.begin() + axis + 1, each);
  return {compose::move_axis(builder, builder.reshape(whole, shape), axis, 0)};
}

Values optional(OnnxNode& node) {
  node.ignore("type");
  const std::optional<Value> value = node.optional_input(0);
  node.result_meaning() = value ? node.meaning_of(0) : Meaning{.is_absent = true};
  return {value.value_or(stack_items(node.builder(), {}))};
}

bool has_value(OnnxNode& node) { return node.optional_input(0) && !node.meaning_of(0).is_absent; }

Values has_element(OnnxNode& node) {
  return {node.builder().constant(Tensor::scalar(DType::Bool, has_value(node) ? 1 : 0))};
}

Values get_element(OnnxNode& node) {
  require(has_value(node), "its input has no value");
  node.result_meaning() = node.meaning_of(0);
  return {node.input(0)};
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", concatenate, kOwnTypes},
    {"Optional", optional, kOwnTypes},
    {"OptionalGetElement", get_element, kOwnTypes},
    {"OptionalHasElement", has_element, kOwnTypes},
    {"SequenceAt", at, kOwnTypes},
    {"SequenceConstruct", construct, kOwnTypes},
    {"SequenceEmpty", empty, kOwnTypes},
    {"SequenceErase", erase, kOwnTypes},
    {"SequenceInsert", insert, kOwnTypes},
    {"SequenceLength", length, kOwnTypes},
    {"SplitToSequence", split_to_sequence, kOwnTypes},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace nncc::onnx_import
