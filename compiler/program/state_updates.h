#pragma once

#include "compiler/ir/regions.h"

namespace nncc {

/// Whether `next` can be written straight to where `state` lies. It can where it appends to the
/// state, and in a branch that keeps the state or does not read it.
bool can_update_in_place(const Graph& graph, const Uses& uses, const Regions& regions, Value next,
                         Value state);

}  // namespace nncc
