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

/// Weights [j..., channels, (group, p..., output)] of the equivalent convolution.
Value phase_weights(Builder& builder, Value weights, const op::TransposedConv& transposed) {
  const op::Window& window = transposed.window;
  const int64_t rank = window.rank();
  const int64_t outputs = builder.sizes(weights).back();
  weights = split_axis(builder, weights, rank + 1, outputs / transposed.groups);
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    weights =
        split_into_phases(builder, weights, axis, window.strides[axis], window.dilations[axis]);
  }
  Ints order;
  for (int64_t axis = 0; axis <= rank; ++axis) order.push_back(2 * axis);
  Shape shape = permuted(builder.shape(weights), order);
  shape.emplace_back(outputs * product(window.strides));
  for (const int64_t axis : iota(-1, rank)) order.push_back(axis < 0 ? 2 * rank + 1 : 2 * axis + 1);
  order.push_back(2 * rank + 2);
  return builder.reshape(builder.transpose(weights, order), shape);
}

/// From [batch, q..., (group, p..., output)] to [batch, (q, p)..., (group, output)].
Value interleave_phases(Builder& builder, Value phases, const op::TransposedConv& transposed) {
  const Ints& strides = transposed.window.strides;
  const int64_t rank = std::ssize(strides);
  Shape shape = builder.shape(phases);
  shape.back() = shape.back() / product(strides);
  Shape split(shape.begin(), shape.end() - 1);
  split.emplace_back(transposed.groups);
  split.insert(split.end(), strides.begin(), strides.end());
  split.emplace_back(shape.back() / transposed.groups);
  Ints order = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    order.insert(order.end(), {1 + axis, rank + 2 + axis});
    shape[1 + axis] = shape[1 + axis] * strides[axis];
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  return builder.reshape(builder.transpose(builder.reshape(phases, split), order), shape);
}

Value decompose(Builder& builder, const op::TransposedConv& transposed, Values inputs,
                const Shape& result) {
  inputs[1] = phase_weights(builder, inputs[1], transposed);
  op::Conv conv{op::Window::plain(transposed.window.rank()), transposed.groups};
  conv.window.pads_before = op::kernel_of(builder.type(inputs[1]));
  for (int64_t& pad : conv.window.pads_before) --pad;
  conv.window.pads_after = conv.window.pads_before;
  const Value full = interleave_phases(builder, builder.add(conv, inputs), transposed);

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
