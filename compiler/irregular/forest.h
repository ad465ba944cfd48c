#pragma once

#include "compiler/irregular/call.h"

/// Decision trees, walked without branches and several at a time, so that their loads overlap.
///
/// A number is compared as its *key*, an unsigned integer of its width. Keys have the order of the
/// numbers, and that of NaN closes the circle between the infinities. So every test, wherever it
/// sends a NaN, is whether a key lies on an arc of that circle.
namespace nncc::irregular {

constexpr intptr_t kForestRowsOfATask = 64;

template <typename Key, typename Real>
Key key_of(Real x) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const auto bits = __builtin_bit_cast(Key, x);
  const Key magnitude = bits & ~kSign;
  if (magnitude > __builtin_bit_cast(Key, static_cast<Real>(__builtin_inf()))) return 0;
  return bits < kSign ? kSign + magnitude : kSign - magnitude;
}

template <typename Key>
struct TreeNode {
  /// Keys from `first` to `first + span` go to the node `next`, and the others to the one after it.
  /// A leaf takes all keys back to itself, and its `first` is where its values start.
  Key first;
  Key span;
  Key feature;
  Key next;
};

struct Tree {
  int32_t root;
  int32_t depth;
  /// Its leaves have values for so many targets in a row.
  int32_t first_target;
  int32_t targets;
};

template <typename Real, typename Key>
class Forest {
 public:
  /// `memory` is as op::Forest has it.
  Forest(Update update, const Extents& extents, void* const* memory)
      : update_(update),
        extents_(extents),
        result_(static_cast<Real*>(memory[0])),
        keys_(static_cast<Key*>(memory[1])),
        features_(static_cast<const Real*>(memory[2])),
        trees_(static_cast<const Tree*>(memory[3])),
        nodes_(static_cast<const TreeNode<Key>*>(memory[4])),
        values_(static_cast<const Real*>(memory[5])) {}

  void run(intptr_t task) {
    const intptr_t first = task * kForestRowsOfATask;
    const intptr_t rows =
        extents_.rows - first < kForestRowsOfATask ? extents_.rows - first : kForestRowsOfATask;
    result_ += first * extents_.classes;
    for (intptr_t i = 0; i < rows * extents_.columns; ++i)
      keys_[i] = key_of<Key>(features_[first * extents_.columns + i]);
    const auto infinity = static_cast<Real>(__builtin_inf());
    for (intptr_t i = 0; i < rows * extents_.classes; ++i)
      result_[i] = update_ == Update::Add ? 0 : (update_ == Update::Min ? infinity : -infinity);

    // Either way a row meets the trees in their order, so its sums are the same in any batch.
    const intptr_t whole = rows - rows % kLanes;
    for (intptr_t tree = 0; whole > 0 && tree < extents_.count; ++tree) {
      for (intptr_t row = 0; row < whole; row += kLanes) walk<kLanes, 0>(tree, row);
    }
    for (intptr_t row = whole; row < rows; ++row) {
      intptr_t tree = 0;
      for (; tree + kLanes <= extents_.count; tree += kLanes) walk<kLanes, 1>(tree, row);
      for (; tree < extents_.count; ++tree) walk<1, 1>(tree, row);
    }
  }

 private:
  static constexpr int kLanes = 8;

  /// From one lane to the next, it goes on by one tree or else by one row.
  template <int kCount, intptr_t kTreeStep>
  void walk(intptr_t tree, intptr_t row) const {
    constexpr intptr_t kRowStep = 1 - kTreeStep;
    const Key* const keys = keys_ + row * extents_.columns;
    Key at[kCount];
    int32_t depth = 0;
    for (int lane = 0; lane < kCount; ++lane) {
      const Tree& own = trees_[tree + lane * kTreeStep];
      at[lane] = own.root;
      depth = own.depth > depth ? own.depth : depth;
    }
    const auto step = [&](int lane) {
      const TreeNode<Key>& node = nodes_[at[lane]];
      const Key key = (keys + lane * kRowStep * extents_.columns)[node.feature];
      return node.next + (key - node.first > node.span ? 1 : 0);
    };
    // Trees that are deeper than this are seldom balanced.
    constexpr int32_t kSurelyNeeded = 8;
    for (int32_t level = 0; level < depth && level < kSurelyNeeded; ++level) {
#pragma clang loop unroll(full)
      for (int lane = 0; lane < kCount; ++lane) at[lane] = step(lane);
    }
    for (Key moved = depth > kSurelyNeeded ? 1 : 0; moved != 0;) {
      moved = 0;
#pragma clang loop unroll(full)
      for (int lane = 0; lane < kCount; ++lane) {
        const Key next = step(lane);
        moved |= next ^ at[lane];
        at[lane] = next;
      }
    }
#pragma clang loop unroll(full)
    for (int lane = 0; lane < kCount; ++lane)
      add(trees_[tree + lane * kTreeStep], values_ + nodes_[at[lane]].first, row + lane * kRowStep);
  }

  void add(const Tree& tree, const Real* values, intptr_t row) const {
    const bool has_one = extents_.classes == 1;
    Real* const totals = result_ + row * extents_.classes + (has_one ? 0 : tree.first_target);
#pragma clang loop vectorize(disable) unroll(disable)
    for (intptr_t i = 0; i < (has_one ? 1 : tree.targets); ++i) {
      if (update_ == Update::Add) {
        totals[i] += values[i];
      } else if ((values[i] < totals[i]) == (update_ == Update::Min)) {
        totals[i] = values[i];
      }
    }
  }

  Update update_;
  const Extents& extents_;
  Real* result_;
  Key* keys_;
  const Real* features_;
  const Tree* trees_;
  const TreeNode<Key>* nodes_;
  const Real* values_;
};

}  // namespace nncc::irregular
