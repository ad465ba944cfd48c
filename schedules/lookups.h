#pragma once

#include "compiler/program/workload.h"

namespace nncc {

constexpr int64_t kTableEntries = 256;

/// Whether `load` picks from a table of 256 bytes by a byte.
bool is_lookup(const te::Node& load, const Workload& workload);
bool has_lookup(const Workload& workload);

}  // namespace nncc
