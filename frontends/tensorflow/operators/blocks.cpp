// Operators that move blocks of pixels into the channels or the batch, and back.

#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

Value rearrange(Builder& builder, Value x, const Shape& parts, const Ints& order,
                const Shape& result) {
  return builder.reshape(builder.transpose(builder.reshape(x, parts), order), result);
}

template <bool kToDepth>
Values between_space_and_depth(Node& node) {
  Builder& builder = node.builder();
  const bool is_first = has_channels_first(node);
  const Value x = is_first ? compose::to_channels_last(builder, node.input(0)) : node.input(0);
  const Shape in = builder.shape(x);
  const auto b = node.required<int64_t>("block_size");
  require(in.size() == 4 && b >= 1 &&
              (kToDepth ? may_divide(in[1], b) && may_divide(in[2], b)
                        : may_divide(in[3], checked_multiply(b, b))),
          "blocks of {} do not fit the shape {}", b, in);
  const Ints order = {0, 1, 3, 2, 4, 5};
  const Value y = kToDepth ? rearrange(builder, x, {in[0], in[1] / b, b, in[2] / b, b, in[3]},
                                       order, {in[0], in[1] / b, in[2] / b, in[3] * b * b})
                           : rearrange(builder, x, {in[0], in[1], in[2], b, b, in[3] / b / b},
                                       order, {in[0], in[1] * b, in[2] * b, in[3] / b / b});
  return {is_first ? compose::to_channels_first(builder, y) : y};
}

/// The block, and the pads or crops. The older operators have one block size for two axes.
std::pair<Ints, Formulas> read_block(Node& node) {
  const std::optional<int64_t> size = node.attribute<int64_t>("block_size");
  const Ints block = size ? Ints{*size, *size} : node.ints_input(1);
  const Shape margins = node.shape_input(size ? 1 : 2);
  require(
      margins.size() == 2 * block.size() &&
          std::ssize(block) < node.builder().rank(node.input(0)) &&
          std::ranges::all_of(block, [](int64_t n) { return n >= 1 && n <= kMaxElements; }) &&
          std::ranges::all_of(margins, [](const Dim& n) { return n.highest() <= kMaxElements; }),
      "the block {} and the margins {} do not fit its input", block, margins);
  return {block, {margins.begin(), margins.end()}};
}

/// `margins` are for the axes after the batch, before and after each. Negative ones crop.
Value pad_spatial(Builder& builder, Value x, const Formulas& margins) {
  Formulas before(builder.rank(x));
  Formulas after = before;
  for (size_t i = 0; i < margins.size(); ++i) (i % 2 == 0 ? before : after)[1 + i / 2] = margins[i];
  return builder.pad_by(x, before, after);
}

/// How [batch, size × block..., rest] comes apart, and the order that puts the blocks first.
struct Blocked {
  Shape parts;
  Ints order;
};

Blocked take_apart(const Shape& spatial_form, const Ints& block) {
  Blocked blocked{{spatial_form[0]}};
  const int64_t axes = std::ssize(block);
  for (int64_t axis = 0; axis < axes; ++axis) {
    require(may_divide(spatial_form[axis + 1], block[axis]),
            "the block {} does not divide the shape {}", block, spatial_form);
    blocked.parts.insert(blocked.parts.end(), {spatial_form[axis + 1] / block[axis], block[axis]});
    blocked.order.push_back(2 * axis + 2);
  }
  blocked.parts.push_back(element_count(spatial_form, axes + 1, std::ssize(spatial_form)));
  blocked.order.push_back(0);
  for (int64_t axis = 0; axis <= axes; ++axis) blocked.order.push_back(2 * axis + 1);
  return blocked;
}

Values space_to_batch(Node& node) {
  Builder& builder = node.builder();
  const auto [block, pads] = read_block(node);
  const Value padded = pad_spatial(builder, node.input(0), pads);
  Shape sizes = builder.shape(padded);
  const auto [parts, order] = take_apart(sizes, block);
  sizes[0] = sizes[0] * product(block);
  for (size_t axis = 0; axis < block.size(); ++axis)
    sizes[axis + 1] = sizes[axis + 1] / block[axis];
  const Value result = rearrange(builder, padded, parts, order, sizes);
  node.spaces_to_batch().push_back({node.input(0), block, pads, result});
  return {result};
}

/// TensorFlow spells a dilated convolution as a plain one between SpaceToBatch and BatchToSpace.
/// This looks back from the latter's input, and builds the dilated one.
class Dilation {
 public:
  Dilation(Node& node, Ints block, Formulas crops)
      : node_(node), builder_(node.builder()), block_(std::move(block)), crops_(std::move(crops)) {}

