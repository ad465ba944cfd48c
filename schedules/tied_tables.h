#pragma once

#include <functional>

#include "compiler/program/program.h"
#include "schedules/plan.h"

/// A language model looks its tokens up in a table, and often multiplies by the transpose of that
/// table to predict the next. The lookup then reads its rows from the product's packing, so the
/// table is stored once.
namespace nncc {

struct Tie {
  /// The product has the table as this operand.
  static constexpr int64_t kOperand = 1;

  /// The product's kernel.
  int64_t product = 0;
  TiedTable table;
};

/// By the kernel of the lookup.
using Ties = std::map<int64_t, Tie>;

Ties find_tied_tables(const Program& program,
                      const std::function<const Plan&(const Workload&)>& plan_of);

}  // namespace nncc
