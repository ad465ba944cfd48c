#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

template <typename List>
List present(std::optional<List> values, std::string_view what) {
  if (!values) fail("its {} are missing", what);
  return *std::move(values);
}

Values identity(OnnxNode& node) { return {node.input(0)}; }

Values reshape(OnnxNode& node) {
  const Value x = node.input(0);
  const Shape before = node.builder().shape(x);
  const bool zero_copies = !node.flag("allowzero");
  Formulas sizes = node.sizes_input(1);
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
  const Dim size = builder.shape(x)[axis];
  const int64_t count = node.output_count();
  require(node.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Formulas lengths = node.moved_sizes("split", 1, 13).value_or(Formulas());
  if (lengths.empty()) {
    if (node.opset() < 18) {
      builder.check(equal(size % count, 0),
                    fmt::format("cannot split {} into {} equal parts", size, count));
    }
    lengths.assign(count, ceil_div(size, count));
    lengths.back() = size - (count - 1) * lengths[0];
  }
  require(std::ssize(lengths) == count, "it has {} outputs, and the lengths {}", count, lengths);
  return compose::split(builder, x, axis, lengths);
}

Values slice(OnnxNode& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  const auto bounds = [&](std::string_view name, size_t index) {
    if (node.opset() < 10) return present(node.moved_sizes(name, index, 10), name);
    const int64_t reach = sizes.empty() ? 0 : std::ranges::max(highest_sizes(sizes)) + 1;
    return compose::clamped_integers(builder, node.input(index), -reach, reach);
  };
  const Formulas starts = bounds("starts", 1);
  const Formulas ends = bounds("ends", 2);
  const Ints axes = compose::normalize_axes(
      node.moved_ints("axes", 3, 10).value_or(iota(0, std::ssize(starts))), std::ssize(sizes));
  const Ints steps = node.moved_ints("steps", 4, 0).value_or(Ints(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts, ends, axes and steps differ in length");

  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python's, a slice that goes backwards from before the start takes the first element.
    const Formula start = steps[i] < 0 ? max(starts[i], -sizes[axes[i]]) : starts[i];
    x = compose::slice_between(builder, x, axes[i], start, ends[i], steps[i]);
  }
  return {x};
}

Values expand(OnnxNode& node) {
  Builder& builder = node.builder();
  Shape wanted = compose::checked_sizes(builder, node.sizes_input(1));
  const int64_t rank = std::max(builder.rank(node.input(0)), std::ssize(wanted));
  const Value x = builder.raise_rank(node.input(0), rank);
  wanted.insert(wanted.begin(), rank - std::ssize(wanted), 1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (wanted[axis] == 1) wanted[axis] = builder.shape(x)[axis];
  }
  return {builder.broadcast(x, wanted)};
}

Values tile(OnnxNode& node) {
  return {compose::tile(node.builder(), node.input(0), node.sizes_input(1))};
}

Values pad(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t rank = builder.rank(x);
  const Formulas pads = present(node.moved_sizes("pads", 1, 11), "pads");
  const Ints axes =
      compose::normalize_axes(node.moved_ints("axes", 3, 0).value_or(iota(0, rank)), rank);
  require(pads.size() == 2 * axes.size(), "expected {} pads, and got {}", 2 * axes.size(), pads);
  Formulas before(rank);
  Formulas after(rank);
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
  return {builder.pad_by(x, before, after, static_cast<op::PadMode>(mode), value)};
}

/// DepthToSpace and SpaceToDepth go between [n, channels * b * b, h, w] and [n, channels, h * b, w
/// * b].
struct Blocks {
  Shape deep;
  Shape wide;
  /// The deep tensor with its channels taken apart, and the transpose that makes it the wide one.
  Shape parts;
  Ints order;
};

Blocks describe_blocks(OnnxNode& node, bool input_is_deep) {
  const Shape in = node.builder().shape(node.input(0));
  const auto block = node.required<int64_t>("blocksize");
  require(in.size() == 4, "expected rank 4, and got rank {}", in.size());
  const int64_t area = checked_multiply(block, block);
  require(block >= 1 && (input_is_deep ? may_divide(in[1], area)
                                       : may_divide(in[2], block) && may_divide(in[3], block)),
          "blocks of {} do not fit the shape {}", block, in);
  const Dim channels = in[1] / (input_is_deep ? area : 1);
  const Dim height = in[2] / (input_is_deep ? 1 : block);
  const Dim width = in[3] / (input_is_deep ? 1 : block);
  const bool channels_lead = node.word("mode", {"DCR", "CRD"}) == "CRD";
  return {{in[0], channels * area, height, width},
          {in[0], channels, height * block, width * block},
          channels_lead ? Shape{in[0], channels, block, block, height, width}
                        : Shape{in[0], block, block, channels, height, width},
          channels_lead ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 3, 4, 1, 5, 2}};
}

Values depth_to_space(OnnxNode& node) {
  Builder& builder = node.builder();
  const Blocks blocks = describe_blocks(node, true);
  const Value parts = builder.reshape(node.input(0), blocks.parts);
  return {builder.reshape(builder.transpose(parts, blocks.order), blocks.wide)};
}

Values space_to_depth(OnnxNode& node) {
  Builder& builder = node.builder();
  const Blocks blocks = describe_blocks(node, false);
  const Value parts = builder.reshape(node.input(0), permuted(blocks.parts, blocks.order));
  return {
      builder.reshape(builder.transpose(parts, inverse_permutation(blocks.order)), blocks.deep)};
}

Values crop_or_pad_centre(OnnxNode& node) {
  Builder& builder = node.builder();
  const Shape sizes = builder.shape(node.input(0));
  const Shape wanted = compose::checked_sizes(builder, node.sizes_input(1));
  const Ints axes = compose::normalize_axes(
      node.attribute<Ints>("axes").value_or(iota(0, std::ssize(sizes))), std::ssize(sizes));
  require(wanted.size() == axes.size(), "expected {} sizes, and got {}", axes.size(), wanted);
  Formulas before(sizes.size());
  Formulas after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Formula change = wanted[i] - sizes[axes[i]];
    before[axes[i]] = max(change, 0) / 2 - max(-change, 0) / 2;
    after[axes[i]] = change - before[axes[i]];
  }
  return {builder.pad_by(node.input(0), before, after)};
}

constexpr Operator kMovementOperators[] = {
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

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace nncc::onnx_import
