#pragma once

#include "compiler/te/expr.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// How a kernel slides over the spatial axes of a channels-last tensor [batch, spatial...,
/// channels].
struct Window {
  Ints strides;
  Ints dilations;
  Ints pads_before;
  Ints pads_after;

  /// Unit strides and dilations, and no padding.
  static Window plain(int64_t rank);

  static void fields(auto& self, auto&& visit) {
    visit("strides", self.strides);
    visit("dilations", self.dilations);
    visit("pads_before", self.pads_before);
    visit("pads_after", self.pads_after);
  }

  int64_t rank() const { return std::ssize(strides); }
  bool has_padding() const;
  /// The distance that a kernel of `size` taps spans on `axis`.
  int64_t span(int64_t axis, int64_t size) const;
  /// Throws a UserError unless this is a window of `kernel` over `input`.
  void check(const TensorType& input, const Ints& kernel) const;
  /// The shape that results from sliding over `input`.
  Shape slide(const TensorType& input, const Ints& kernel, const Dim& channels) const;
  /// The element under a tap, or `outside`. Taps are the reduction axes that follow the result's.
  te::Expr load_tap(te::Source source, const te::Expr& channel, const te::Expr& outside) const;
};

}  // namespace nncc::op
