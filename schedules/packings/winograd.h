#pragma once

#include "compiler/types/tensor.h"
#include "schedules/packings/products.h"
#include "schedules/packings/winograd_matrices.h"

namespace nncc {

/// A kernel on one spatial axis, as Winograd's method takes it. A stride of s is taken as s
/// interleaved phases of the input, each convolved at stride 1 with every s-th tap; the phases
/// become more channels. So do the consecutive parts into which a long kernel is cut.
struct WinogradFilter {
  int64_t stride = 1;
  int64_t kernel = 1;
  /// Of a tile.
  int64_t outputs = 1;
  int64_t parts = 1;

  int64_t strided_phases() const { return std::min(stride, kernel); }
  int64_t phases() const { return strided_phases() * parts; }
  int64_t taps() const { return ceil_div(ceil_div(kernel, stride), parts); }
  /// Where in the kernel the first tap of a phase is.
  template <typename Index>
  Index start_of(const Index& phase) const {
    const auto strided = static_cast<int>(strided_phases());
    return parts == 1 ? phase
                      : phase % strided + phase / strided * static_cast<int>(taps() * stride);
  }
  /// The size of a transformed tile.
  int64_t points() const { return outputs + taps() - 1; }
  /// For weights that are transformed to `dtype`: int16, float16 or float32.
  WinogradMatrices matrices(DType dtype) const;
  auto operator<=>(const WinogradFilter&) const = default;
};

namespace packing {

/// Transformed weights as [group][block of panels][point][panel]. For floats, there follows for
/// each input channel the sum of the squares of its weights over the largest such sum, as float32,
/// and then the original weights.
struct Winograd {
  WinogradFilter y;
  WinogradFilter x;
  int64_t groups = 1;
  /// The inputs of a group.
  int64_t channels = 1;
  /// Of the transformed weights: a float, or one or two int16.
  Words words;
  DType originals = DType::Float32;
  /// Of the kernel. They are phases too.
  int64_t planes = 1;
  /// Of one point of one group.
  PanelOrder order;
  int64_t block_panels = 1;

  int64_t points() const { return y.points() * x.points(); }
  /// These two count bytes.
  int64_t importances_start() const {
    return round_up(groups * points() * order.elements() * byte_size(words.word()),
                    byte_size(DType::Float32));
  }
  int64_t originals_start() const {
    return importances_start() + groups * channels * byte_size(DType::Float32);
  }

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const Winograd&) const = default;
};

/// The original weights in panels, whose rows are [channel][tap]. For floats, the sums of squares
/// follow as in Winograd.
struct WinogradOriginals {
  Panels panels;
  /// The inputs of a group.
  int64_t channels = 1;

  /// In bytes.
  int64_t importances_start() const { return round_up(panels.bytes(), byte_size(DType::Float32)); }

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const WinogradOriginals&) const = default;
};

}  // namespace packing
}  // namespace nncc
