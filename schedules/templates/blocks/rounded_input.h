#pragma once

#include "schedules/parts/block_weights.h"

namespace nncc {

/// The input of an op::BlockMatMul as int8, in the temporary. Each group of a row has its bytes,
/// its largest magnitude, and the sum of its bytes.
///
/// A byte of the weights has codes for neighbours along the depth, one in each *plane*. So a
/// group's bytes are sorted by their plane, and a word of them meets one plane of a word of codes.
struct RoundedInput {
  Layout source;
  int64_t group = 1;
  int64_t planes = 1;

  static RoundedInput of(const Workload& workload);

  int64_t groups() const { return source.sizes[1].value() / group; }
  int64_t temporary_bytes() const;
  /// A task is a row. The sums are multiplied by `factor`, which is an int32.
  Phase phase(const std::function<Expr(Nest&)>& factor, const CpuModel& cpu) const;

  /// `dtype` is that of a word.
  Expr word(Nest& nest, DType dtype, const Expr& row, const Expr& own_group,
            const Expr& index) const;
  Expr largest(Nest& nest, const Expr& row, const Expr& own_group) const;
  Expr sum(Nest& nest, const Expr& row, const Expr& own_group) const;
};

}  // namespace nncc
