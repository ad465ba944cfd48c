#include "schedules/parts/costs.h"

#include <algorithm>

namespace nncc {
namespace {

double instructions_of(const te::Node& node) {
  if (node.is_load() || node.kind == te::Kind::Cast) return 1;
  if (node.kind != te::Kind::Apply || node.dtype == DType::Index) return 0;
  if (is_approximate(node.op)) return 20;
  return node.op == ScalarOp::Divide || node.op == ScalarOp::Sqrt ? 6 : 1;
}

}  // namespace

double vector_cycles(const te::Expr& root, const CpuModel& cpu) {
  double instructions = 1;
  for (const te::Expr& node : te::post_order(root)) instructions += instructions_of(*node.get());
  return instructions / cpu.fmas_per_cycle;
}

double epilogue_cycles(const Workload& workload, const CpuModel& cpu) {
  const Ints sizes = typical_sizes(workload.result.sizes);
  const int64_t vectors = product(std::span(sizes).first(sizes.size() - 1)) *
                          ceil_div(sizes.back(), cpu.lanes(DType::Float32));
  return static_cast<double>(vectors) * vector_cycles(workload.computation.result().value, cpu);
}

double with_cold_weights(double arithmetic_cycles, int64_t bytes, const CpuModel& cpu) {
  const double memory_cycles = static_cast<double>(bytes) / cpu.memory_bytes_per_cycle;
  return std::max(arithmetic_cycles, memory_cycles) +
         0.3 * std::min(arithmetic_cycles, memory_cycles);
}

}  // namespace nncc
