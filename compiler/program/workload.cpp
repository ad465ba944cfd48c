#include "compiler/program/workload.h"

#include "compiler/ir/text.h"

namespace nncc {
namespace {

std::string crossed(std::span<const int64_t> sizes) {
  return fmt::format("{}", fmt::join(sizes, "x"));
}

std::string window_text(const op::Window& window, const Ints& kernel) {
  const op::Window plain = op::Window::plain(window.rank());
  std::string text = crossed(kernel);
  if (window.strides != plain.strides) text += "/" + crossed(window.strides);
  if (window.dilations != plain.dilations) text += " dilated " + crossed(window.dilations);
  return text;
}

}  // namespace

double count_operations(const Workload& workload) {
  double total = te::count_operations(workload.computation);
  for (const Workload& link : workload.links) total += count_operations(link);
  return total;
}

std::string to_string(const Workload& workload) {
  if (!workload.links.empty()) {
    std::string text = "chain\n";
    for (const Workload& link : workload.links) text += to_string(link);
    return text;
  }
  std::string text = workload.anchor ? to_text(*workload.anchor) + '\n' : "pointwise\n";
  for (size_t i = 0; i < workload.operands.size(); ++i) {
    const Operand& operand = workload.operands[i];
    text += fmt::format("in{} {}{}\n", i, to_string(operand.layout),
                        operand.is_constant ? " constant" : "");
  }
  if (workload.pixels) text += to_text(*workload.pixels) + '\n';
  return fmt::format("{}result {}\n{}", text, to_string(workload.result),
                     to_string(workload.computation));
}

std::string summarize(const Workload& workload) {
  const Ints& result = workload.result.sizes;
  if (!workload.links.empty())
    return fmt::format("attention {} on {} keys", crossed(result),
                       workload.links[0].result.sizes.back());
  if (!workload.anchor) {
    if (workload.pixels)
      return fmt::format("{} pixels {}", name_of(workload.pixels->format), crossed(result));
    const bool copies = workload.computation.result().value->is_load();
    return fmt::format("{} {}", copies ? "copy" : "pointwise", crossed(result));
  }
  const Ints& input = workload.operands[0].layout.sizes;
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
  const std::string text = fmt::format("{} {}", name_of(*workload.anchor), crossed(input));
  return input == result ? text : fmt::format("{} -> {}", text, crossed(result));
}

}  // namespace nncc
