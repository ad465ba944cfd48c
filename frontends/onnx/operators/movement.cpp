#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

Ints present(std::optional<Ints> values, std::string_view what) {
  if (!values) fail("its {} are missing", what);
  return *std::move(values);
}

Values identity(OnnxNode& node) { return {node.input(0)}; }

Values reshape(OnnxNode& node) {
  const Value x = node.input(0);
  const Ints before = node.builder().sizes(x);
  const bool zero_copies = !node.flag("allowzero");
  Ints sizes = node.constant_input(1).integers();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0 && zero_copies && axis < before.size()) sizes[axis] = before[axis];
  }
  return {compose::reshape_inferring(node.builder(), x, sizes)};
}

Values flatten(OnnxNode& node) {
  const Value x = node.input(0);
  const Shape shape = node.builder().shape(x);
  const int64_t given = node.integer("axis", 1);
  const auto cut = shape.begin() +
                   (given == std::ssize(shape) ? given : normalize_axis(given, std::ssize(shape)));
  return {node.builder().reshape(
      x, {element_count({shape.begin(), cut}), element_count({cut, shape.end()})})};
}

Values squeeze(OnnxNode& node) {
  return {compose::squeeze(node.builder(), node.input(0),
                           node.moved_ints("axes", 1, 13).value_or(Ints()))};
}

Values unsqueeze(OnnxNode& node) {
  return {compose::insert_axes(node.builder(), node.input(0),
                               present(node.moved_ints("axes", 1, 13), "axes"))};
}

Values transpose(OnnxNode& node) {
  const Value x = node.input(0);
  Ints reversed = iota(0, node.builder().rank(x));
  std::ranges::reverse(reversed);
  return {node.builder().transpose(x, node.attribute<Ints>("perm").value_or(reversed))};
}

Values concat(OnnxNode& node) {
  Builder& builder = node.builder();
  Values parts = node.all_inputs();
  // PyTorch exports an empty list as a tensor of shape [0], whatever the rank of the others.
  const auto is_empty_list = [&](Value part) { return builder.shape(part) == Shape{0}; };
  if (!std::ranges::all_of(parts, is_empty_list)) std::erase_if(parts, is_empty_list);
  return {builder.concat(parts,
                         normalize_axis(node.required<int64_t>("axis"), builder.rank(parts[0])))};
}

