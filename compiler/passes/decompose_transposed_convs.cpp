#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

// On an axis of stride s, the uncropped output is  y[q * s + p] = sum over j of x[q - j] * w[j * s
// + p]: for each phase p, a convolution with every s-th tap in reverse order.
namespace nncc {
namespace {

Value pad_end(Builder& builder, Value x, int64_t axis, int64_t amount) {
  Ints after(builder.rank(x), 0);
  after[axis] = amount;
  return builder.pad(x, Ints(after.size(), 0), after);
}

/// Replaces `axis` by two axes, of which the inner one has size `inner`.
Value split_axis(Builder& builder, Value x, int64_t axis, int64_t inner) {
  Shape shape = builder.shape(x);
  shape[axis] = shape[axis] / inner;
  shape.insert(shape.begin() + axis + 1, inner);
  return builder.reshape(x, shape);
}

/// Replaces a kernel axis by its reversed taps j and its phases p.
Value split_into_phases(Builder& builder, Value weights, int64_t axis, int64_t stride,
                        int64_t dilation) {
  Shape shape = builder.shape(weights);
  const int64_t span = (shape[axis].value() - 1) * dilation + 1;
  const int64_t taps = ceil_div(span, stride);
  weights = pad_end(builder, split_axis(builder, weights, axis, 1), axis + 1, dilation - 1);
  shape[axis] = shape[axis] * dilation;
  weights =
      pad_end(builder, builder.reshape(weights, shape), axis, taps * stride - shape[axis].value());
  return builder.slice(split_axis(builder, weights, axis, stride), axis, taps - 1, taps, -1);
}

/// Neighbouring phases of one axis that have the same taps. Their others are zeros that
/// `split_into_phases` has filled in.
struct PhaseRun {
  int64_t first = 0;
  int64_t count = 0;
  /// Evenly spaced.
  Ints taps;
};

std::vector<PhaseRun> runs_of_phases(int64_t kernel, int64_t stride, int64_t dilation,
                                     bool skips_zeros) {
  const int64_t span = (kernel - 1) * dilation + 1;
  const int64_t taps = ceil_div(span, stride);
  if (!skips_zeros) return {{0, stride, iota(0, taps)}};
  std::vector<PhaseRun> runs;
  for (int64_t phase = 0; phase < stride; ++phase) {
    Ints own;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position = (taps - 1 - tap) * stride + phase;
      if (position < span && position % dilation == 0) own.push_back(tap);
    }
    if (runs.empty() || runs.back().taps != own) runs.push_back({phase, 0, std::move(own)});
    ++runs.back().count;
  }
  return runs;
}

/// The convolutions that compute the phases. A zero among float weights would carry a NaN to
/// outputs that have nothing to do with it, so each run of phases has its own.
class PhaseConvolutions {
 public:
  PhaseConvolutions(Builder& builder, const op::TransposedConv& transposed, Values inputs)
      : builder_(builder), transposed_(transposed), inputs_(std::move(inputs)) {}

  /// Gives [batch, q..., group, p..., output].
  Value build() {
    const op::Window& window = transposed_.window;
    Value weights = split_axis(builder_, inputs_[1], rank_ + 1,
                               builder_.sizes(inputs_[1]).back() / transposed_.groups);
    for (int64_t axis = rank_ - 1; axis >= 0; --axis) {
      weights =
          split_into_phases(builder_, weights, axis, window.strides[axis], window.dilations[axis]);
    }
    const Shape input = builder_.shape(inputs_[0]);
    positions_ = {input[0]};
    for (int64_t axis = 0; axis < rank_; ++axis)
      positions_.emplace_back(input[axis + 1] + builder_.shape(weights)[2 * axis] - 1);
    return from_axis(0, weights, op::Window::plain(rank_));
  }

