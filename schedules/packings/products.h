#pragma once

#include "schedules/packings/matrices.h"
#include "schedules/packings/panel_order.h"

/// The packings of a product's right matrices.
namespace nncc::packing {

/// Each batch in panels.
struct Panels {
  Matrices source;
  PanelOrder order;

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const Panels&) const = default;
};

/// One matrix as [panel][step][tile][row][column], in square tiles, two to a panel.
struct Tiles {
  Matrices source;
  int64_t side = 1;

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const Tiles&) const = default;
};

/// One matrix of floats as [tap][vector][column][lane], with the lanes along the depth. Where the
/// last vector of a tap overlaps the one before, those lanes are zero.
struct AlongDepth {
  Matrices source;
  int64_t depth = 1;
  int64_t lanes = 1;

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const AlongDepth&) const = default;
};

}  // namespace nncc::packing
