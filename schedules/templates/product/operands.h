#pragma once

#include "schedules/parts/integer_words.h"

namespace nncc {

/// A matmul or a convolution, with its operands as one multiply unit takes them.
struct ProductOperands {
  const MultiplyUnit* unit = nullptr;
  /// The input's type in the model.
  DType input = DType::Float32;
  /// Of the right operand.
  packing::Words words;
  /// These two are in words.
  Workload workload;
  Contraction contraction;

  static ProductOperands of(const MultiplyUnit& unit, const Workload& workload,
                            const CpuModel& cpu);

  /// Bytes are multiplied with their zero point still in them, so each sum needs a correction.
  bool needs_column_sums() const { return is_byte(unit->left); }
  /// That correction, where the column sums follow `weights_bytes` of packed weights.
  Expr correction(Nest& nest, int64_t weights_bytes, const Expr& column) const {
    return zero_point_term(nest, input, unit->left, weights_bytes, column);
  }
  /// For a constant right operand.
  packing::Matrices right_matrices() const;
};

/// The loops for each kind of registers. `all_rows` are those that use one right matrix, in this
/// workload or beside it.
Plan plan_in_vectors(const ProductOperands& operands, const Dim& all_rows, const CpuModel& cpu,
                     Chooser& chooser);
Plan plan_in_tiles(const ProductOperands& operands, const CpuModel& cpu, Chooser& chooser);

}  // namespace nncc
