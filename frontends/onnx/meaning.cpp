#include "frontends/onnx/meaning.h"

#include "frontends/compose/shapes.h"
#include "frontends/onnx/onnx-ml.pb.h"

namespace nncc::onnx_import {

Meaning Meaning::of_type(int64_t data_type) {
  using Proto = onnx::TensorProto;
  using compose::SmallFloat;
  using enum SmallFloat::Specials;
  static const std::map<int64_t, Meaning> kMeanings = {
      {Proto::INT4, {narrow_integer_named("int4")}},
      {Proto::UINT4, {narrow_integer_named("uint4")}},
      {Proto::INT2, {narrow_integer_named("int2")}},
      {Proto::UINT2, {narrow_integer_named("uint2")}},
      {Proto::FLOAT8E4M3FN, {.small_float = SmallFloat{4, 3, 7, NanAtTheEnd}}},
      {Proto::FLOAT8E4M3FNUZ, {.small_float = SmallFloat{4, 3, 8, NanForNegativeZero}}},
      {Proto::FLOAT8E5M2, {.small_float = SmallFloat{5, 2, 15, AsIeee}}},
      {Proto::FLOAT8E5M2FNUZ, {.small_float = SmallFloat{5, 2, 16, NanForNegativeZero}}},
      {Proto::FLOAT8E8M0, {.small_float = SmallFloat{8, 0, 127, NanAtTheEnd}}},
      {Proto::FLOAT4E2M1, {.small_float = SmallFloat{2, 1, 1, None}}},
      {Proto::STRING, {.is_text = true}}};
  return kMeanings.contains(data_type) ? kMeanings.at(data_type) : Meaning();
}

Meaning Meaning::for_result(DType dtype) const {
  Meaning kept = *this;
  if (!is_byte(dtype)) kept.narrow.reset();
  if (dtype != DType::Float32) kept.small_float.reset();
  kept.is_text &= dtype == DType::Int64;
  return kept;
}

Tensor Labels::numbers_of(const std::vector<std::string>& strings, const Ints& sizes) {
  require(std::ssize(strings) == product(sizes), "a tensor of shape {} has {} strings", sizes,
          strings.size());
  Ints numbers;
  for (const std::string& text : strings) {
    const auto [entry, is_new] = numbers_.emplace(text, std::ssize(strings_));
    if (is_new) strings_.push_back(text);
    numbers.push_back(entry->second);
  }
  return Tensor::of_integers(DType::Int64, sizes, numbers);
}

Value stack_items(Builder& builder, const Values& items) {
  if (items.empty()) return builder.constant(Tensor(DType::Bool, {0}, {}));
  Values rows;
  for (const Value item : items) {
    const Shape shape = builder.shape(items[0]);
    require(std::ranges::equal(builder.shape(item), shape,
                               [](const Dim& a, const Dim& b) { return may_equal(a, b); }),
            "here the tensors of a sequence must have one shape, and they have {} and {}", shape,
            builder.shape(item));
    rows.push_back(compose::insert_axes(builder, builder.expect(item, shape), {0}));
  }
  return builder.concat(rows, 0);
}

Value typed_like(Builder& builder, Value sequence, const TensorType& like) {
  if (builder.type(sequence) != TensorType{DType::Bool, {0}} || like.rank() == 0) return sequence;
  Shape shape = like.shape;
  shape[0] = 0;
  return builder.broadcast(builder.constant(Tensor::scalar(like.dtype, 0)), shape);
}

}  // namespace nncc::onnx_import
