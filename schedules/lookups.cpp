#include "schedules/lookups.h"

#include <algorithm>

namespace nncc {

bool is_lookup(const te::Node& load, const Workload& workload) {
  if (load.kind != te::Kind::Load || load.source.is_stage || !is_byte(load.dtype) ||
      load.args.size() != 1)
    return false;
  const Operand& table = workload.operands[load.source.index];
  const te::Expr& index = load.args[0];
  return table.layout == Layout::dense(load.dtype, {kTableEntries}) &&
         index->kind == te::Kind::Cast && index->args[0]->dtype == DType::UInt8;
}

bool has_lookup(const Workload& workload) {
  return std::ranges::any_of(workload.computation.result().nodes(), [&](const te::Expr& node) {
    return is_lookup(*node.get(), workload);
  });
}

}  // namespace nncc
