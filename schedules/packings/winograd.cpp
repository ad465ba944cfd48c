// The weights are transformed once, in double precision, as the library is built.

#include "schedules/packings/winograd.h"

#include <bit>
#include <cmath>

#include "compiler/types/split.h"

namespace nncc {

// For integers, the weights at the last point are not scaled like the others, since an int16 could
// not hold them. Their products are, in the output's matrix.
WinogradMatrices WinogradFilter::matrices(bool is_integer) const {
  WinogradMatrices all = winograd_matrices(outputs, taps());
  if (!is_integer) return all;
  const auto denominator = static_cast<double>(winograd_denominator(points()));
  for (std::vector<double>& row : std::span(all.weights).first(points() - 1)) {
    for (double& coefficient : row) coefficient = std::round(coefficient * denominator);
  }
  all.output.back().back() *= denominator;
  return all;
}

namespace packing {
namespace {

/// [point][output], for one channel of one phase.
Matrix transform_kernels(const Winograd& winograd, const Tensor& weights, int64_t k) {
  const WinogradFilter& y = winograd.y;
  const WinogradFilter& x = winograd.x;
  const Matrix along_y = y.matrices(winograd.is_integer).weights;
  const Matrix along_x = x.matrices(winograd.is_integer).weights;
  const int64_t outputs = weights.sizes().back();
  const int64_t phase = k / winograd.channels;
  const auto add_multiple = [&](std::vector<double>& sums, double coefficient, const auto* values) {
    for (int64_t column = 0; column < outputs; ++column)
      sums[column] += coefficient * static_cast<double>(values[column]);
  };
  Matrix result(winograd.points(), std::vector(outputs, 0.0));
  for (int64_t i = 0; i < y.points(); ++i) {
    Matrix half(x.taps(), std::vector(outputs, 0.0));
    for (int64_t row = 0; row < y.taps(); ++row) {
      for (int64_t column = 0; column < x.taps(); ++column) {
        const int64_t ky = y.start_of(phase / x.phases()) + row * y.stride;
        const int64_t kx = x.start_of(phase % x.phases()) + column * x.stride;
        if (ky >= y.kernel || kx >= x.kernel) continue;
        const int64_t tap = (ky * x.kernel + kx) * winograd.channels + k % winograd.channels;
        with_storage_type(weights.dtype(), [&]<typename T>(std::type_identity<T>) {
          add_multiple(half[column], along_y[i][row], &weights.elements<T>()[tap * outputs]);
        });
      }
    }
    for (int64_t j = 0; j < x.points(); ++j) {
      for (int64_t tap = 0; tap < x.taps(); ++tap)
        add_multiple(result[i * x.points() + j], along_x[j][tap], half[tap].data());
    }
  }
  return result;
}

/// In words, by point and panel. The order in memory is [block of panels][point][panel].
std::vector<Ints> panel_starts(const Winograd& winograd) {
  const Split groups = Split::of(winograd.order.panels(), winograd.block_panels);
  const int64_t panel_words = winograd.order.panel_elements();
  std::vector<Ints> starts(winograd.points());
  int64_t next = 0;
  for (int64_t group = 0; group < groups.tiles().value(); ++group) {
    for (Ints& of_point : starts) {
      for (int64_t panel = 0; panel < groups.size(group); ++panel, next += panel_words)
        of_point.push_back(next);
    }
  }
  return starts;
}

/// By group and channel.
std::vector<float> importances(const Winograd& winograd, const Tensor& weights) {
  const std::span<const float> elements = weights.elements<float>();
  const int64_t columns = winograd.order.columns;
  std::vector<double> sums(winograd.groups * winograd.channels);
  for (int64_t run = 0; run < weights.count() / columns; ++run) {
    const int64_t channel = run / winograd.groups % winograd.channels;
    double& sum = sums[run % winograd.groups * winograd.channels + channel];
    for (const double weight : elements.subspan(run * columns, columns)) sum += weight * weight;
  }
  const double largest = std::ranges::max(sums);
  std::vector<float> shares;
  for (const double sum : sums)
    shares.push_back(static_cast<float>(sum < largest ? sum / largest : 1));
  return shares;
}

}  // namespace

int64_t Winograd::bytes() const {
  return (is_integer ? originals_start() : importances_start() + groups * channels) *
         byte_size(DType::UInt32);
}

std::string Winograd::pack(const Tensor& weights) const {
  const int64_t outputs = weights.sizes().back();
  const int64_t per_word = is_integer ? 2 : 1;
  const int64_t group_words = points() * order.elements();
  const std::vector<Ints> starts = panel_starts(*this);
  std::string packed(originals_start() * sizeof(uint32_t), '\0');
  std::vector<uint32_t> words(outputs);
  for (int64_t k = 0; k < order.rows; ++k) {
    const Matrix first = transform_kernels(*this, weights, k * per_word);
    const Matrix second =
        per_word > 1 ? transform_kernels(*this, weights, k * per_word + 1) : Matrix();
    const int64_t row_start = order.row_start(k);
    for (int64_t point = 0; point < points(); ++point) {
      const auto half = [&](const Matrix& values, int64_t column) -> uint32_t {
        return static_cast<uint16_t>(static_cast<int16_t>(values[point][column]));
      };
      for (int64_t column = 0; column < outputs; ++column) {
        words[column] = per_word > 1
                            ? half(first, column) | half(second, column) << 16U
                            : std::bit_cast<uint32_t>(static_cast<float>(first[point][column]));
      }
      for (int64_t group = 0; group < groups; ++group) {
        order.copy_row(&words[group * order.columns], 1, [&](int64_t panel) {
          return reinterpret_cast<uint32_t*>(packed.data()) + group * group_words +
                 starts[point][panel] + row_start;
        });
      }
    }
  }
  if (is_integer) return packed;
  const std::vector<float> shares = importances(*this, weights);
  packed += weights.bytes();
  packed += Tensor::of_floats({std::ssize(shares)}, shares).bytes();
  return packed;
}

}  // namespace packing
}  // namespace nncc
