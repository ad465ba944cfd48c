#pragma once

#include <functional>

#include "compiler/ir/op.h"

/// The operators as the plainest loops, on float32. They share nothing with tensor expressions,
/// so that a mistake in a definition cannot hide behind the evaluator.
namespace nncc::testing::plain {

/// A tensor whose element at each coordinates is `element(coordinates)`.
Tensor tabulate(const Ints& sizes, const std::function<double(const Ints&)>& element);
/// Axes of size 1 repeat.
double at(const Tensor& tensor, const Ints& coordinates);

Tensor conv(const Tensor& input, const Tensor& weights, const op::Conv& conv);
Tensor transposed_conv(const Tensor& input, const Tensor& weights, const op::TransposedConv& conv);
Tensor matmul(const Tensor& left, const Tensor& right);
Tensor pool(const Tensor& input, const op::Pool& pool);
Tensor reduce(const Tensor& input, const op::Reduce& reduce);
Tensor softmax(const Tensor& input, const op::Softmax& softmax);
Tensor lrn(const Tensor& input, const op::Lrn& lrn);
/// Linear interpolation of one axis at `centres`.
Tensor interpolate(const Tensor& input, int64_t axis, const std::vector<double>& centres);

}  // namespace nncc::testing::plain
