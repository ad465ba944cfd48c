// The weights are transformed once, in double precision, as the library is built.

#include "schedules/packings/winograd.h"

#include <cmath>

#include "compiler/types/split.h"

namespace nncc {

// For integers, the weights at the last point are not scaled like the others, since an int16 could
// not hold them. Their products are, in the output's matrix.
WinogradMatrices WinogradFilter::matrices(DType dtype) const {
  WinogradMatrices all = winograd_matrices(outputs, taps(), dtype);
  if (is_float(dtype)) return all;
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
  const Matrix along_y = y.matrices(winograd.words.part).weights;
  const Matrix along_x = x.matrices(winograd.words.part).weights;
  const int64_t outputs = weights.sizes().back();
  const int64_t phase = k / winograd.channels % (y.phases() * x.phases());
  const int64_t plane = k / winograd.channels / (y.phases() * x.phases());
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
        const int64_t tap =
            ((plane * y.kernel + ky) * x.kernel + kx) * winograd.channels + k % winograd.channels;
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
std::string importances(const Tensor& weights, int64_t groups, int64_t channels) {
  const std::vector<double> values = weights.reals();
  const std::span elements(values);
  const int64_t columns = weights.sizes().back() / groups;
  std::vector<double> sums(groups * channels);
  for (int64_t run = 0; run < weights.count() / columns; ++run) {
    double& sum = sums[run % groups * channels + run / groups % channels];
    for (const double weight : elements.subspan(run * columns, columns)) sum += weight * weight;
  }
  const double largest = std::ranges::max(sums);
  std::vector<float> shares;
  for (const double sum : sums)
    shares.push_back(static_cast<float>(sum < largest ? sum / largest : 1));
  return std::string(Tensor::of_floats({std::ssize(shares)}, shares).bytes());
}

template <typename Part>
void pack_transformed(const Winograd& winograd, const Tensor& weights, std::string& packed) {
  const PanelOrder& order = winograd.order;
  const int64_t depth = winograd.words.depth;
  const int64_t group_words = winograd.points() * order.elements();
  const std::vector<Ints> starts = panel_starts(winograd);
  std::vector<Part> parts;
  for (int64_t k = 0; k < order.rows * depth; ++k) {
    const Matrix transformed = transform_kernels(winograd, weights, k);
    const int64_t row_start = order.row_start(k / depth);
    for (int64_t point = 0; point < winograd.points(); ++point) {
      parts.clear();
      for (const double value : transformed[point]) parts.push_back(static_cast<Part>(value));
      for (int64_t group = 0; group < winograd.groups; ++group) {
        const auto start = [&](int64_t panel) {
          const int64_t word = group * group_words + starts[point][panel] + row_start;
          return reinterpret_cast<Part*>(packed.data()) + word * depth + k % depth;
        };
        order.copy_row(&parts[group * order.columns], 1, start, depth);
      }
    }
  }
}

}  // namespace

int64_t Winograd::bytes() const {
  if (!is_float(words.part)) return importances_start();
  return originals_start() +
         planes * y.kernel * x.kernel * channels * groups * order.columns * byte_size(originals);
}

std::string Winograd::pack(const Tensor& weights) const {
  std::string packed(importances_start(), '\0');
  with_storage_type(words.part, [&]<typename Part>(std::type_identity<Part>) {
    pack_transformed<Part>(*this, weights, packed);
  });
  if (!is_float(words.part)) return packed;
  packed += importances(weights, groups, channels);
  packed += weights.bytes();
  return packed;
}

int64_t WinogradOriginals::bytes() const {
  if (!is_float(panels.source.words.part)) return panels.bytes();
  return importances_start() + panels.source.batches.count() * channels * byte_size(DType::Float32);
}

std::string WinogradOriginals::pack(const Tensor& weights) const {
  std::string packed = panels.pack(weights);
  if (!is_float(weights.dtype())) return packed;
  packed.resize(importances_start());
  packed += importances(weights, panels.source.batches.count(), channels);
  return packed;
}

}  // namespace packing
}  // namespace nncc
