#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/op.h"
#include "compiler/program/view.h"

namespace nncc {

struct Operand {
  Layout layout;
  /// Known at compile time and dense, so a schedule may pack it.
  bool is_constant = false;
};

/// All that decides a kernel's code, and nothing else: no names, addresses or weight values.
struct Workload {
  /// The operator that the kernel is built around; none if it is purely pointwise or a copy.
  /// Its operands come first. What is fused after it is in the value of the last stage.
  std::optional<Op> anchor;
  int64_t anchor_operands = 0;
  std::vector<Operand> operands;
  Layout result;
  /// If set, the first operand has the layout that this gives, but its memory holds the pixels. The
  /// last one is then the int32 count of bytes between their rows.
  std::optional<op::FromPixels> pixels;
  /// Empty if the anchor is irregular, and in a chain.
  te::Computation computation;
  /// A chain has no anchor. Each of its links takes the rows of the one before as its first
  /// operand, and the operands are all their others.
  std::vector<Workload> links;

  bool is_irregular() const { return anchor && nncc::is_irregular(*anchor); }
  template <typename Kind>
  const Kind* anchor_as() const {
    return anchor ? std::get_if<Kind>(&*anchor) : nullptr;
  }
};

/// Exact and complete: workloads with the same text are the same.
std::string to_string(const Workload& workload);

double count_operations(const Workload& workload);

/// A few words for a table, such as "conv 3x3/2 64->128 on 56x56".
std::string summarize(const Workload& workload);

}  // namespace nncc
