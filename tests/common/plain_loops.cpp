#include "tests/common/plain_loops.h"

#include <algorithm>
#include <cmath>

namespace nncc::testing::plain {
namespace {

void for_each_point(const Ints& sizes, const std::function<void(const Ints&)>& visit) {
  Ints point(sizes.size());
  for (int64_t flat = 0; flat < product(sizes); ++flat) {
    int64_t rest = flat;
    for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; rest /= sizes[axis--])
      point[axis] = rest % sizes[axis];
    visit(point);
  }
}

int64_t flat_index(const Ints& sizes, const Ints& point) {
  int64_t index = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    index = index * sizes[axis] + (sizes[axis] == 1 ? 0 : point[axis]);
  return index;
}

bool is_inside(const Ints& sizes, const Ints& point) {
  return std::ranges::equal(sizes, point,
                            [](int64_t size, int64_t x) { return x >= 0 && x < size; });
}

Ints slid_sizes(Ints sizes, const Ints& kernel, const op::Window& window) {
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t padded = sizes[axis + 1] + window.pads_before[axis] + window.pads_after[axis];
    sizes[axis + 1] =
        (padded - (kernel[axis] - 1) * window.dilations[axis] - 1) / window.strides[axis] + 1;
  }
  return sizes;
}

/// Where a tap of the window at `point` falls. `tap` may have further coordinates.
Ints under_tap(Ints point, const Ints& tap, const op::Window& window) {
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    point[axis + 1] = point[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] -
                      window.pads_before[axis];
  }
  return point;
}

Ints with(Ints point, int64_t axis, int64_t value) {
  point[axis] = value;
  return point;
}

}  // namespace

Tensor tabulate(const Ints& sizes, const std::function<double(const Ints&)>& element) {
  std::vector<double> values;
  for_each_point(sizes, [&](const Ints& point) { values.push_back(element(point)); });
  return Tensor::of_reals(DType::Float32, sizes, values);
}

double at(const Tensor& tensor, const Ints& coordinates) {
  return tensor.elements<float>()[flat_index(tensor.sizes(), coordinates)];
}

Tensor conv(const Tensor& input, const Tensor& weights, const op::Conv& conv) {
  const Ints kernel(weights.sizes().begin(), weights.sizes().end() - 2);
  const int64_t channels = weights.sizes()[kernel.size()];
  const int64_t outputs = weights.sizes().back();
  Ints sizes = slid_sizes(input.sizes(), kernel, conv.window);
  sizes.back() = outputs;
  return tabulate(sizes, [&](const Ints& point) {
    double sum = 0;
    for_each_point(kernel, [&](const Ints& tap) {
      Ints source = under_tap(point, tap, conv.window);
      source.back() = point.back() / (outputs / conv.groups) * channels;
      if (!is_inside(input.sizes(), source)) return;
      const float* x = &input.elements<float>()[flat_index(input.sizes(), source)];
      const float* w =
          &weights.elements<float>()[flat_index(kernel, tap) * channels * outputs + point.back()];
      for (int64_t c = 0; c < channels; ++c) sum += static_cast<double>(x[c]) * w[c * outputs];
    });
    return sum;
  });
}

Tensor transposed_conv(const Tensor& input, const Tensor& weights, const op::TransposedConv& conv) {
  const op::Window& window = conv.window;
  const int64_t channels = weights.sizes()[window.rank()];
  const int64_t outputs = weights.sizes().back();
  Ints sizes = with(input.sizes(), window.rank() + 1, outputs);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    sizes[axis + 1] = (sizes[axis + 1] - 1) * window.strides[axis] +
                      (weights.sizes()[axis] - 1) * window.dilations[axis] + 1 -
                      window.pads_before[axis] - window.pads_after[axis];
  }
  std::vector<double> sums(product(sizes));
  for_each_point(with(input.sizes(), window.rank() + 1, 1), [&](const Ints& pixel) {
    for_each_point(weights.sizes(), [&](const Ints& weight) {
      const Ints target = with(under_tap(pixel, weight, window), window.rank() + 1, weight.back());
      if (!is_inside(sizes, target)) return;
      const int64_t channel =
          weight.back() / (outputs / conv.groups) * channels + weight[window.rank()];
      sums[flat_index(sizes, target)] +=
          at(input, with(pixel, window.rank() + 1, channel)) * at(weights, weight);
    });
  });
  return Tensor::of_reals(DType::Float32, sizes, sums);
}

