#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

enum class Test : uint8_t { Leaf, AtMost, Below, AtLeast, Above, Among, NotAmong };

/// A node of a decision tree.
struct Decision {
  Test test = Test::Leaf;
  int64_t feature = 0;
  /// The threshold, or the members.
  std::vector<double> values;
  /// Otherwise a NaN passes only NotAmong.
  bool passes_nan = false;
  int64_t yes = 0;
  int64_t no = 0;
  /// Of a leaf: targets, and what it gives them.
  std::vector<std::pair<int64_t, double>> weights;
};

struct Trees {
  /// A node may have several parents in its tree.
  std::vector<Decision> nodes;
  Ints roots;
  int64_t targets = 1;
  irregular::Update update = irregular::Update::Add;
};

/// From [rows, features] of float32 or float64 to [rows, targets]. The least of no weights is an
/// infinity.
Value walk_trees(Builder& builder, Value x, const Trees& trees);

}  // namespace nncc::compose
