// Products of 8-bit integers. Neighbours along the depth are taken together as one word, so that
// the direct product sees a shallower matrix of words and multiplies those with a Dot.

#include "schedules/halide/scalar.h"
#include "schedules/templates/declarations.h"
#include "schedules/templates/direct.h"
#include "schedules/templates/padded_copy.h"

namespace nncc {
namespace {

struct Method {
  Dot dot;
  /// How many integers make a word.
  int64_t group;
  /// Of the input as it is multiplied. As int16 it has lost its zero point; as bytes it has not.
  DType left;
  DType right;

  DType word_of(DType part) const {
    if (group == 1) return part;
    return group * byte_size(part) == 4 ? DType::Int32 : DType::Int16;
  }
};

const Layout& weights_of(const Workload& workload) { return workload.operands[1].layout; }

/// Channels are padded to whole words at their end, and so not within groups.
bool has_words_of(const Workload& workload, int64_t group) {
  return workload.is_integer_product() && workload.operands[1].is_constant &&
         (workload.anchor_as<op::Conv>()->groups == 1 ||
          weights_of(workload).sizes.end()[-2] % group == 0);
}

/// Empty unless the channels make whole words where they lie.
std::optional<Layout> in_words(Layout layout, const Method& method) {
  const int64_t last = layout.rank() - 1;
  if (layout.strides[last].highest() > 1 || layout.sizes[last] % method.group != 0 ||
      (method.group > 1 && layout.strides[last] != 1))
    return std::nullopt;
  layout.sizes[last] = layout.sizes[last] / method.group;
  for (Dim& stride : std::span(layout.strides).first(last)) {
    if (stride % method.group != 0) return std::nullopt;
    stride = stride / method.group;
  }
  return Layout::strided(method.word_of(layout.dtype), layout.sizes, layout.strides);
}

Ints word_sizes(Ints weights, const Method& method) {
  weights.end()[-2] = ceil_div(weights.end()[-2], method.group);
  return weights;
}

Tensor weights_in_words(const Tensor& weights, const Method& method) {
  const Ints sizes = word_sizes(weights.sizes(), method);
  const int64_t depth = weights.sizes().end()[-2];
  const int64_t columns = sizes.back();
  const Ints values = weights.integers();
  Ints parts(product(sizes) * method.group, 0);
  for (int64_t row = 0; row < weights.count() / columns; ++row) {
    const int64_t k = row % depth;
    const int64_t word_row = row / depth * sizes.end()[-2] + k / method.group;
    for (int64_t column = 0; column < columns; ++column)
      parts[(word_row * columns + column) * method.group + k % method.group] =
          values[row * columns + column];
  }
  return {method.word_of(method.right), sizes,
          std::string(Tensor::of_integers(method.right, {std::ssize(parts)}, parts).bytes())};
}

Tensor column_sums(const Tensor& weights) {
  Ints sums(weights.sizes().back(), 0);
  size_t column = 0;
  for (const int8_t weight : weights.elements<int8_t>()) {
    sums[column] += weight;
    if (++column == sums.size()) column = 0;
  }
  return Tensor::of_integers(DType::Int32, {std::ssize(sums)}, sums);
}

/// The workload with operands of words. Its input is in the temporary if `preparation` has a phase.
Workload to_words(const Workload& workload, const Method& method, const CpuModel& cpu,
                  Plan& preparation) {
  Workload words = workload;
  auto& conv = std::get<op::Conv>(words.anchor.value());
  const Layout& input = workload.operands[0].layout;
  std::optional<Layout> layout = in_words(input, method);
  if (!layout || input.dtype != method.left || conv.window.has_padding()) {
    const PaddedCopy copy =
        plan_padded_copy(workload, conv.window, cpu, Region::temporary(), method.left,
                         round_up(input.sizes.back().value(), method.group));
    preparation = {.phases = {copy.phase}, .temporary_bytes = copy.padded.type().bytes()};
    layout = in_words(copy.padded, method);
    conv.window.pads_before = conv.window.pads_after = Ints(conv.window.rank(), 0);
  }
  words.operands[0].layout = layout.value();
  words.operands[1].layout =
      Layout::dense(method.word_of(method.right),
                    to_shape(word_sizes(to_sizes(weights_of(workload).sizes), method)));
  return words;
}

Plan plan_with(const Method& method, const Workload& workload, const CpuModel& cpu,
               Chooser& chooser) {
  Plan preparation;
  DirectProduct direct{to_words(workload, method, cpu, preparation)};
  Contraction& contraction = direct.contraction = describe_contraction(direct.workload, cpu);
  contraction.shape.dot = method.dot;
  if (!preparation.phases.empty()) contraction.left_region = Region::temporary();
  contraction.preparation = preparation;
  const CpuModel multiplier = choose_integer_vectors(contraction.shape, cpu, chooser);
  direct.tiling = choose_tiling(contraction.shape, multiplier, chooser);

  const int64_t panels_bytes = direct.tiling.packed_bytes().value();
  const bool has_zero_point = is_byte(method.left);
  if (has_zero_point) {
    // The sum of (x - zero) * w is that of x * w, less zero times the sum of the column's weights.
    direct.initial_sum = [=, input = workload.operands[0].layout.dtype](Nest& nest,
                                                                        const Expr& column) {
      const Expr zero =
          convert_integer(nest, input, method.left, nest.load(Region::of_operand(2), input, 0));
      return -Halide::cast<int>(zero) *
             nest.load(Region::of_operand(1), DType::Int32, number(panels_bytes / 4) + column);
    };
  }
  Plan plan = plan_direct_product(direct, cpu, multiplier, chooser);
  plan.packings[1] = {
      panels_bytes + (has_zero_point ? 4 * workload.result.sizes.back().value() : 0),
      [=](const Tensor& weights) {
        std::string bytes = direct.pack(weights_in_words(weights, method));
        if (has_zero_point) bytes += column_sums(weights).bytes();
        return bytes;
      }};
  return plan;
}

std::optional<Dot> quad_dot(const Workload& workload, const CpuModel& cpu) {
  const int64_t magnitude = workload.operands[1].bounds.magnitude;
  if (cpu.has_unsigned_dots) return Dot::UnsignedQuads;
  if (cpu.has_saturating_dots && magnitude <= 64) return Dot::SmallQuads;
  if (!cpu.has_lane_fma) return std::nullopt;
  return !cpu.has_signed_dots && magnitude <= 127 ? Dot::SymmetricQuads : Dot::SignedQuads;
}

}  // namespace

bool dot_quads_applies(const Workload& workload, const CpuModel& cpu) {
  return has_words_of(workload, 4) && weights_of(workload).dtype == DType::Int8 &&
         quad_dot(workload, cpu);
}

Plan plan_dot_quads(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const DType left = cpu.has_pair_dots ? DType::UInt8 : DType::Int8;
  return plan_with({quad_dot(workload, cpu).value(), 4, left, DType::Int8}, workload, cpu, chooser);
}

bool dot_pairs_applies(const Workload& workload, const CpuModel& cpu) {
  return cpu.has_pair_dots && has_words_of(workload, 2);
}

Plan plan_dot_pairs(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const DType right = weights_of(workload).dtype;
  return plan_with({right == DType::Int8 ? Dot::NarrowPairs : Dot::Pairs, 2, DType::Int16, right},
                   workload, cpu, chooser);
}

bool wide_dot_pairs_applies(const Workload& workload, const CpuModel& cpu) {
  return dot_pairs_applies(workload, cpu) && weights_of(workload).dtype == DType::Int8;
}

Plan plan_wide_dot_pairs(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  return plan_with({Dot::Pairs, 2, DType::Int16, DType::Int16}, workload, cpu, chooser);
}

bool widening_applies(const Workload& workload, const CpuModel&) {
  return has_words_of(workload, 1);
}

Plan plan_widening(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  return plan_with({Dot::Single, 1, DType::Int16, weights_of(workload).dtype}, workload, cpu,
                   chooser);
}

}  // namespace nncc