Tensor matmul(const Tensor& left, const Tensor& right) {
  const int64_t last = std::ssize(left.sizes()) - 1;
  Ints sizes = with(left.sizes(), last, right.sizes().back());
  for (int64_t axis = 0; axis < last - 1; ++axis)
    sizes[axis] = std::max(sizes[axis], right.sizes()[axis]);
  return tabulate(sizes, [&](const Ints& point) {
    double sum = 0;
    for (int64_t k = 0; k < left.sizes().back(); ++k)
      sum += at(left, with(point, last, k)) * at(right, with(point, last - 1, k));
    return sum;
  });
}

Tensor pool(const Tensor& input, const op::Pool& pool) {
  return tabulate(slid_sizes(input.sizes(), pool.kernel, pool.window), [&](const Ints& point) {
    std::vector<double> values;
    for_each_point(pool.kernel, [&](const Ints& tap) {
      const Ints source = under_tap(point, tap, pool.window);
      bool counts_as_zero = pool.kind == op::PoolKind::AverageWithPadding;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t end =
            input.sizes()[axis + 1] + pool.window.pads_after[axis] - pool.overhang[axis];
        counts_as_zero = counts_as_zero && source[axis + 1] < end;
      }
      if (is_inside(input.sizes(), source)) {
        values.push_back(at(input, source));
      } else if (counts_as_zero) {
        values.push_back(0);
      }
    });
    if (pool.kind == op::PoolKind::Max)
      return values.empty() ? -HUGE_VAL : std::ranges::max(values);
    return std::accumulate(values.begin(), values.end(), 0.0) /
           std::max(1.0, static_cast<double>(values.size()));
  });
}

Tensor reduce(const Tensor& input, const op::Reduce& reduce) {
  Ints sizes = input.sizes();
  for (const int64_t axis : reduce.axes) sizes[axis] = 1;
  const bool sums = reduce.combine == ScalarOp::Add;
  std::vector<double> totals(product(sizes), sums ? 0 : -HUGE_VAL);
  for_each_point(input.sizes(), [&](const Ints& point) {
    double& total = totals[flat_index(sizes, point)];
    total = sums ? total + at(input, point) : std::max(total, at(input, point));
  });
  return Tensor::of_reals(DType::Float32, sizes, totals);
}

Tensor softmax(const Tensor& input, const op::Softmax& softmax) {
  const Tensor powers =
      tabulate(input.sizes(), [&](const Ints& point) { return std::exp(at(input, point)); });
  const Tensor sums = reduce(powers, {ScalarOp::Add, {softmax.axis}});
  return tabulate(input.sizes(), [&](const Ints& point) {
    const double share = at(powers, point) / at(sums, point);
    return softmax.logarithm ? std::log(share) : share;
  });
}

Tensor lrn(const Tensor& input, const op::Lrn& lrn) {
  return tabulate(input.sizes(), [&](const Ints& point) {
    double sum = 0;
    for (int64_t c = point.back() - lrn.before; c <= point.back() + lrn.after; ++c) {
      const Ints neighbour = with(point, std::ssize(point) - 1, c);
      if (is_inside(input.sizes(), neighbour)) sum += std::pow(at(input, neighbour), 2);
    }
    return at(input, point) / std::pow(lrn.bias + lrn.scale * sum, lrn.beta);
  });
}

Tensor interpolate(const Tensor& input, int64_t axis, const std::vector<double>& centres) {
  const int64_t last = input.sizes()[axis] - 1;
  return tabulate(with(input.sizes(), axis, std::ssize(centres)), [&](const Ints& point) {
    const double centre = std::clamp(centres[point[axis]], 0.0, static_cast<double>(last));
    const auto below = static_cast<int64_t>(centre);
    return std::lerp(at(input, with(point, axis, below)),
                     at(input, with(point, axis, std::min(below + 1, last))),
                     centre - static_cast<double>(below));
  });
}

}  // namespace nncc::testing::plain
