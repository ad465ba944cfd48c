#pragma once

#include "compiler/types/tensor_type.h"

/// What several type rules check. All throw UserError.
namespace nncc::op {

inline void check_operand_count(TensorTypes inputs, size_t count) {
  require(inputs.size() == count, "expected {} operands, and got {}", count, inputs.size());
}

inline void check_axis(int64_t axis, const TensorType& type) {
  require(axis >= 0 && axis < type.rank(), "axis {} is out of range for rank {}", axis,
          type.rank());
}

inline void check_distinct_axes(const Ints& axes, const TensorType& type) {
  std::vector<bool> seen(type.rank());
  for (const int64_t axis : axes) {
    check_axis(axis, type);
    require(!seen[axis], "axis {} is given twice", axis);
    seen[axis] = true;
  }
}

inline void check_same_dtype(const TensorType& a, const TensorType& b) {
  require(a.dtype == b.dtype, "expected operands of one type, and got {} and {}", name_of(a.dtype),
          name_of(b.dtype));
}

inline void check_float(const TensorType& type) {
  require(is_float(type.dtype), "expected floats, and got {}", name_of(type.dtype));
}

inline void check_length(std::string_view what, const Ints& values, int64_t length) {
  require(std::ssize(values) == length, "expected {} {}, and got {}", length, what, values);
}

}  // namespace nncc::op
