#include "compiler/program/state_updates.h"

#include <algorithm>

namespace nncc {
namespace {

/// Whether `next` is `state` with more appended on one axis, as a key-value cache is.
bool extends(const Graph& graph, Value next, Value state) {
  Ints order = iota(0, graph[next].type.rank());
  const auto look_through_transpose = [&] {
    if (const auto* transpose = graph[next].as<op::Transpose>()) {
      order = permuted(transpose->order, order);
      next = graph[next].inputs[0];
    }
  };
  look_through_transpose();
  if (graph[next].as<op::Concat>() == nullptr) return false;
  next = graph[next].inputs[0];
  look_through_transpose();
  return next == state && std::ranges::is_sorted(order);
}

}  // namespace

bool can_update_in_place(const Graph& graph, const Uses& uses, const Regions& regions, Value next,
                         Value state) {
  const auto* choose = graph[next].as<op::Choose>();
  if (choose == nullptr) return extends(graph, next, state);
  const auto is_safe = [&](size_t side) {
    Value given = graph[next].inputs[side];
    if (graph[given].as<op::Expect>() != nullptr) given = graph[given].inputs[0];
    if (given == state || extends(graph, given, state)) return true;
    const Scope other{.when = side == 0 ? 1 - choose->when : choose->when};
    return !uses.is_root(state) && std::ranges::all_of(uses.consumers(state), [&](Value reader) {
      return reader == next || std::ranges::count(regions.place_of(reader), other) > 0;
    });
  };
  return is_safe(0) && is_safe(1);
}

}  // namespace nncc
