#include "compiler/program/workload.h"

#include <algorithm>

#include "compiler/ir/text.h"

namespace nncc {
namespace {

std::string crossed(std::span<const Dim> sizes) {
  std::vector<std::string> parts;
  for (const Dim& size : sizes)
    parts.push_back(size.is_constant() ? size.to_string() : '(' + size.without_ranges() + ')');
  return fmt::format("{}", fmt::join(parts, "x"));
}

std::string crossed(const Ints& sizes) { return crossed(to_shape(sizes)); }

std::string window_text(const op::Window& window, const Ints& kernel) {
  const op::Window plain = op::Window::plain(window.rank());
  std::string text = crossed(kernel);
  if (window.strides != plain.strides) text += "/" + crossed(window.strides);
  if (window.dilations != plain.dilations) text += " dilated " + crossed(window.dilations);
  return text;
}

}  // namespace

WeightBounds WeightBounds::of(const Tensor& weights) {
  Ints totals(weights.sizes().back(), 0);
  int64_t largest = 0;
  size_t column = 0;
  for (const int64_t weight : weights.integers()) {
    largest = std::max(largest, std::abs(weight));
    totals[column] += std::abs(weight);
    if (++column == totals.size()) column = 0;
  }
  const int64_t largest_sum = std::ranges::max(totals) * UINT8_MAX;
  WeightBounds bounds;
  for (const int64_t magnitude : {127, 64}) {
    if (largest <= magnitude) bounds.magnitude = magnitude;
  }
  for (const int64_t bits : {29, 25}) {
    if (largest_sum < int64_t{1} << bits) bounds.sum_bits = bits;
  }
  return bounds;
}

void Workload::set_anchor(const Op& op, int64_t operand_count) {
  anchor = op;
  anchor_operands = operand_count;
  kind = nncc::is_irregular(op) ? Kind::Irregular : Kind::Anchored;
  if (std::holds_alternative<op::Conv>(op) && operand_count == 3) kind = Kind::IntegerProduct;
}

Symbols symbols_of(const Workload& workload) {
  Symbols symbols = workload.anchor ? symbols_of(*workload.anchor) : Symbols();
  for (const Workload& link : workload.links) symbols.merge(symbols_of(link));
  for (const Operand& operand : workload.operands) operand.layout.collect_symbols(symbols);
  workload.result.collect_symbols(symbols);
  return symbols;
}

Workload narrowed(Workload workload, const Symbols& ranges) {
  const auto narrow_shape = [&](Shape& shape) {
    for (Dim& size : shape) size = size.narrowed(ranges);
  };
  const auto narrow_layout = [&](Layout& layout) {
    narrow_shape(layout.sizes);
    narrow_shape(layout.strides);
    layout = Layout::strided(layout.dtype, layout.sizes, layout.strides);
  };
  const auto narrow_size = [&](const te::Expr& node) -> std::optional<te::Expr> {
    if (node->kind != te::Kind::Size) return std::nullopt;
    return te::Expr(node->formula.narrowed(ranges));
  };
  for (Workload& link : workload.links) link = narrowed(std::move(link), ranges);
  for (Operand& operand : workload.operands) narrow_layout(operand.layout);
  narrow_layout(workload.result);
  for (te::Stage& stage : workload.computation.stages) {
    narrow_shape(stage.sizes);
    stage.value = te::rewrite(stage.value, narrow_size);
    if (!stage.reduction) continue;
    narrow_shape(stage.reduction->extents);
    stage.reduction->term = te::rewrite(stage.reduction->term, narrow_size);
  }
  return workload;
}

double count_operations(const Workload& workload) {
  double total = te::count_operations(workload.computation);
  // What brings an operand to its value is no part of a product's work.
  if (workload.is_integer_product() || workload.anchor_as<op::BlockMatMul>() != nullptr) {
    te::Stage stage = workload.computation.result();
    te::Expr& term = stage.reduction.value().term;
    term = te::reduced(term->dtype) * te::reduced(term->dtype);
    total = te::count_operations(te::single_stage(stage));
  }
  for (const Workload& link : workload.links) total += count_operations(link);
  return total;
}

std::string to_string(const Workload& workload) {
  if (!workload.links.empty()) {
    std::string text = workload.is_attention() ? "attention\n" : "pipeline\n";
    for (const Workload& link : workload.links) text += to_string(link);
    return text;
  }
  std::string text = workload.anchor ? to_text(*workload.anchor) + '\n' : "pointwise\n";
  for (size_t i = 0; i < workload.operands.size(); ++i) {
    const Operand& operand = workload.operands[i];
    text += fmt::format("in{} {}{}\n", i, to_string(operand.layout),
                        operand.is_constant ? " constant" : "");
    if (operand.bounds != WeightBounds())
      text += fmt::format("up to {}, sums of {} bits\n", operand.bounds.magnitude,
                          operand.bounds.sum_bits);
    if (operand.is_hand_made) text += "hand-made\n";
  }
  if (workload.pixels) text += to_text(*workload.pixels) + '\n';
  if (workload.needs_denormals) text += "needs denormals\n";
  if (workload.can_overflow) text += "can overflow\n";
  return fmt::format("{}result {}\n{}", text, to_string(workload.result),
                     to_string(workload.computation));
}

bool computes_on_integers(const Workload& workload) {
  if (workload.is_pipeline()) return std::ranges::all_of(workload.links, computes_on_integers);
  const auto is_stored_as_floats = [](const Operand& operand) {
    return is_float(operand.layout.dtype) && !operand.is_constant;
  };
  return workload.is_integer_product() ||
         (!is_float(workload.result.dtype) &&
          std::ranges::none_of(workload.operands, is_stored_as_floats));
}

bool rounds_inexact_floats(const Workload& workload) {
  if (workload.is_pipeline()) return std::ranges::any_of(workload.links, rounds_inexact_floats);
  if (is_float(workload.result.dtype)) return false;
  if (workload.is_attention()) return true;
  bool is_inexact = workload.anchor_operands > 0 && is_float(workload.operands[0].layout.dtype);
  bool rounds = false;
  for (const te::Stage& stage : workload.computation.stages) {
    for (const te::Expr& node : stage.nodes()) {
      is_inexact |= node->kind == te::Kind::Apply && is_approximate(node->op);
      rounds |= node->kind == te::Kind::Apply && node->op == ScalarOp::Nearest;
    }
  }
  return is_inexact && rounds;
}

bool allows_half_arithmetic(const Workload& workload) {
  const auto is_half_arithmetic = [](const te::Expr& node) {
    const bool computes = node->kind == te::Kind::Reduced ||
                          (node->kind == te::Kind::Apply && node->op != ScalarOp::Select);
    return computes && (node->args.empty() ? node : node->args.back())->dtype == DType::Float16;
  };
  return std::ranges::any_of(workload.links, allows_half_arithmetic) ||
         std::ranges::any_of(workload.computation.stages, [&](const te::Stage& stage) {
           return std::ranges::any_of(stage.nodes(), is_half_arithmetic);
         });
}

DType term_type(const Workload& workload) {
  return workload.computation.result().reduction.value().term->dtype;
}

std::string summarize(const Workload& workload) {
  const Shape& result = workload.result.sizes;
  if (workload.is_pipeline()) {
    std::vector<std::string> links;
    for (const Workload& link : workload.links) links.push_back(summarize(link));
    return fmt::format("{}", fmt::join(links, ", "));
  }
  if (workload.is_attention())
    return fmt::format("attention {} on {} keys", crossed(result),
                       workload.links[0].result.sizes.back().without_ranges());
  if (workload.kind == Workload::Kind::Pixels)
    return fmt::format("{} pixels {}", name_of(workload.pixels.value().format), crossed(result));
  if (workload.kind == Workload::Kind::Pointwise) {
    const bool copies = workload.computation.result().value->is_load();
    return fmt::format("{} {}", copies ? "copy" : "pointwise", crossed(result));
  }
  if (workload.operands.empty()) return fmt::format("sizes {}", crossed(result));
  const Shape& input = workload.operands[0].layout.sizes;
  if (const auto* conv = workload.anchor_as<op::Conv>()) {
    return fmt::format("conv {} {}->{}{} on {}",
                       window_text(conv->window, op::kernel_of(workload.operands[1].layout.type())),
                       input.back(), result.back(),
                       conv->groups > 1 ? fmt::format(" in {} groups", conv->groups) : "",
                       crossed(std::span(input).subspan(1, input.size() - 2)));
  }
  if (const auto* pool = workload.anchor_as<op::Pool>()) {
    return fmt::format("{} pool {} on {}", pool->kind == op::PoolKind::Max ? "max" : "average",
                       window_text(pool->window, pool->kernel), crossed(input));
  }
  const std::string text = fmt::format("{} {}", name_of(workload.anchor.value()), crossed(input));
  return input == result ? text : fmt::format("{} -> {}", text, crossed(result));
}

}  // namespace nncc
