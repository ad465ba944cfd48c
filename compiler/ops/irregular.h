#pragma once

#include <array>

#include "compiler/irregular/call.h"
#include "compiler/types/requirement.h"
#include "compiler/types/tensor.h"
#include "compiler/types/tensor_type.h"

namespace nncc::irregular {

inline std::span<const std::string_view> names_of(Update) {
  static constexpr std::array<std::string_view, 5> kNames = {"replace", "add", "multiply", "min",
                                                             "max"};
  return kNames;
}

/// What an irregular operator has in place of a tensor expression.
struct Job {
  Call call;
  /// The fields of Extents.
  std::array<Dim, 4> extents;
  Dim tasks = 1;
  int64_t scratch_bytes = 0;
  double estimated_cycles = 0;
};

}  // namespace nncc::irregular

/// Unless they say otherwise, these take data of int32, int64, float32 or float64.
namespace nncc::op {

/// Where the `count` largest of each row of a matrix lie, as int32. Sorted, the largest comes
/// first, and the earlier of two that are equal. NaN is the largest.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  Dim count = 1;
  bool is_sorted = true;

  static void fields(auto& self, auto&& visit) {
    visit("count", self.count);
    visit("sorted", self.is_sorted);
  }
  TensorType infer(TensorTypes inputs) const;
  std::vector<Requirement> requirements(TensorTypes inputs) const;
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

/// Of a vector of bools, an int32 vector that is one longer: how many are true, where, and zeros.
struct NonZero {
  static constexpr std::string_view kName = "non_zero";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static irregular::Job job(TensorTypes inputs);
};

/// The int32 numbers of a matrix's rows, in lexicographic order. Equal rows keep theirs.
struct Sort {
  static constexpr std::string_view kName = "sort";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static irregular::Job job(TensorTypes inputs);
};

/// Non-maximum suppression. Operands, all float32: scores [images, classes, boxes]; boxes [images,
/// boxes, 4], each with its two least coordinates first; and two thresholds. A box is kept if its
/// score is above the first, and its intersection over union with no better kept box is above the
/// second. Gives int32 [images, classes, count]: the kept boxes, best first, and then -1.
struct Suppress {
  static constexpr std::string_view kName = "suppress";
  Dim count = 1;

  static void fields(auto& self, auto&& visit) { visit("count", self.count); }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
};

/// The discrete Fourier transform of each row. Operands, of float32 or float64: [rows, length, 1]
/// of real numbers or [rows, length, 2] of complex ones, and the roots exp(-2 pi i k / length) as
/// [length, 2]. Gives the first `count` frequencies, as [rows, count, 2]. Its time grows with the
/// sum of the length's prime factors.
struct Fourier {
  static constexpr std::string_view kName = "fourier";
  int64_t count = 1;

  static void fields(auto& self, auto&& visit) { visit("count", self.count); }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
};

/// A vector of int32, each with 24 random bits: a hash of its position and of the operands. Those
/// are the state, and a vector of int32 that tells this draw from the others of a run.
struct Random {
  static constexpr std::string_view kName = "random";
  /// It has the seed, and the runs so far.
  static constexpr std::string_view kState = "nncc.random";
  static TensorType state_type() { return {DType::Int64, {2}}; }
  Dim count = 1;

  static void fields(auto& self, auto&& visit) { visit("count", self.count); }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
};

/// Takes each row of a matrix of float32 or float64 through decision trees, and combines the values
/// of the leaves that it reaches into [rows, targets]. The other operands are the tables of
/// irregular/forest.h: the trees as int32 [trees, 4], the nodes as unsigned integers [nodes, 4],
/// and a vector of values.
struct Forest {
  static constexpr std::string_view kName = "forest";
  int64_t targets = 1;
  irregular::Update update = irregular::Update::Add;

  static void fields(auto& self, auto&& visit) {
    visit("targets", self.targets);
    visit("update", self.update);
  }
  TensorType infer(TensorTypes inputs) const;
  irregular::Job job(TensorTypes inputs) const;
  /// Throws a UserError unless the walk of any row stays within the tables, and ends.
  void check_tables(int64_t features, const Tensor& trees, const Tensor& nodes,
                    int64_t values) const;
};

}  // namespace nncc::op
