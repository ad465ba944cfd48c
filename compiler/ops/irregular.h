#pragma once

#include <array>

#include "compiler/ir/tensor_type.h"
#include "compiler/irregular/call.h"

namespace nncc::irregular {

inline std::span<const std::string_view> names_of(Update) {
  static constexpr std::array<std::string_view, 5> kNames = {"replace", "add", "multiply", "min",
                                                             "max"};
  return kNames;
}

/// What an irregular operator has in place of a tensor expression.
struct Job {
  Call call;
  int64_t tasks = 1;
  int64_t scratch_bytes = 0;
  double estimated_cycles = 0;
};

}  // namespace nncc::irregular

/// These take data of int32, int64, float32 or float64.
namespace nncc::op {

/// Where the `count` largest of each row of a matrix lie, as int32. Sorted, the largest comes
/// first, and the earlier of two that are equal. NaN is the largest.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  int64_t count = 1;
  bool is_sorted = true;

  static void fields(auto& self, auto&& visit) {
    visit("count", self.count);
    visit("sorted", self.is_sorted);
  }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
};

/// Operands: a matrix, int32 numbers of its rows, and a row of updates for each. They are applied
/// in order, and one whose row does not exist is left out.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  irregular::Update update = irregular::Update::Replace;

  static void fields(auto& self, auto&& visit) { visit("update", self.update); }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
};

}  // namespace nncc::op
