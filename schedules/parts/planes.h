#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// The outermost axis of a window over three, for templates that work on pictures. Each plane of
/// the result is a picture to them, whose sums run over several planes of the input. A window over
/// two axes has one plane.
struct Planes {
  bool exist = false;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  Dim input_size = 1;
  Dim results = 1;

  static Planes of(const Workload& workload, const op::Window& window, const Ints& kernel);

  /// Where a pixel of a picture is in the result. `within` has its row, column and channel.
  Exprs in_result(const Expr& picture, Exprs within) const;
  /// The plane of the input under a tap, which may be on the padding.
  Expr under(const Expr& picture, const Expr& tap) const;
  Exprs in_input(const Expr& picture, const Expr& plane, Exprs within) const;
  /// Put before those along the picture.
  std::vector<Reach> in_front_of(std::vector<Reach> reaches, bool of_input) const;
};

/// What is left for a picture.
op::Window last_two_axes(op::Window window);

}  // namespace nncc