 private:
  /// `weights` are [(j, p)..., channels, group, output], and cut to one run on the earlier axes.
  Value from_axis(int64_t axis, Value weights, op::Window window) {
    if (axis == rank_) return convolve(weights, window);
    const int64_t all_taps = builder_.sizes(weights)[2 * axis];
    Values parts;
    for (const auto& [first, count, taps] :
         runs_of_phases(kernel_[axis], transposed_.window.strides[axis],
                        transposed_.window.dilations[axis], is_float(builder_.dtype(weights)))) {
      const Value own = builder_.slice(weights, 2 * axis + 1, first, count);
      if (taps.empty()) {
        parts.push_back(builder_.broadcast(builder_.scalar(weights, 0), result_shape(own)));
        continue;
      }
      window.dilations[axis] = taps.size() > 1 ? taps[1] - taps[0] : 1;
      window.pads_before[axis] = all_taps - 1 - taps.front();
      window.pads_after[axis] = taps.back();
      parts.push_back(from_axis(
          axis + 1,
          builder_.slice(own, 2 * axis, taps.front(), std::ssize(taps), window.dilations[axis]),
          window));
    }
    return builder_.concat(parts, rank_ + 2 + axis);
  }

  Shape result_shape(Value weights) const {
    const Shape sizes = builder_.shape(weights);
    Shape shape = positions_;
    shape.emplace_back(transposed_.groups);
    for (int64_t axis = 0; axis < rank_; ++axis) shape.push_back(sizes[2 * axis + 1]);
    shape.push_back(sizes.back());
    return shape;
  }

  /// With the weights as [j..., channels, (group, p..., output)].
  Value convolve(Value weights, const op::Window& window) {
    const Shape result = result_shape(weights);
    Ints order;
    for (int64_t axis = 0; axis <= rank_; ++axis) order.push_back(2 * axis);
    Shape shape = permuted(builder_.shape(weights), order);
    shape.push_back(element_count(result, rank_ + 1, std::ssize(result)));
    order.push_back(2 * rank_ + 1);
    for (int64_t axis = 0; axis < rank_; ++axis) order.push_back(2 * axis + 1);
    order.push_back(2 * rank_ + 2);
    Values inputs = inputs_;
    inputs[1] = builder_.reshape(builder_.transpose(weights, order), shape);
    return builder_.reshape(builder_.add(op::Conv{window, transposed_.groups}, inputs), result);
  }

  Builder& builder_;
  const op::TransposedConv& transposed_;
  Values inputs_;
  int64_t rank_ = transposed_.window.rank();
  Ints kernel_ = op::kernel_of(builder_.type(inputs_[1]));
  /// The batch, and each axis's q.
  Shape positions_;
};

/// From [batch, q..., group, p..., output] to [batch, (q, p)..., (group, output)].
Value interleave_phases(Builder& builder, Value phases, const op::TransposedConv& transposed) {
  const Ints& strides = transposed.window.strides;
  const int64_t rank = std::ssize(strides);
  const Shape split = builder.shape(phases);
  Shape shape = {split[0]};
  Ints order = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    order.insert(order.end(), {1 + axis, rank + 2 + axis});
    shape.emplace_back(split[1 + axis] * strides[axis]);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  shape.emplace_back(split.back() * transposed.groups);
  return builder.reshape(builder.transpose(phases, order), shape);
}

Value decompose(Builder& builder, const op::TransposedConv& transposed, Values inputs,
                const Shape& result) {
  const Value full = interleave_phases(
      builder, PhaseConvolutions(builder, transposed, std::move(inputs)).build(), transposed);

  Formulas before(result.size(), 0);
  Formulas after = before;
  for (int64_t axis = 1; axis <= transposed.window.rank(); ++axis) {
    before[axis] = -transposed.window.pads_before[axis - 1];
    after[axis] = result[axis] - builder.shape(full)[axis] - before[axis];
  }
  return builder.expect(builder.pad_by(full, before, after), result);
}

}  // namespace

Graph decompose_transposed_convs(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto* transposed = graph[old].as<op::TransposedConv>();
    if (transposed == nullptr) return std::nullopt;
    return decompose(rewriter.builder(), *transposed, rewriter.mapped_inputs(old),
                     graph[old].type.shape);
  });
}

}  // namespace nncc