  /// Has the elements of the BatchToSpace's result, maybe with an extra axis of size 1.
  std::optional<Value> rebuild(Value value, int depth = 0) {
    constexpr int kDeepest = 8;
    const nncc::Node producer = builder_.node(value);
    if (depth > kDeepest) return std::nullopt;
    if (const auto* conv = producer.as<op::Conv>()) return rebuild_conv(*conv, producer);
    if (producer.as<op::Reshape>() != nullptr) {
      const bool keeps_channels =
          builder_.rank(producer.inputs[0]) > 0 && producer.type.rank() > 0 &&
          builder_.shape(producer.inputs[0]).back() == producer.type.shape.back();
      return keeps_channels ? rebuild(producer.inputs[0], depth + 1) : std::nullopt;
    }
    const auto* elementwise = producer.as<op::Elementwise>();
    if (elementwise == nullptr) return std::nullopt;
    Values operands;
    for (const Value operand : producer.inputs) {
      const std::optional<Value> rebuilt =
          builder_.constant_value(operand) ? per_channel(operand) : rebuild(operand, depth + 1);
      if (!rebuilt) return std::nullopt;
      operands.push_back(*rebuilt);
    }
    return builder_.apply(elementwise->op, operands);
  }

 private:
  std::optional<Value> per_channel(Value constant) {
    const Ints sizes = builder_.sizes(constant);
    if (sizes.empty() || product(sizes) != sizes.back()) return std::nullopt;
    return builder_.reshape(constant, {sizes.back()});
  }

  /// Whether the reshapes since the convolution have only taken the `extra` axis away again.
  bool is_the_input_but_for(Shape shape, const Ints& extra) const {
    for (const int64_t axis : extra) shape.erase(shape.begin() + axis);
    return shape == builder_.shape(node_.input(0));
  }

  std::optional<Value> rebuild_conv(op::Conv conv, const nncc::Node& producer) {
    const op::Window& window = conv.window;
    const Ints ones(window.rank(), 1);
    if (window.strides != ones || window.dilations != ones || window.has_padding())
      return std::nullopt;
    for (const SpaceToBatch& before : node_.spaces_to_batch()) {
      if (before.block != block_) continue;
      // A one-dimensional convolution gets a second axis of size 1, in front or behind.
      for (const Ints& extra : {Ints{}, Ints{1}, Ints{2}}) {
        if (std::ssize(block_) + std::ssize(extra) != window.rank() ||
            builder_.rank(before.result) != std::ssize(block_) + 2 ||
            compose::insert_axes(builder_, before.result, extra) != producer.inputs[0] ||
            !is_the_input_but_for(producer.type.shape, extra))
          continue;
        Formulas margins;
        std::ranges::transform(before.pads, crops_, std::back_inserter(margins), std::minus());
        conv.window.dilations = block_;
        for (const int64_t axis : extra) {
          conv.window.dilations.insert(conv.window.dilations.begin() + axis - 1, 1);
          margins.insert(margins.begin() + 2 * (axis - 1), 2, 0);
        }
        const Value x =
            pad_spatial(builder_, compose::insert_axes(builder_, before.source, extra), margins);
        return builder_.add(conv, {x, producer.inputs[1]});
      }
    }
    return std::nullopt;
  }

  Node& node_;
  Builder& builder_;
  Ints block_;
  Formulas crops_;
};

Values batch_to_space(Node& node) {
  Builder& builder = node.builder();
  auto [block, crops] = read_block(node);
  const Value x = node.input(0);
  const std::optional<Value> dilated = Dilation(node, block, crops).rebuild(x);
  Shape sizes = builder.shape(x);
  require(may_divide(sizes[0], product(block)), "the block {} does not divide the batch, {}", block,
          sizes[0]);
  sizes[0] = sizes[0] / product(block);
  for (size_t axis = 0; axis < block.size(); ++axis)
    sizes[axis + 1] = sizes[axis + 1] * block[axis];
  const auto [parts, order] = take_apart(sizes, block);
  for (Formula& crop : crops) crop = -crop;
  const Value plain = pad_spatial(
      builder, rearrange(builder, x, permuted(parts, order), inverse_permutation(order), sizes),
      crops);
  if (!dilated) return {plain};
  // Its formulas are the simpler ones.
  Shape shape = builder.shape(*dilated);
  if (std::ssize(shape) != builder.rank(plain)) shape = builder.shape(plain);
  return {builder.reshape(*dilated, shape)};
}

constexpr Operator kBlockOperators[] = {
    {"BatchToSpace BatchToSpaceND", "BATCH_TO_SPACE_ND", batch_to_space},
    {"DepthToSpace", "DEPTH_TO_SPACE", between_space_and_depth<false>},
    {"SpaceToBatch SpaceToBatchND", "SPACE_TO_BATCH_ND", space_to_batch},
    {"SpaceToDepth", "SPACE_TO_DEPTH", between_space_and_depth<true>},
};

}  // namespace

std::span<const Operator> block_operators() { return kBlockOperators; }

}  // namespace nncc::tensorflow
