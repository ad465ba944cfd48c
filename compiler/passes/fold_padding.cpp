#include <limits>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// The window of `op`, if padding it with `value` does what a Pad with that value would.
op::Window* window_padded_with(Op& op, double value, DType dtype) {
  if (auto* conv = std::get_if<op::Conv>(&op)) return value == 0 ? &conv->window : nullptr;
  auto* pool = std::get_if<op::Pool>(&op);
  if (pool == nullptr || !is_float(dtype)) return nullptr;
  if (pool->kind == op::PoolKind::Max) {
    return value == -std::numeric_limits<double>::infinity() ? &pool->window : nullptr;
  }
  const bool ignores_own_padding = pool->kind == op::PoolKind::Average &&
                                   (pool->window.pads_before != Ints(pool->kernel.size(), 0) ||
                                    pool->window.pads_after != pool->overhang);
  if (value != 0 || ignores_own_padding) return nullptr;
  pool->kind = op::PoolKind::AverageWithPadding;
  return &pool->window;
}

bool pads_only_spatial_axes(const op::Pad& pad) {
  return is_fixed(pad.before) && is_fixed(pad.after) &&
         pad.before.front() + pad.after.front() + pad.before.back() + pad.after.back() == 0;
}

}  // namespace

Graph fold_padding(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.inputs.empty()) return std::nullopt;
    const Node& producer = graph[node.inputs[0]];
    const auto* pad = producer.as<op::Pad>();
    if (pad == nullptr || pad->mode != op::PadMode::Constant) return std::nullopt;
    const Tensor* value = graph.constant(producer.inputs[1]);
    if (value == nullptr || !pads_only_spatial_axes(*pad)) return std::nullopt;

    Op padded = node.op;
    const Tensor* zero = node.inputs.size() == 3 ? graph.constant(node.inputs[2]) : nullptr;
    if (node.inputs.size() == 3 && (zero == nullptr || zero->count() != 1)) return std::nullopt;
    const double real = value->reals()[0] - (zero != nullptr ? zero->reals()[0] : 0);
    op::Window* window = window_padded_with(padded, real, value->dtype());
    if (window == nullptr) return std::nullopt;
    for (int64_t axis = 0; axis < window->rank(); ++axis) {
      window->pads_before[axis] += pad->before[axis + 1].value();
      window->pads_after[axis] += pad->after[axis + 1].value();
    }
    Values inputs = rewriter.mapped_inputs(old);
    inputs[0] = rewriter.mapped(producer.inputs[0]);
    rewriter.attribute_to({node.inputs[0], old});
    return rewriter.builder().add(padded, inputs);
  });
}

}  // namespace nncc
