#include "schedules/halide/emitter.h"

#include <unordered_map>

#include "schedules/halide/placeholders.h"
#include "schedules/halide/scalar.h"

namespace nncc {
namespace {

/// If `cast` narrows an int32 that has been clamped to its type's range: that int32 before the
/// clamp.
const te::Node* saturated_operand(const te::Node& cast) {
  if (cast.kind != te::Kind::Cast || !is_integer(cast.dtype) ||
      cast.args[0]->dtype != DType::Int32 || byte_size(cast.dtype) >= 4)
    return nullptr;
  const auto unbounded = [](const te::Node* node, ScalarOp op, int64_t bound) {
    const bool matches = node != nullptr && node->kind == te::Kind::Apply && node->op == op &&
                         node->args[1]->kind == te::Kind::Literal &&
                         node->args[1]->integer == bound;
    return matches ? node->args[0].get() : nullptr;
  };
  return unbounded(unbounded(cast.args[0].get(), ScalarOp::Min, highest_integer(cast.dtype)),
                   ScalarOp::Max, lowest_integer(cast.dtype));
}

}  // namespace

Emitter::Emitter(Nest& nest, const Workload& workload)
    : Emitter(nest, workload, std::ssize(workload.computation.stages) - 1,
              std::vector(workload.computation.stages.size(),
                          Placement{Region::result(), workload.result})) {}

Emitter::Emitter(Nest& nest, const Workload& workload, int64_t stage, std::vector<Placement> stages)
    : nest_(nest), workload_(workload), stage_index_(stage), stages_(std::move(stages)) {}

Expr Emitter::emit_load(const te::Node& node, const Exprs& args) const {
  const int64_t index = node.source.index;
  const Placement source =
      node.source.is_stage ? stages_[index]
                           : Placement{Region::of_operand(index), workload_.operands[index].layout};
  const Shape extents = workload_.computation.stages[stage_index_].extents();
  Exprs coordinates = args;
  Expr inside = Halide::Internal::const_true();
  for (int64_t axis = 0; node.kind == te::Kind::LoadOr && axis < source.layout.rank(); ++axis) {
    const Dim& size = source.layout.sizes[axis];
    if (is_plain_coordinate(node.args[axis], extents, size)) continue;
    // `likely` lets Halide peel the border off a loop that is allowed to be partitioned.
    inside = inside && args[axis] >= 0 && args[axis] < number(size);
    coordinates[axis] = clamp(likely(args[axis]), 0, number(size - 1));
  }
  Expr position = offset_of(coordinates, source.layout.strides) - source.origin;
  // An operand that is empty at run time has only one element's worth of memory.
  const Dim count = source.layout.count();
  if (node.kind == te::Kind::LoadOr && count.lowest() == 0) position *= min(number(count), 1);
  const Expr element = nest_.load(source.region, node.dtype, position);
  return node.kind == te::Kind::LoadOr ? select(inside, likely(element), args.back()) : element;
}

Expr Emitter::emit(const te::Expr& root, const Exprs& coordinates, const Expr& reduced) const {
  std::unordered_map<const te::Node*, Expr> emitted;
  for (const te::Expr& node : te::post_order(root)) {
    Exprs args;
    for (const te::Expr& arg : node->args) args.push_back(emitted.at(arg.get()));
    Expr& result = emitted[node.get()];
    switch (node->kind) {
      case te::Kind::Literal:
        result = emit_literal(node);
        break;
      case te::Kind::Size:
        result = number(node->formula);
        break;
      case te::Kind::Axis:
        result = coordinates.at(node->integer);
        break;
      case te::Kind::Load:
      case te::Kind::LoadOr:
        result = emit_load(*node.get(), args);
        break;
      case te::Kind::Apply:
        result = emit_scalar_op(node->op, node->args.back()->dtype, args, nest_.cpu());
        // The root is stored, or else it is a term of a sum, where FMAs are welcome.
        if (node.get() != root.get() && node->op != ScalarOp::MultiplyLoosely)
          result = rounded(result);
        break;
      case te::Kind::Cast:
        if (const te::Node* wide = saturated_operand(*node.get())) {
          result = saturate(node->dtype, emitted.at(wide), nest_.cpu());
        } else if (node->dtype == DType::Int32 &&
                   saturated_operand(*node->args[0].get()) != nullptr) {
          result = emitted.at(node->args[0]->args[0].get());
        } else {
          result = emit_cast(node->args[0]->dtype, node->dtype, args[0]);
        }
        break;
      case te::Kind::Reduced:
        result = rounded(reduced);
        break;
    }
  }
  // Halide walks expressions as trees until their shared parts have names.
  return Halide::Internal::common_subexpression_elimination(emitted.at(root.get()));
}

Halide::Stage Emitter::store(const Halide::RDom& loops, int unrolled, const Exprs& coordinates,
                             const Expr& reduced) const {
  const Placement& target = stages_[stage_index_];
  const Expr value = emit(workload_.computation.stages[stage_index_].value, coordinates, reduced);
  return nest_.store(loops, unrolled, target.region,
                     offset_of(coordinates, target.layout.strides) - target.origin, value);
}

}  // namespace nncc
