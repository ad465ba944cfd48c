#include "schedules/halide/emitter.h"

#include <unordered_map>

#include "schedules/halide/scalar.h"

namespace nncc {

Emitter::Emitter(Nest& nest, const Workload& workload)
    : Emitter(nest, workload, std::ssize(workload.computation.stages) - 1,
              std::vector(workload.computation.stages.size(), Placement{{}, workload.result})) {}

Emitter::Emitter(Nest& nest, const Workload& workload, int64_t stage, std::vector<Placement> stages)
    : nest_(nest), workload_(workload), stage_index_(stage), stages_(std::move(stages)) {}

Expr Emitter::emit_load(const te::Node& node, const Exprs& args) const {
  const int64_t index = node.source.index;
  const Placement source =
      node.source.is_stage ? stages_[index]
                           : Placement{Region::of_operand(index), workload_.operands[index].layout};
  const Ints extents = workload_.computation.stages[stage_index_].extents();
  Exprs coordinates = args;
  Expr inside = Halide::Internal::const_true();
  for (int64_t axis = 0; node.kind == te::Kind::LoadOr && axis < source.layout.rank(); ++axis) {
    const int64_t size = source.layout.sizes[axis];
    if (is_plain_coordinate(node.args[axis], extents, size)) continue;
    // `likely` lets Halide peel the border off a loop that is allowed to be partitioned.
    inside = inside && args[axis] >= 0 && args[axis] < number(size);
    coordinates[axis] = clamp(likely(args[axis]), 0, number(size - 1));
  }
  const Expr element = nest_.load(source.region, node.dtype,
                                  offset_of(coordinates, source.layout.strides) - source.origin);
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
      case te::Kind::Axis:
        result = coordinates.at(node->integer);
        break;
      case te::Kind::Load:
      case te::Kind::LoadOr:
        result = emit_load(*node.get(), args);
        break;
      case te::Kind::Apply:
        result = emit_scalar_op(node->op, node->args.back()->dtype, args, nest_.cpu());
        break;
      case te::Kind::Cast:
        result = emit_cast(node->args[0]->dtype, node->dtype, args[0]);
        break;
      case te::Kind::Reduced:
        result = reduced;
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
