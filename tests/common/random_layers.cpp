#include "tests/common/random_layers.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "tests/common/plain_loops.h"

namespace nncc::testing {
namespace {

/// A value of the graph under construction, and what it should be.
struct Known {
  Value value;
  Tensor tensor;
};

class LayerBuilder {
 public:
  explicit LayerBuilder(Random& random) : random_(random) {}

  Builder& graph() { return builder_; }

  Known input(const Ints& sizes) { return feed(random_.tensor(sizes)); }

  Known constant(const Tensor& tensor) { return {builder_.constant(tensor), tensor}; }

  Known weights(const Ints& sizes, bool may_be_input = true) {
    return may_be_input && random_.one_in(6) ? input(sizes) : constant(random_.tensor(sizes));
  }

  /// An input, or some of the channels of a wider one, or one that is stored channels-first.
  Known activations(const Ints& sizes) {
    const int64_t last = std::ssize(sizes) - 1;
    const int64_t style = random_.between(0, 4);
    if (style > 1) return input(sizes);
    Ints order = iota(0, last + 1);
    if (style == 1) std::rotate(order.begin(), order.end() - 1, order.end());
    const int64_t skipped = style == 0 ? random_.between(1, 3) : 0;
    Ints stored = sizes;
    stored.back() += skipped;
    const Known whole = input(permuted(stored, order));
    const Value value = builder_.slice(builder_.transpose(whole.value, inverse_permutation(order)),
                                       last, skipped, sizes.back());
    return {value, plain::tabulate(sizes, [&](Ints point) {
              point.back() += skipped;
              return plain::at(whole.tensor, permuted(point, order));
            })};
  }

  /// Matrices that are stored column by column, as the keys of attention are.
  Known transposed_input(const Ints& sizes) {
    Ints order = iota(0, std::ssize(sizes));
    std::swap(order.back(), order.end()[-2]);
    const Known stored = input(permuted(sizes, order));
    return {builder_.transpose(stored.value, order), plain::tabulate(sizes, [&](const Ints& point) {
              return plain::at(stored.tensor, permuted(point, order));
            })};
  }

  Layer finish(const Op& op, const Values& operands, const Tensor& result) {
    return finish({builder_.add(op, operands), result});
  }

  Layer finish(Known result) {
    const Ints sizes = result.tensor.sizes();
    Ints per_channel(sizes.size(), 1);
    per_channel.back() = sizes.back();
    if (random_.one_in(2))
      result = combine(ScalarOp::Add, result, constant(random_.tensor(per_channel)));
    // A residual that is in the arena, and dies here, may be overwritten in place.
    if (random_.one_in(3)) result = combine(ScalarOp::Add, stored_in_arena(input(sizes)), result);
    if (random_.one_in(2))
      result =
          combine(ScalarOp::Max, result,
                  constant(plain::tabulate(Ints(sizes.size(), 1), [](const Ints&) { return 0; })));
    if (random_.one_in(4)) result = stored_in_arena(result);
    if (random_.one_in(4)) result = between_neighbours(result);
    builder_.output("y", result.value);
    return {std::move(builder_).finish(), inputs_, result.tensor};
  }

 private:
  Known feed(const Tensor& tensor) {
    inputs_.push_back(tensor);
    return {builder_.input(fmt::format("x{}", inputs_.size()), tensor.type()), tensor};
  }

  Known combine(ScalarOp op, const Known& a, const Known& b) {
    return {builder_.apply(op, {a.value, b.value}),
            plain::tabulate(a.tensor.sizes(), [&](const Ints& point) {
              const double x = plain::at(a.tensor, point);
              const double y = plain::at(b.tensor, point);
              return op == ScalarOp::Add ? x + y : std::max(x, y);
            })};
  }

  /// Reversing takes a kernel, so reversing twice leaves the same values in the arena.
  Known stored_in_arena(Known known) {
    const int64_t size = known.tensor.sizes()[0];
    for (int i = 0; i < 2; ++i) known.value = builder_.slice(known.value, 0, size - 1, size, -1);
    return known;
  }

  /// The neighbours are written first, so a store that strays into them stays visible.
  Known between_neighbours(const Known& middle) {
    Ints sizes = middle.tensor.sizes();
    const int64_t width = std::exchange(sizes.back(), 1);
    const Known side = input(sizes);
    sizes.back() = width + 2;
    return {builder_.concat({side.value, middle.value, side.value}, std::ssize(sizes) - 1),
            plain::tabulate(sizes, [&](Ints point) {
              const int64_t channel = point.back()--;
              return plain::at(channel == 0 || channel > width ? side.tensor : middle.tensor,
                               point);
            })};
  }

