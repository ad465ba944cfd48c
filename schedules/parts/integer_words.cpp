#include "schedules/parts/integer_words.h"

#include "schedules/parts/padded_copy.h"
#include "schedules/parts/zero_point.h"

namespace nncc {
namespace {

const Layout& weights_of(const Workload& workload) { return workload.operands[1].layout; }

/// Empty unless the channels make whole words where they lie.
std::optional<Layout> in_words(Layout layout, const WordMethod& method) {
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

Ints word_sizes(Ints weights, const WordMethod& method) {
  weights.end()[-2] = ceil_div(weights.end()[-2], method.group);
  return weights;
}

}  // namespace

bool has_words_of(const Workload& workload, int64_t group) {
  return workload.is_integer_product() && workload.operands[1].is_constant &&
         (workload.anchor_as<op::Conv>()->groups == 1 ||
          weights_of(workload).sizes.end()[-2] % group == 0);
}

WordProduct to_words(const Workload& workload, const WordMethod& method, const CpuModel& cpu) {
  Workload words = workload;
  Plan preparation;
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
  Contraction contraction = describe_contraction(words, cpu);
  if (!preparation.phases.empty()) contraction.left_region = Region::temporary();
  contraction.preparation = std::move(preparation);
  return {std::move(words), std::move(contraction)};
}

Tensor weights_in_words(const Tensor& weights, const WordMethod& method) {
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

Expr zero_point_term(Nest& nest, DType input, DType multiplied_as, int64_t weights_bytes,
                     const Expr& column) {
  const Expr zero = convert_integer(nest, input, multiplied_as, load_zero_point(nest, input));
  return -Halide::cast<int>(zero) *
         nest.load(Region::of_operand(1), DType::Int32, number(weights_bytes / 4) + column);
}

}  // namespace nncc
