#include <algorithm>

#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"
#include "support/budget.h"

namespace nncc::tensorflow {
namespace {

Values identity(Node& node) {
  node.ignore("message");
  node.ignore("shape");  // Of a placeholder with a default, and so of what might be fed instead.
  return {node.input(0)};
}

Values check_numerics(Node& node) {
  node.drop_check();
  return identity(node);
}

Values ensure_shape(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  // A shape whose rank is unknown is a word.
  if (node.has_attribute<std::string>("shape")) return identity(node);
  const Ints wanted = node.required<Ints>("shape");
  const Shape shape = builder.shape(x);
  const std::string message =
      fmt::format("shape {} is not the {} that is demanded{}", shape, wanted, builder.in_source());
  require(wanted.size() == shape.size(), "{}", message);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (wanted[axis] >= 0) builder.check(equal(shape[axis], wanted[axis]), message);
  }
  return {x};
}

Values reshape(Node& node) {
  // Older TFLite files have the shape as an option, in which {0} stands for a scalar.
  const Ints stated = node.attribute<Ints>("new_shape").value_or(Ints());
  Formulas sizes = stated == Ints{0} ? Formulas() : Formulas(stated.begin(), stated.end());
  const std::optional<Value> given = node.optional_input(1);
  if (!node.is_lite() || (given && node.builder().rank(*given) == 1)) sizes = node.sizes_input(1);
  return {compose::reshape_inferring(node.builder(), node.input(0), sizes)};
}

Values squeeze(Node& node) {
  return {compose::squeeze(node.builder(), node.input(0),
                           node.attribute<Ints>("squeeze_dims").value_or(Ints()))};
}

Values expand_dims(Node& node) {
  return {compose::insert_axes(node.builder(), node.input(0), {node.int_input(1)})};
}

Values transpose(Node& node) {
  const Value x = node.input(0);
  return {node.builder().transpose(
      x, compose::normalize_axes(node.ints_input(1), node.builder().rank(x)))};
}

Values joined(Builder& builder, const Values& parts, int64_t axis) {
  require(!parts.empty(), "it has nothing to join");
  return {builder.concat(parts, normalize_axis(axis, builder.rank(parts[0])))};
}

template <bool kAxisComesFirst>
Values concat_with_axis(Node& node) {
  Values parts = node.all_inputs();
  const size_t axis = kAxisComesFirst ? 0 : parts.size() - 1;
  parts.erase(parts.begin() + static_cast<int64_t>(axis));
  return joined(node.builder(), parts, node.int_input(axis));
}

Values concat(Node& node) {
  node.ignore("shape");
  return joined(node.builder(), node.all_inputs(), node.integer("axis", 0));
}

Values pack(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  Values parts = node.all_inputs();
  for (Value& part : parts) part = compose::insert_axes(node.builder(), part, {axis});
  return joined(node.builder(), parts, axis);
}

Values unpack(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t axis = normalize_axis(node.integer("axis", 0), builder.rank(x));
  const int64_t size = builder.shape(x)[axis].value();
  require(node.integer("num", size) == size, "num is not the size of the axis, {}", size);
  Budget::spend_on_list(size);
  Values parts = compose::split(builder, x, axis, Formulas(size, 1));
  for (Value& part : parts) part = compose::drop_axes(builder, part, {axis});
  return parts;
}

Values split_evenly(Node& node) {
  const Value x = node.input(1);
  const int64_t axis = node.axis_input(0, x);
  const Dim size = node.builder().shape(x)[axis];
  const auto count = node.required<int64_t>("num_split");
  require(count >= 1 && count <= std::max<int64_t>(size.highest(), 1024),
          "cannot split {} into {} parts", size, count);
  Budget::spend_on_list(count);
  return compose::split(node.builder(), x, axis, Formulas(count, size / count));
}

Values split_by_lengths(Node& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis_input(2, x);
  Formulas lengths = node.sizes_input(1);
  node.ignore("num_split");
  if (const auto open = std::ranges::find(lengths, -1); open != lengths.end()) {
    *open = node.builder().shape(x)[axis] - 1 -
            std::accumulate(lengths.begin(), lengths.end(), Formula());
  }
  return compose::split(node.builder(), x, axis, lengths);
}

Values tile(Node& node) {
  return {compose::tile(node.builder(), node.input(0), node.sizes_input(1))};
}

Values broadcast_to(Node& node) {
  return {node.builder().broadcast(node.input(0), node.shape_input(1))};
}

Values reverse(Node& node) {
  Value x = node.input(0);
  for (const int64_t axis : compose::normalize_axes(node.ints_input(1), node.builder().rank(x)))
    x = compose::reverse(node.builder(), x, axis);
  return {x};
}

Values roll(Node& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const Ints shifts = node.ints_input(1);
  const Ints axes = node.ints_input(2);
  require(shifts.size() == axes.size(), "it has {} shifts for {} axes", shifts.size(), axes.size());
  for (size_t i = 0; i < axes.size() && !builder.type(x).is_empty(); ++i) {
    const int64_t axis = normalize_axis(axes[i], builder.rank(x));
    const Dim size = builder.shape(x)[axis];
    const Formula moved = min(max(shifts[i] % size, 0), size);
    const Values parts = compose::split(builder, x, axis, {size - moved, moved});
    x = builder.concat({parts[1], parts[0]}, axis);
  }
  return {x};
}

struct Pads {
  Formulas before;
  Formulas after;
};

Pads read_pads(Node& node) {
  const Shape pairs = node.shape_input(1);
  require(std::ssize(pairs) == 2 * node.builder().rank(node.input(0)),
          "expected two pads for each axis, and got {}", pairs);
  Pads pads;
  for (size_t i = 0; i < pairs.size(); ++i)
    (i % 2 == 0 ? pads.before : pads.after).push_back(pairs[i]);
  return pads;
}

Values pad(Node& node) {
  const auto [before, after] = read_pads(node);
  return {node.builder().pad_by(node.input(0), before, after, op::PadMode::Constant,
                                node.optional_input(2))};
}

Values mirror_pad(Node& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const auto [before, after] = read_pads(node);
  if (node.word("mode", {"REFLECT", "SYMMETRIC"}) == "REFLECT")
    return {builder.pad_by(x, before, after, op::PadMode::Reflect)};
  for (int64_t axis = 0; axis < builder.rank(x); ++axis) {
    const Dim size = builder.shape(x)[axis];
    builder.check(less(max(before[axis], after[axis]), size + 1), "a pad is longer than its axis");
    x = builder.concat({builder.slice(x, axis, before[axis] - 1, before[axis], -1), x,
                        builder.slice(x, axis, size - 1, after[axis], -1)},
                       axis);
  }
  return {x};
}

constexpr Operator kMovementOperators[] = {
    {"BroadcastTo", "BROADCAST_TO", broadcast_to},
    // A variable's handle stands for its value, and sparse weights are made dense as they are read.
    {"Exit Identity PlaceholderWithDefault PreventGradient ReadVariableOp "
     "RefExit RefIdentity Snapshot StopGradient",
     "DENSIFY READ_VARIABLE", identity},
    {"CheckNumerics", "", check_numerics},
    {"Concat", "", concat_with_axis<true>},
    {"ConcatV2", "", concat_with_axis<false>},
    {"EnsureShape", "", ensure_shape},
    {"ExpandDims", "EXPAND_DIMS", expand_dims},
    {"MirrorPad", "MIRROR_PAD", mirror_pad},
    {"Pack", "PACK", pack},
    {"Pad PadV2", "PAD PADV2", pad},
    {"ParallelConcat", "CONCATENATION", concat},
    {"Reshape", "RESHAPE", reshape},
    {"ReverseV2", "REVERSE_V2", reverse},
    {"Roll", "", roll},
    {"Split", "SPLIT", split_evenly},
    {"SplitV", "SPLIT_V", split_by_lengths},
    {"Squeeze", "SQUEEZE", squeeze},
    {"Tile", "TILE", tile},
    {"Transpose", "TRANSPOSE", transpose},
    {"Unpack", "UNPACK", unpack},
};

}  // namespace

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace nncc::tensorflow