  Random& random_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

Layer conv_layer(Random& random, const Sliding& sliding, int64_t groups, int64_t outputs,
                 bool weights_may_be_input = true) {
  LayerBuilder layer(random);
  const Known x = layer.activations(sliding.input);
  Ints sizes = sliding.kernel;
  sizes.insert(sizes.end(), {sliding.input.back() / groups, outputs});
  const Known w = layer.weights(sizes, weights_may_be_input);
  const op::Conv conv{sliding.window, groups};
  return layer.finish(conv, {x.value, w.value}, plain::conv(x.tensor, w.tensor, conv));
}

Layer any_conv(Random& random) {
  const int64_t groups = random.pick({1, 1, 1, 2, 3});
  const Sliding sliding = random_sliding(random, random.pick({1, 2, 2, 2, 2, 3}),
                                         groups * awkward_channels(random), {1, 2, 3, 3, 5});
  return conv_layer(random, sliding, groups, groups * awkward_channels(random));
}

Layer pointwise_conv(Random& random) {
  const int64_t groups = random.pick({1, 1, 1, 2, 3});
  Sliding sliding = random_sliding(random, 2, groups * awkward_channels(random), {1});
  sliding.window.pads_before = {0, 0};
  return conv_layer(random, sliding, groups, groups * awkward_channels(random));
}

Layer winograd_conv(Random& random) {
  const int64_t groups = random.pick({1, 1, 1, 2});
  const Sliding sliding =
      random_sliding(random, random.pick({1, 2, 2, 2, 3}), groups * awkward_channels(random),
                     {1, 2, 3, 3, 3, 5, 7}, random.one_in(3));
  return conv_layer(random, sliding, groups, groups * awkward_channels(random), false);
}

Layer long_conv(Random& random) {
  const Sliding sliding =
      random_sliding(random, 2, random.pick({3, 8, 17}), {1, 5, 7, 8, 9, 11}, false);
  return conv_layer(random, sliding, 1, awkward_channels(random), false);
}

/// The first layer of a network for pictures.
Layer stem_conv(Random& random) {
  Sliding sliding = random_sliding(random, 2, random.between(1, 4), {3, 4, 5, 7, 8}, false);
  sliding.window.strides = {random.between(2, 3), random.between(2, 4)};
  return conv_layer(random, sliding, 1, awkward_channels(random), false);
}

/// Its groups are within a vector, or whole vectors, or there is one and its taps are far apart.
Layer grouped_conv(Random& random) {
  const int64_t groups = random.pick({1, 2, 3, 5, 9});
  const int64_t outputs = groups == 1 ? awkward_channels(random) : random.pick({2, 4, 8, 16});
  const int64_t depth = random.one_in(2) ? random.pick({1, 1, 1, 2, 3, 5}) : outputs;
  Sliding sliding = random_sliding(random, random.pick({2, 2, 3}), groups * depth, {1, 2, 3, 3, 5});
  if (groups == 1 && sliding.kernel[1] == 3) {
    op::Window& window = sliding.window;
    window.dilations[1] = window.pads_before[1] = window.pads_after[1] = random.between(1, 20);
  }
  return conv_layer(random, sliding, groups, groups * outputs, false);
}

Layer deep_conv(Random& random) {
  const Sliding sliding =
      random_sliding(random, 2, random.pick({32, 48, 64, 66, 80}), {1, 1, 2, 3});
  return conv_layer(random, sliding, 1, awkward_channels(random), false);
}

Layer narrow_conv(Random& random) {
  return conv_layer(random, random_sliding(random, 2, random.pick({7, 16, 17, 24, 33}), {1, 3, 5}),
                    1, random.between(1, 3), false);
}

Layer depthwise_conv(Random& random) {
  const int64_t channels = awkward_channels(random);
  return conv_layer(random,
                    random_sliding(random, random.pick({1, 2, 2, 3}), channels, {1, 2, 3, 3, 5, 7}),
                    channels, channels);
}

Layer transposed_conv(Random& random) {
  const int64_t groups = random.pick({1, 1, 2, 3});
  Sliding sliding =
      random_sliding(random, random.pick({1, 2, 2}), groups * random.between(1, 9), {1, 2, 3, 4});
  for (int64_t axis = 0; axis < sliding.window.rank(); ++axis) {
    const int64_t most = (sliding.window.span(axis, sliding.kernel[axis]) - 1) / 2;
    sliding.window.pads_before[axis] = random.between(-1, most);
    sliding.window.pads_after[axis] = random.between(-2, most);
  }
  LayerBuilder layer(random);
  const Known x = layer.activations(sliding.input);
  Ints sizes = sliding.kernel;
  sizes.insert(sizes.end(), {sliding.input.back() / groups, groups * random.between(1, 5)});
  const Known w = layer.weights(sizes);
  const op::TransposedConv conv{sliding.window, groups};
  return layer.finish(conv, {x.value, w.value}, plain::transposed_conv(x.tensor, w.tensor, conv));
}

Layer matmul(Random& random) {
  Ints left;
  Ints right;
  for (int64_t axes = random.between(0, 2); axes > 0; --axes) {
    const int64_t batch = random.between(1, 3);
    left.push_back(random.one_in(4) ? 1 : batch);
    right.push_back(random.one_in(2) ? 1 : batch);
  }
  const int64_t depth = awkward_channels(random);
  left.insert(left.end(), {random.one_in(4) ? 1 : awkward_channels(random), depth});
  right.insert(right.end(),
               {depth, random.one_in(4) ? random.between(60, 140) : awkward_channels(random)});
  LayerBuilder layer(random);
  const Known a = layer.activations(left);
  Known b = random.one_in(3) ? layer.activations(right) : layer.weights(right);
  if (random.one_in(5)) b = layer.transposed_input(right);
  return layer.finish(op::MatMul{}, {a.value, b.value}, plain::matmul(a.tensor, b.tensor));
}

Layer pool(Random& random) {
  const Sliding sliding = random_sliding(random, random.pick({1, 2, 2, 2, 3}),
                                         awkward_channels(random), {1, 2, 3, 3, 5});
  op::Pool pool{static_cast<op::PoolKind>(random.between(0, 2)), sliding.kernel, sliding.window};
  for (const int64_t pad : pool.window.pads_after) pool.overhang.push_back(random.between(0, pad));
  LayerBuilder layer(random);
  const Known x = layer.activations(sliding.input);
  return layer.finish(pool, {x.value}, plain::pool(x.tensor, pool));
}

Ints random_sizes(Random& random) {
  Ints sizes(random.between(1, 4));
  for (int64_t& size : sizes) size = random.one_in(3) ? awkward_size(random) : random.between(1, 4);
  sizes[random.between(0, std::ssize(sizes) - 1)] =
      random.one_in(5) ? random.between(120, 300) : awkward_channels(random);
  return sizes;
}

Layer reduce(Random& random) {
  LayerBuilder layer(random);
  const Known x = layer.activations(random_sizes(random));
  op::Reduce reduce{random.one_in(2) ? ScalarOp::Add : ScalarOp::Max,
                    iota(0, std::ssize(x.tensor.sizes()))};
  std::erase_if(reduce.axes, [&](int64_t) { return random.one_in(2); });
  return layer.finish(reduce, {x.value}, plain::reduce(x.tensor, reduce));
}

Layer softmax(Random& random) {
  LayerBuilder layer(random);
  const Known x = layer.activations(random_sizes(random));
  const op::Softmax softmax{random.between(0, std::ssize(x.tensor.sizes()) - 1), random.one_in(3)};
  return layer.finish(softmax, {x.value}, plain::softmax(x.tensor, softmax));
}

Layer lrn(Random& random) {
  LayerBuilder layer(random);
  const Known x = layer.activations(random_sizes(random));
  const op::Lrn lrn{random.between(0, 9), random.between(0, 9), 1.5, 0.25,
                    random.one_in(2) ? 0.75 : 0.625};
  return layer.finish(lrn, {x.value}, plain::lrn(x.tensor, lrn));
}

Layer resize(Random& random) {
  LayerBuilder layer(random);
  const Known x = layer.activations(
      {random.between(1, 2), awkward_size(random), awkward_size(random), awkward_channels(random)});
  const bool is_nearest = random.one_in(3);
  op::Resize resize{random.one_in(4) ? Ints{2, 3} : Ints{1, 2}};
  Values operands = {x.value};
  Tensor expected = x.tensor;
  for (const int64_t axis : resize.axes) {
    const int64_t size = x.tensor.sizes()[axis];
    std::vector<double> centres(awkward_size(random));
    for (double& centre : centres)
      centre = static_cast<double>(random.between(-1, 4 * size)) / (is_nearest ? 1 : 4);
    const Ints table = {std::ssize(centres), is_nearest ? 1 : 2};
    std::vector<double> positions;
    std::vector<double> weights;
    for (const double centre : centres) {
      for (int64_t tap = 0; tap < table[1]; ++tap) {
        positions.push_back(std::floor(centre) + static_cast<double>(tap));
        weights.push_back(1 - std::abs(positions.back() - centre));
      }
    }
    operands.push_back(layer.constant(Tensor::of_reals(DType::Int32, table, positions)).value);
    operands.push_back(layer.constant(Tensor::of_reals(DType::Float32, table, weights)).value);
    expected = plain::interpolate(expected, axis, centres);
  }
  return layer.finish(resize, operands, expected);
}

Layer transpose_and_pad(Random& random) {
  LayerBuilder layer(random);
  const Known x = layer.activations(random_sizes(random));
  Ints order = iota(0, std::ssize(x.tensor.sizes()));
  for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[random.between(0, i)]);
  Ints sizes = permuted(x.tensor.sizes(), order);
  Ints before;
  Ints after;
  const int64_t most = random.between(0, 2);
  for (int64_t& size : sizes)
    size +=
        before.emplace_back(random.between(0, most)) + after.emplace_back(random.between(0, most));
  const bool repeats_edge = random.one_in(2);
  const Value padded = layer.graph().pad(layer.graph().transpose(x.value, order), before, after,
                                         repeats_edge ? op::PadMode::Edge : op::PadMode::Constant);
  return layer.finish({padded, plain::tabulate(sizes, [&](const Ints& point) {
                         Ints source(point.size());
                         for (size_t axis = 0; axis < point.size(); ++axis) {
                           const int64_t position = point[axis] - before[axis];
                           source[order[axis]] =
                               std::clamp<int64_t>(position, 0, x.tensor.sizes()[order[axis]] - 1);
                           if (source[order[axis]] != position && !repeats_edge) return 0.0;
                         }
                         return plain::at(x.tensor, source);
                       })});
}

}  // namespace

int64_t awkward_channels(Random& random) {
  return random.pick({1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 23, 24, 31, 32, 33, 48, 58});
}
int64_t awkward_size(Random& random) {
  return random.pick({1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 17, 23});
}

Sliding random_sliding(Random& random, int64_t rank, int64_t channels, const Ints& kernels,
                       bool may_dilate) {
  Sliding sliding{{random.pick({1, 1, 1, 2})}, {}, op::Window::plain(rank)};
  op::Window& window = sliding.window;
  for (int64_t axis = 0; axis < rank; ++axis) {
    sliding.kernel.push_back(random.pick(kernels));
    window.strides[axis] = random.pick({1, 1, 1, 2, 2, 3});
    if (may_dilate) window.dilations[axis] = random.pick({1, 1, 1, 2, 3});
    const int64_t span = window.span(axis, sliding.kernel.back());
    window.pads_before[axis] = random.between(0, span / 2 + (random.one_in(8) ? 2 : 0));
    window.pads_after[axis] = random.between(0, span / 2);
    const int64_t size = rank > 2 ? random.between(1, 5) : awkward_size(random);
    sliding.input.push_back(
        std::max(size, span - window.pads_before[axis] - window.pads_after[axis]));
  }
  sliding.input.push_back(channels);
  return sliding;
}

std::vector<LayerKind> layer_kinds() {
  return {{"matmul", "matmul", matmul},
          {"pointwise_conv", "matmul", pointwise_conv},
          {"direct_conv", "direct_conv", any_conv},
          {"transposed_conv", "direct_conv", transposed_conv},
          {"chunked_product", "chunked_product", deep_conv},
          {"narrow_conv", "narrow_conv", narrow_conv},
          {"winograd", "winograd", winograd_conv},
          {"long_winograd", "winograd", long_conv},
          {"lean_winograd", "lean_winograd", winograd_conv},
          {"stem_winograd", "lean_winograd", stem_conv},
          {"sliding_conv", "sliding_conv", grouped_conv},
          {"depthwise", "depthwise", depthwise_conv},
          {"pool", "pool", pool},
          {"softmax", "generic", softmax},
          {"lrn", "generic", lrn},
          {"resize", "generic", resize},
          {"reduce", "generic", reduce},
          {"movement", "generic", transpose_and_pad},
          {"generic_conv", "generic", any_conv},
          {"generic_matmul", "generic", matmul},
          {"generic_pool", "generic", pool}};
}

}  // namespace nncc::testing
