#pragma once

#include <cstdint>
#include <vector>

#include "compiler/types/dtype.h"

namespace nncc {

using Matrix = std::vector<std::vector<double>>;

/// Beyond this, the interpolation points cost float32 too much of its precision.
constexpr int64_t kLargestWinogradTile = 8;

/// Winograd's minimal filtering F(outputs, taps) on one axis:
///     result = output * ((weights * kernel) elementwise (input * data))
/// for a tile of `outputs + taps - 1` data.
struct WinogradMatrices {
  Matrix input;
  Matrix weights;
  Matrix output;
};

/// By the Toom-Cook construction, at 0, then +-1, +-2 and +-1/2, and at infinity. If anything is to
/// be `rounded_to` float16, tiles of 5 and 6 take +-5/8 and +-3/2, which halves their error.
WinogradMatrices winograd_matrices(int64_t outputs, int64_t taps,
                                   DType rounded_to = DType::Float32);

/// A tile of this size multiplies the error of float16 by about 5, and the next one by over 15.
constexpr int64_t kLargestHalfTile = 6;

/// The largest tile whose transforms of 8-bit integers fit an int16.
constexpr int64_t kLargestIntegerTile = 6;

/// The least factor that makes integers of the weights' matrix, for a tile of at most that size.
int64_t winograd_denominator(int64_t points);

}  // namespace nncc
