#include "schedules/parts/integer_words.h"

#include "schedules/parts/padded_copy.h"
#include "schedules/parts/zero_point.h"

namespace nncc {
namespace {

const Layout& weights_of(const Workload& workload) { return workload.operands[1].layout; }

/// Empty unless the channels make whole words where they lie.
std::optional<Layout> in_words(Layout layout, int64_t depth) {
  const int64_t last = layout.rank() - 1;
  if (layout.strides[last].highest() > 1 || layout.sizes[last] % depth != 0 ||
      (depth > 1 && layout.strides[last] != 1))
    return std::nullopt;
  layout.sizes[last] = layout.sizes[last] / depth;
  for (Dim& stride : std::span(layout.strides).first(last)) {
    if (stride % depth != 0) return std::nullopt;
    stride = stride / depth;
  }
  return Layout::strided(packing::Words{depth, layout.dtype}.word(), layout.sizes, layout.strides);
}

}  // namespace

bool has_words_of(const Workload& workload, int64_t group) {
  return workload.is_integer_product() && workload.operands[1].is_constant &&
         (workload.anchor_as<op::Conv>()->groups == 1 ||
          weights_of(workload).sizes.end()[-2] % group == 0);
}

WordProduct to_words(const Workload& workload, DType left, const packing::Words& right,
                     const CpuModel& cpu) {
  Workload words = workload;
  Plan preparation;
  auto& conv = std::get<op::Conv>(words.anchor.value());
  const Layout& input = workload.operands[0].layout;
  std::optional<Layout> layout = in_words(input, right.depth);
  if (!layout || input.dtype != left || conv.window.has_padding()) {
    const PaddedCopy copy = plan_padded_copy(workload, conv.window, cpu, Region::temporary(), left,
                                             round_up(input.sizes.back().value(), right.depth));
    preparation = {.phases = {copy.phase}, .temporary_bytes = copy.padded.type().bytes()};
    layout = in_words(copy.padded, right.depth);
    conv.window.pads_before = conv.window.pads_after = Ints(conv.window.rank(), 0);
  }
  words.operands[0].layout = layout.value();
  words.operands[1].layout =
      Layout::dense(right.word(), to_shape(right.sizes_of(to_sizes(weights_of(workload).sizes))));
  Contraction contraction = describe_contraction(words, cpu);
  if (!preparation.phases.empty()) contraction.left_region = Region::temporary();
  contraction.preparation = std::move(preparation);
  return {std::move(words), std::move(contraction)};
}

Expr zero_point_term(Nest& nest, DType input, DType multiplied_as, int64_t weights_bytes,
                     const Expr& column) {
  const Expr zero = convert_integer(nest, input, multiplied_as, load_zero_point(nest, input));
  return -Halide::cast<int>(zero) *
         nest.load(Region::of_operand(1), DType::Int32, number(weights_bytes / 4) + column);
}

}  // namespace nncc
