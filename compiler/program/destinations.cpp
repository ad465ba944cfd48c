#include "compiler/program/destinations.h"

#include <algorithm>

namespace nncc {

void Destinations::offer(Value value, const std::optional<View>& view, const Place& place) {
  if (views_[value.id] || !view || regions_.place_of(value) != place) return;
  const Node& node = graph_[value];
  // Vector stores need adjacent elements; anything else is better done by a copy.
  const Layout& layout = view->layout;
  if (is_irregular(node.op) ? !layout.is_dense() : layout.inner_stride() != 1) return;
  Symbols symbols;
  layout.collect_symbols(symbols);
  view->byte_offset.collect_symbols(symbols);
  const bool is_stack = node.as<op::LoopResult>() != nullptr;
  if (is_stack && regions_.place_of(node.inputs[0]) != place) return;
  const Value first_write = is_stack ? graph_[node.inputs[0]].inputs[0] : value;
  if (regions_.last_definition(symbols) < first_write) views_[value.id] = view;
}

View Destinations::of(Value value) {
  std::optional<View>& view = views_[value.id];
  if (!view) view = program_.add_buffer(graph_[value].type);
  return *view;
}

std::vector<View> Destinations::slots_within(Value concat, const View& whole) const {
  const int64_t axis = graph_[concat].as<op::Concat>()->axis;
  Formulas starts(whole.layout.rank(), 0);
  std::vector<View> slots;
  for (const Value input : graph_[concat].inputs) {
    const Shape& sizes = graph_[input].type.shape;
    slots.push_back(whole.sliced(starts, Ints(sizes.size(), 1), sizes));
    starts[axis] = starts[axis] + sizes[axis];
  }
  return slots;
}

std::vector<View> Destinations::concat_slots(Value concat) {
  return slots_within(concat, of(concat));
}

View Destinations::stack_row(Value result) {
  View row = of(result);
  Layout& layout = row.layout;
  const Node& loop = graph_[graph_[graph_[result].inputs[0]].inputs[0]];
  row.byte_offset = row.byte_offset + Formula::of(loop.as<op::Loop>()->symbol) * layout.strides[0] *
                                          byte_size(layout.dtype);
  layout.sizes.erase(layout.sizes.begin());
  layout.strides.erase(layout.strides.begin());
  return row;
}

/// Where a concat's inputs are bound to lie side by side already, because a later concat has them
/// in the same order. So a DenseNet block shares one buffer.
std::optional<View> Destinations::adjacent_destinations(Value concat) const {
  const Node& node = graph_[concat];
  const std::optional<View>& first = offered(node.inputs[0]);
  if (!first) return std::nullopt;
  View whole = *first;
  whole.layout.sizes = node.type.shape;
  const bool are_adjacent =
      whole.layout.strides[node.as<op::Concat>()->axis] != 0 &&
      std::ranges::equal(node.inputs, slots_within(concat, whole),
                         [&](Value input, const View& slot) { return offered(input) == slot; });
  return are_adjacent ? std::optional(whole) : std::nullopt;
}

/// A reshape of a transposed product, which can write its rows where that needs them.
bool Destinations::joins_heads(const Node& node) const {
  if (node.as<op::Reshape>() == nullptr) return false;
  const Node& moved = graph_[node.inputs[0]];
  const auto* transpose = moved.as<op::Transpose>();
  if (transpose == nullptr || transpose->order.back() != moved.type.rank() - 1) return false;
  Value source = moved.inputs[0];
  if (graph_[source].as<op::Reshape>() != nullptr) source = graph_[source].inputs[0];
  const auto group = groups_.find(source);
  const std::optional<Value> anchor = group != groups_.end() ? group->second.anchor : std::nullopt;
  return anchor && graph_[*anchor].as<op::MatMul>() != nullptr;
}

void Destinations::pass_on(Value value) {
  const Node& node = graph_[value];
  const Place& place = regions_.place_of(value);
  if (joins_heads(node)) of(value);
  const std::optional<View> view = offered(value);
  if (node.as<op::Concat>() != nullptr) {
    offer(value, adjacent_destinations(value), place);
    const std::vector<View> slots = concat_slots(value);
    for (size_t i = 0; i < slots.size(); ++i) offer(node.inputs[i], slots[i], place);
  } else if (const auto* choose = node.as<op::Choose>()) {
    offer(node.inputs[0], of(value), inside(place, {.when = choose->when}));
    offer(node.inputs[1], of(value), inside(place, {.when = 1 - choose->when}));
  } else if (const auto* result = node.as<op::LoopResult>()) {
    const Node& end = graph_[node.inputs[0]];
    const op::EndLoop& attributes = *end.as<op::EndLoop>();
    if (result->index < attributes.carried) return;
    offer(end.inputs[attributes.operand_of(result->index)], stack_row(value),
          inside(regions_.place_of(node.inputs[0]), {end.inputs[0]}));
  } else if (view && node.as<op::Expect>() != nullptr) {
    // It is written before its sizes are checked, and only state has room for any that they can be.
    const Shape& sizes = graph_[node.inputs[0]].type.shape;
    if (program_.buffers[view->buffer].home == Buffer::Home::State &&
        std::ranges::equal(sizes, node.type.shape, std::less_equal(), &Dim::highest,
                           &Dim::highest) &&
        view->byte_offset == 0)
      offer(node.inputs[0],
            View{view->buffer, 0, Layout::strided(node.type.dtype, sizes, view->layout.strides)},
            place);
  } else if (view && node.as<op::Reshape>() != nullptr) {
    offer(node.inputs[0], view->reshaped(graph_[node.inputs[0]].type.shape), place);
  } else if (const auto* transpose = node.as<op::Transpose>(); view && transpose != nullptr) {
    offer(node.inputs[0], view->transposed(inverse_permutation(transpose->order)), place);
  }
}

void Destinations::pass_on_to_producers() {
  for (Value value{graph_.size() - 1}; value.id >= 0; --value.id) pass_on(value);
}

}  // namespace nncc
