#include "compiler/quantization/knowledge.h"

#include <algorithm>
#include <cmath>

namespace nncc::quantization {
namespace {

using enum ScalarOp;

bool varies_only_along_last_axis(const Builder& builder, Value value) {
  const Shape shape = builder.shape(value);
  return shape.empty() || element_count(shape) == shape.back();
}

/// `parameter` varies along one axis of `before`. Empty if the reshape does not keep that axis.
std::optional<Value> reshape_parameter(Builder& builder, Value parameter, const Shape& before,
                                       const Shape& after) {
  if (!builder.type(parameter).is_fixed()) return std::nullopt;
  const Ints sizes = builder.sizes(parameter);
  if (sizes.empty()) return parameter;
  const int64_t axis = std::ranges::max_element(sizes) - sizes.begin();
  if (product(sizes) != sizes[axis]) return std::nullopt;
  for (size_t i = 0; i < after.size(); ++i) {
    if (after[i] != sizes[axis] || strides_of(after)[i] != strides_of(before)[axis]) continue;
    Shape shape(after.size(), 1);
    shape[i] = after[i];
    return builder.reshape(parameter, shape);
  }
  return std::nullopt;
}

bool all_of(const Builder& builder, Value value, bool (*test)(double)) {
  const std::optional<Tensor> known = builder.constant_value(value);
  return known && std::ranges::all_of(known->reals(), test);
}

bool is_zero(const Builder& builder, Value value) {
  return all_of(builder, value, [](double x) { return x == 0; });
}

}  // namespace

bool only_selects(const Node& node) {
  const auto* pool = node.as<op::Pool>();
  return node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
         node.as<op::Slice>() != nullptr || node.as<op::Broadcast>() != nullptr ||
         node.as<op::Gather>() != nullptr || node.as<op::Expect>() != nullptr ||
         (pool != nullptr && pool->kind == op::PoolKind::Max) ||
         (node.as<op::Pad>() != nullptr && node.inputs.size() == 1);
}

void Knowledge::add(Value old, std::optional<Value> replacement) {
  const Node& node = graph_[old];
  Facts facts{replacement};
  if (!replacement && node.type.dtype == DType::Float32 && !node.inputs.empty()) {
    facts.stored = find_stored(node);
    facts.sums = find_sums(node);
    facts.is_weight = facts.stored && builder_.constant_value(facts.stored->integers);
  }
  facts_.push_back(facts);
  if (!facts.is_weight) value(old);
}

Value Knowledge::value(Value old) {
  if (const std::optional<Value> known = facts_[old.id].value) return *known;
  const Value made = rebuild(old);
  facts_[old.id].value = made;
  return made;
}

std::optional<Stored> Knowledge::bytes(Value old) const {
  const std::optional<Stored>& found = stored(old);
  return found && is_byte(builder_.dtype(found->integers)) && found->encoding.is_uniform(builder_)
             ? found
             : std::nullopt;
}

Value Knowledge::rebuild(Value old) {
  const Node& node = graph_[old];
  if (const std::optional<Stored>& found = stored(old)) {
    if (!facts_[old.id].is_weight) return dequantize(builder_, *found);
    const DType wide = byte_size(builder_.dtype(found->integers)) < 4 ? DType::Int32 : DType::Int64;
    return builder_.apply(Multiply, {builder_.cast(centred(builder_, *found, wide), DType::Float32),
                                     found->encoding.scale});
  }
  if (const std::optional<Sums>& found = sums(old)) {
    return builder_.apply(Multiply,
                          {builder_.cast(found->integers, DType::Float32),
                           builder_.apply(Multiply, {found->left_scale, found->right_scale})});
  }
  if (const std::optional<Value> product = multiply_by_integers(node)) return *product;
  Values inputs;
  for (const Value input : node.inputs) inputs.push_back(value(input));
  return builder_.add(node.op, inputs);
}

std::optional<Stored> Knowledge::find_stored(const Node& node) {
  if (node.as<op::Dequantize>() != nullptr) {
    const Value integers = value(node.inputs[0]);
    if (builder_.shape(integers) != node.type.shape) return std::nullopt;
    return Stored{integers, Encoding::of(builder_, value(node.inputs[1]), value(node.inputs[2]))};
  }
  const std::optional<Stored> first = stored(node.inputs[0]);
  if (!first) return std::nullopt;
  if (node.as<op::Concat>() != nullptr) return join(node);
  if (only_selects(node)) return move(node, *first);
  const bool pads_with_zero = node.as<op::Pad>() != nullptr &&
                              first->encoding.is_uniform(builder_) &&
                              is_zero(builder_, value(node.inputs[1]));
  if (!pads_with_zero) return std::nullopt;
  return Stored{builder_.add(node.op, {first->integers, first->encoding.zero}), first->encoding};
}

std::optional<Stored> Knowledge::move(const Node& node, const Stored& source) {
  // A negative scale would turn a maximum into a minimum.
  if (node.as<op::Pool>() != nullptr &&
      !all_of(builder_, source.encoding.scale, [](double scale) { return scale > 0; }))
    return std::nullopt;
  const auto moved = [&](Value parameter) -> std::optional<Value> {
    if (builder_.rank(parameter) == 0) return parameter;
    if (node.as<op::Transpose>() != nullptr) return builder_.add(node.op, {parameter});
    if (node.as<op::Reshape>() != nullptr)
      return reshape_parameter(builder_, parameter, builder_.shape(source.integers),
                               node.type.shape);
    // A table with a scale for each row.
    const auto* gather = node.as<op::Gather>();
    if (gather == nullptr || builder_.shape(parameter)[gather->axis] == 1) return std::nullopt;
    return builder_.add(node.op, {parameter, value(node.inputs[1])});
  };
  const std::optional<Value> scale = moved(source.encoding.scale);
  const std::optional<Value> zero = moved(source.encoding.zero);
  if (!scale || !zero) return std::nullopt;
  Values inputs = {source.integers};
  if (node.inputs.size() > 1) inputs.push_back(value(node.inputs[1]));
  return Stored{builder_.add(node.op, inputs), {*scale, *zero}};
}

std::optional<Stored> Knowledge::join(const Node& node) {
  Values parts;
  std::optional<Encoding> encoding;
  for (const Value input : node.inputs) {
    const std::optional<Stored> part = bytes(input);
    if (!part || part->encoding != encoding.value_or(part->encoding)) return std::nullopt;
    encoding = part->encoding;
    parts.push_back(part->integers);
  }
  return encoding ? std::optional(Stored{builder_.add(node.op, parts), *encoding}) : std::nullopt;
}

std::optional<Sums> Knowledge::find_sums(const Node& node) {
  const Value first = node.inputs[0];
  if (node.applies(Add)) {
    const bool is_first = sums(first).has_value();
    const Value summed = node.inputs[is_first ? 0 : 1];
    const std::optional<Sums> found = sums(summed);
    if (!found || graph_[summed].type != node.type) return std::nullopt;
    return add_bias(*found, node.inputs[is_first ? 1 : 0]);
  }
  const bool is_matmul = node.as<op::MatMul>() != nullptr;
  if (!is_matmul && node.as<op::Conv>() == nullptr && node.as<op::TransposedConv>() == nullptr)
    return std::nullopt;
  const std::optional<Stored> left = bytes(first);
  const std::optional<Stored> right = stored(node.inputs[1]);
  if (!left || !right || !is_byte(builder_.dtype(right->integers)) ||
      !varies_only_along_last_axis(builder_, right->encoding.scale))
    return std::nullopt;
  return Sums{integer_product(builder_, node.op, *left, *right), left->encoding.scale,
              right->encoding.scale, is_matmul};
}

/// Any other bias than one in the steps of the sums is added as a float.
std::optional<Sums> Knowledge::add_bias(Sums sums, Value bias) {
  const std::optional<Stored> found = stored(bias);
  if (!found || builder_.dtype(found->integers) != DType::Int32) return std::nullopt;
  const Value step = builder_.apply(Multiply, {sums.left_scale, sums.right_scale});
  // A channel that training has left dead may have a scale of 0.
  const auto is_one = [](double ratio) { return std::isnan(ratio) || std::abs(ratio - 1) < 1e-6; };
  if (found->encoding.scale != step &&
      !all_of(builder_, builder_.apply(Divide, {found->encoding.scale, step}), is_one))
    return std::nullopt;
  sums.integers = builder_.apply(Add, {sums.integers, centred(builder_, *found, DType::Int32)});
  return sums;
}

/// Float activations and int8 weights, which then stay int8 in the library.
std::optional<Value> Knowledge::multiply_by_integers(const Node& node) {
  if (node.as<op::MatMul>() == nullptr || !facts_[node.inputs[1].id].is_weight) return std::nullopt;
  const std::optional<Stored> weights = stored(node.inputs[1]);
  if (!weights || builder_.dtype(weights->integers) != DType::Int8 ||
      !is_zero(builder_, weights->encoding.zero) ||
      !varies_only_along_last_axis(builder_, weights->encoding.scale))
    return std::nullopt;
  return builder_.apply(
      Multiply,
      {builder_.add(node.op, {value(node.inputs[0]), weights->integers}), weights->encoding.scale});
}

}  // namespace nncc::quantization
