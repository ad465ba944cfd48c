// Products of 8-bit integers in vector registers: the direct product, on words.

#include "schedules/parts/integer_words.h"
#include "schedules/templates/declarations.h"
#include "schedules/templates/direct.h"

namespace nncc {
namespace {

DType weight_type(const Workload& workload) { return workload.operands[1].layout.dtype; }

Plan plan_with(const WordMethod& method, const Workload& workload, const CpuModel& cpu,
               Chooser& chooser) {
  const auto [words, contraction] = to_words(workload, method, cpu);
  const CpuModel multiplier = choose_integer_vectors(contraction.shape, cpu, chooser);
  DirectProduct direct{words, contraction, choose_tiling(contraction.shape, multiplier, chooser)};

  const int64_t panels_bytes = direct.tiling.packed_bytes().value();
  const bool has_zero_point = is_byte(method.left);
  if (has_zero_point) {
    direct.initial_sum = [=, input = workload.operands[0].layout.dtype](Nest& nest,
                                                                        const Expr& column) {
      return zero_point_term(nest, input, method, panels_bytes, column);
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
  return has_words_of(workload, 4) && weight_type(workload) == DType::Int8 &&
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
  const DType right = weight_type(workload);
  return plan_with({right == DType::Int8 ? Dot::NarrowPairs : Dot::Pairs, 2, DType::Int16, right},
                   workload, cpu, chooser);
}

bool wide_dot_pairs_applies(const Workload& workload, const CpuModel& cpu) {
  return dot_pairs_applies(workload, cpu) && weight_type(workload) == DType::Int8;
}

Plan plan_wide_dot_pairs(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  return plan_with({Dot::Pairs, 2, DType::Int16, DType::Int16}, workload, cpu, chooser);
}

bool widening_applies(const Workload& workload, const CpuModel&) {
  return has_words_of(workload, 1);
}

Plan plan_widening(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  return plan_with({Dot::Single, 1, DType::Int16, weight_type(workload)}, workload, cpu, chooser);
}

}  // namespace nncc
