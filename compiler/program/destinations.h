#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/fusion/groups.h"
#include "compiler/ir/regions.h"
#include "compiler/program/program.h"

namespace nncc {

/// Where values would best be written, because they end up there anyway: in an output, a concat, a
/// loop's stack, or the result of a choice.
class Destinations {
 public:
  Destinations(const Graph& graph, const Regions& regions,
               const std::map<Value, FusionGroup>& groups, Program& program)
      : graph_(graph),
        regions_(regions),
        groups_(groups),
        program_(program),
        views_(graph.size()) {}

  /// `place` is where the value is needed there.
  void offer(Value value, const std::optional<View>& view, const Place& place);
  /// Once the outputs have been offered theirs.
  void pass_on_to_producers();

  const std::optional<View>& offered(Value value) const { return views_[value.id]; }
  /// A new buffer, if none was offered.
  View of(Value value);
  /// Where each input of a concat belongs.
  std::vector<View> concat_slots(Value concat);
  /// The current iteration's row of a LoopResult that is a stack.
  View stack_row(Value result);

 private:
  std::vector<View> slots_within(Value concat, const View& whole) const;
  std::optional<View> adjacent_destinations(Value concat) const;
  bool joins_heads(const Node& node) const;
  void pass_on(Value value);

  const Graph& graph_;
  const Regions& regions_;
  const std::map<Value, FusionGroup>& groups_;
  Program& program_;
  std::vector<std::optional<View>> views_;
};

}  // namespace nncc