Values split(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t axis = node.axis(x, 0);
  const int64_t size = builder.sizes(x)[axis];
  const int64_t count = node.output_count();
  require(node.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Ints lengths = node.moved_ints("split", 1, 13).value_or(Ints());
  if (lengths.empty()) {
    require(node.opset() >= 18 || size % count == 0, "cannot split {} into {} equal parts", size,
            count);
    lengths.assign(count, ceil_div(size, count));
    lengths.back() = size - (count - 1) * lengths[0];
  }
  require(std::ssize(lengths) == count, "it has {} outputs, and the lengths {}", count, lengths);
  return compose::split(builder, x, axis, lengths);
}

Values slice(OnnxNode& node) {
  Value x = node.input(0);
  const Ints sizes = node.builder().sizes(x);
  const Ints starts = present(node.moved_ints("starts", 1, 10), "starts");
  const Ints ends = present(node.moved_ints("ends", 2, 10), "ends");
  const Ints axes = compose::normalize_axes(
      node.moved_ints("axes", 3, 10).value_or(iota(0, std::ssize(starts))), std::ssize(sizes));
  const Ints steps = node.moved_ints("steps", 4, 0).value_or(Ints(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = sizes[axes[i]];
    const int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    require(step != 0, "a step is 0");
    const auto position = [&](int64_t given, int64_t lowest) {
      return std::min(std::max(given < 0 ? given + size : given, lowest),
                      step > 0 ? size : size - 1);
    };
    const int64_t start = position(starts[i], 0);
    const int64_t distance =
        step > 0 ? position(ends[i], 0) - start : start - position(ends[i], -1);
    x = node.builder().slice(x, axes[i], start,
                             ceil_div(std::max<int64_t>(distance, 0), std::abs(step)), step);
  }
  return {x};
}

Values expand(OnnxNode& node) {
  const Value x = node.input(0);
  const Shape given = to_shape(node.constant_input(1).integers());
  return {node.builder().broadcast(x, broadcast_shapes(node.builder().shape(x), given))};
}

Values tile(OnnxNode& node) {
  return {compose::tile(node.builder(), node.input(0), node.constant_input(1).integers())};
}

Values pad(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t rank = builder.rank(x);
  const Ints pads = present(node.moved_ints("pads", 1, 11), "pads");
  const Ints axes =
      compose::normalize_axes(node.moved_ints("axes", 3, 0).value_or(iota(0, rank)), rank);
  require(pads.size() == 2 * axes.size(), "expected {} pads, and got {}", 2 * axes.size(), pads);
  Ints before(rank, 0);
  Ints after(rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[i + axes.size()];
  }
  std::optional<Value> value =
      node.opset() < 11 ? builder.scalar(x, node.real("value", 0)) : node.optional_input(2);
  if (value && builder.type(*value).is_empty()) value.reset();
  const auto modes = names_of(op::PadMode{});
  const auto mode =
      std::ranges::find(modes, node.word("mode", {modes.begin(), modes.end()})) - modes.begin();
  return {builder.pad(x, before, after, static_cast<op::PadMode>(mode), value)};
}

/// DepthToSpace and SpaceToDepth go between [n, channels * b * b, h, w] and [n, channels, h * b, w
/// * b].
struct Blocks {
  Ints deep;
  Ints wide;
  /// The deep tensor with its channels taken apart, and the transpose that makes it the wide one.
  Ints parts;
  Ints order;
};

Blocks describe_blocks(OnnxNode& node, bool input_is_deep) {
  const Ints in = node.builder().sizes(node.input(0));
  const auto block = node.required<int64_t>("blocksize");
  require(in.size() == 4, "expected rank 4, and got rank {}", in.size());
  const int64_t area = checked_multiply(block, block);
  require(
      block >= 1 && (input_is_deep ? in[1] % area == 0 : in[2] % block == 0 && in[3] % block == 0),
      "blocks of {} do not fit the shape {}", block, in);
  const int64_t channels = input_is_deep ? in[1] / area : in[1];
  const int64_t height = input_is_deep ? in[2] : in[2] / block;
  const int64_t width = input_is_deep ? in[3] : in[3] / block;
  const bool channels_lead = node.word("mode", {"DCR", "CRD"}) == "CRD";
  return {{in[0], checked_multiply(channels, area), height, width},
          {in[0], channels, height * block, width * block},
          channels_lead ? Ints{in[0], channels, block, block, height, width}
                        : Ints{in[0], block, block, channels, height, width},
          channels_lead ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 3, 4, 1, 5, 2}};
}

Values depth_to_space(OnnxNode& node) {
  Builder& builder = node.builder();
  const Blocks blocks = describe_blocks(node, true);
  const Value parts = builder.reshape(node.input(0), to_shape(blocks.parts));
  return {builder.reshape(builder.transpose(parts, blocks.order), to_shape(blocks.wide))};
}

Values space_to_depth(OnnxNode& node) {
  Builder& builder = node.builder();
  const Blocks blocks = describe_blocks(node, false);
  const Value parts =
      builder.reshape(node.input(0), to_shape(permuted(blocks.parts, blocks.order)));
  return {builder.reshape(builder.transpose(parts, inverse_permutation(blocks.order)),
                          to_shape(blocks.deep))};
}

Values crop_or_pad_centre(OnnxNode& node) {
  Builder& builder = node.builder();
  const Ints sizes = builder.sizes(node.input(0));
  const Ints wanted = node.constant_input(1).integers();
  const Ints axes = compose::normalize_axes(
      node.attribute<Ints>("axes").value_or(iota(0, std::ssize(sizes))), std::ssize(sizes));
  require(wanted.size() == axes.size(), "expected {} sizes, and got {}", axes.size(), wanted);
  Ints before(sizes.size(), 0);
  Ints after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t change = Dim(wanted[i]).value() - sizes[axes[i]];
    before[axes[i]] = change / 2;
    after[axes[i]] = change - change / 2;
  }
  return {builder.pad(node.input(0), before, after)};
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", crop_or_pad_centre},
    {"Concat", concat},
    {"DepthToSpace", depth_to_space},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Identity", identity, kOwnTypes},
    {"Pad", pad},
    {"Reshape", reshape},
    {"Slice", slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Operator> movement_operators() { return kOperators; }

}  // namespace nncc::onnx_import
