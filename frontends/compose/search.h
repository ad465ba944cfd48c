#pragma once

#include "compiler/ir/builder.h"

/// Operators whose results have sizes that the data decide. The node's limit bounds those.
/// Positions are int32.
namespace nncc::compose {

/// Where the elements of `x`, as one vector, are not 0.
Value non_zero_positions(Builder& builder, Value x);
/// The same as [count, rank].
Value non_zero_coordinates(Builder& builder, Value x);

struct Distinct {
  Value values;
  /// Where each first occurs, and how often.
  Value firsts;
  Value counts;
  /// Which of them each row is.
  Value inverse;
};

/// Of the rows along the first axis: sorted, or else in the order in which they first occur.
Distinct distinct_rows(Builder& builder, Value x, bool is_sorted);

/// As for op::Suppress, but boxes may start with any corner. The thresholds are scalars.
struct Suppression {
  Value scores;
  Value boxes;
  /// The most to keep of each class.
  Dim count;
  Value least_score;
  Value most_overlap;
};

Value suppress(Builder& builder, const Suppression& suppression);

/// The next float32 down, which makes a strict comparison with it include `x`.
Value just_below(Builder& builder, Value x);

}  // namespace nncc::compose
