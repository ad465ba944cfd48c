#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// The weights of an op::BlockMatMul, in panels. A *word* has four bytes of one column's codes.
struct BlockWeights {
  static constexpr int64_t kWordBytes = 4;

  op::BlockMatMul product;
  Layout codes;
  Layout scales;
  Layout zeros;
  /// Of the columns. Its rows do not count.
  packing::PanelOrder order;

  /// Not unless the anchor is such a product, with constant weights.
  static bool are_in(const Workload& workload);
  static BlockWeights of(const Workload& workload);

  int64_t blocks() const { return scales.sizes[0].value(); }
  int64_t words() const { return codes.sizes[0].value() / kWordBytes; }
  int64_t word_codes() const { return kWordBytes * product.codes_per_byte(); }
  int64_t depth() const { return words() * word_codes(); }
  bool has_one_zero() const { return zeros.count() == 1; }

  Expr word_index(const Expr& panel, const Expr& word, const Expr& within_panel) const;
  /// As uint32.
  Expr word(Nest& nest, const Expr& panel, const Expr& word, const Expr& within_panel) const;
  /// These two as float32.
  Expr scale(Nest& nest, const Expr& panel, const Expr& block, const Expr& within_panel) const;
  Expr zero(Nest& nest, const Expr& panel, const Expr& block, const Expr& within_panel) const;

  std::map<int64_t, Packing> packings() const;
};

}  // namespace nncc
