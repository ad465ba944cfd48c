// A bilinear resize works on the integers as they are, with no regard to their scales.
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/integers/kernel.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// Vectors become the columns of a table for op::Resize.
Value columns(const std::vector<Term>& vectors, DType dtype) {
  Builder& builder = *vectors[0].builder;
  Values parts;
  for (const Term& vector : vectors)
    parts.push_back(compose::insert_axes(builder, vector.cast(dtype).value, {1}));
  return builder.concat(parts, 1);
}

/// Signed integers take steps that are whole 1024ths of a pixel, and are rounded once.
Term in_fixed_point(const Term& x, const std::array<ResizedAxis, 2>& axes) {
  constexpr int kBits = 10;
  constexpr int64_t kOne = 1 << kBits;
  Builder& builder = *x.builder;
  const DType wide = is_byte(x.dtype()) ? DType::Int32 : DType::Int64;
  Values operands = {x.cast(wide).value};
  for (const auto& [from, to, corner, has_half_pixels] : axes) {
    const Term index{&builder, compose::positions(builder, to, 0, 1, DType::Int64)};
    const Formula step = (kOne * (from - corner) + (to - corner) / 2) / (to - corner);
    const Formula shift = has_half_pixels ? step / 2 - kOne / 2 : Formula(0);
    const Term place = index * index.of(step) + index.of(shift);
    const Term first = place.apply(ShiftRight, index.of(kBits));
    const Term share = place - first * kOne;
    operands.push_back(columns({first, first + 1}, DType::Int32));
    operands.push_back(columns({index.of(double{kOne}) - share, share}, wide));
  }
  return shifted_right({&builder, builder.add(op::Resize{{1, 2}}, operands)}, 2 * kBits);
}

/// The two pixels around each result.
struct Neighbours {
  Term first;
  Term second;
  Term first_weight;
  Term second_weight;
};

Neighbours neighbours_on(Builder& builder, const ResizedAxis& axis) {
  // None is negative. The bound keeps the product and the difference from becoming one FMA.
  const Term position = axis.positions(builder);
  const Term place = position.apply(Max, position.of(0)) - (axis.has_half_pixels ? 0.5 : 0);
  const Term last = place.of(axis.from - 1);
  const Term first = place.apply(Floor).apply(Max, place.of(0));
  return {first.apply(Min, last), place.apply(Ceil).apply(Min, last), place.of(1) - (place - first),
          place - first};
}

/// Each of four pixels is weighted for its row and then for its column, and they are added in turn.
Term in_floats(const Term& x, const std::array<ResizedAxis, 2>& axes) {
  Builder& builder = *x.builder;
  const Neighbours down = neighbours_on(builder, axes[0]);
  const Neighbours across = neighbours_on(builder, axes[1]);
  const auto weighted_rows = [&](const Term& rows, const Term& weights) {
    const Value places = columns({rows}, DType::Int32);
    const Term picked{&builder, builder.add(op::Resize{{1}}, {x.value, places, places})};
    const Term factors{&builder, compose::insert_axes(builder, weights.value, {1, 2})};
    return (picked.cast(DType::Float32) * factors).value;
  };
  const Value side_by_side = builder.concat({weighted_rows(down.first, down.first_weight),
                                             weighted_rows(down.second, down.second_weight)},
                                            2);
  const Term width = across.first.of(Formula(axes[1].from));
  const Value places = columns(
      {across.first, across.first + width, across.second, across.second + width}, DType::Int32);
  const Value weights = columns(
      {across.first_weight, across.first_weight, across.second_weight, across.second_weight},
      DType::Float32);
  return Term{&builder, builder.add(op::Resize{{2}}, {side_by_side, places, weights})} + 0.5;
}

std::optional<Value> bilinear(const IntegerNode& node) {
  const Term x = node.operand(0).integers;
  const std::array<ResizedAxis, 2> axes = read_resized_axes(node.node());
  return (is_unsigned(x.dtype()) ? in_floats : in_fixed_point)(x, axes).cast(x.dtype()).value;
}

constexpr IntegerKernel kResizeKernels[] = {{"RESIZE_BILINEAR", bilinear}};

}  // namespace

std::span<const IntegerKernel> resize_kernels() { return kResizeKernels; }

}  // namespace nncc::tensorflow
