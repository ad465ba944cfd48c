#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/types/dim.h"
#include "compiler/types/dtype.h"
#include "support/integers.h"

namespace nncc {

using Shape = std::vector<Dim>;

constexpr int64_t kMaxRank = 16;
/// Kernels index tensors with 32-bit integers, and padding needs room to spare.
constexpr int64_t kMaxElements = (int64_t{1} << 30) - 1;

Shape to_shape(const Ints& sizes);
/// Throws a UserError if a size is chosen at run time.
Ints to_sizes(const Shape& shape);
bool is_fixed(const Shape& shape);
Ints typical_sizes(const Shape& shape);
Ints lowest_sizes(const Shape& shape);
Ints highest_sizes(const Shape& shape);
Ints sizes_at(const Shape& shape, const SymbolValues& values);
void collect_symbols(const Shape& shape, Symbols& symbols);
Dim element_count(const Shape& shape);
/// Of the axes in [first, end).
Dim element_count(const Shape& shape, int64_t first, int64_t end);
/// In elements, of a dense row-major tensor.
Shape strides_of(const Shape& shape);
std::string to_string(const Shape& shape);

/// NumPy's rule: shapes align at their ends, and a size of 1 repeats.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// An axis that may count from the end, as one in [0, rank).
int64_t normalize_axis(int64_t axis, int64_t rank);

/// real = scale * (stored - zero_point), with one pair per index of `axis`, or one for all.
struct Quantization {
  std::vector<float> scales;
  Ints zero_points;
  std::optional<int64_t> axis;

  bool operator==(const Quantization&) const = default;
};

struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
  Ints sizes() const { return to_sizes(shape); }
  bool is_fixed() const { return nncc::is_fixed(shape); }
  TensorType at(const SymbolValues& values) const {
    return {dtype, to_shape(sizes_at(shape, values))};
  }
  /// Whatever the sizes are at run time.
  bool is_empty() const { return element_count(shape).highest() == 0; }
  /// At the largest sizes.
  int64_t bytes() const { return element_count(shape).highest() * byte_size(dtype); }
  bool operator==(const TensorType&) const = default;
};

using TensorTypes = std::span<const TensorType>;

/// "float32[1, 3, 224, 224]".
std::string to_string(const TensorType& type);

/// Throws a UserError if the type is beyond kMaxRank or kMaxElements.
void check_limits(const TensorType& type);

}  // namespace nncc
