#pragma once

#include <functional>

#include "compiler/program/program.h"
#include "schedules/plan.h"

/// A language model looks its tokens up in a table, and often multiplies by the transpose of that
/// table to predict the next. The lookup then reads its rows from the product's packing, so the
/// table is stored once.
namespace nncc {

struct Tie {
  /// The product's kernel, and which of its operands the table is.
  int64_t product = 0;
  int64_t operand = 1;
  TiedTable table;
};

/// By the kernel of the lookup.
using Ties = std::map<int64_t, Tie>;

Ties find_tied_tables(const Program& program,
                      const std::function<const Plan&(const Workload&)>& plan_of);

}  // namespace nncc
