// Matmuls and direct convolutions of every type: one register-tiled product, with any multiply
// unit.

#include "schedules/templates/declarations.h"
#include "schedules/templates/product/operands.h"

namespace nncc {
namespace {

bool is_pointwise_conv(const Workload& workload, const op::Conv& conv) {
  return product(op::kernel_of(workload.operands[1].layout.type())) == 1 &&
         !conv.window.has_padding();
}

bool can_multiply(const MultiplyUnit& unit, const Workload& workload) {
  const auto* conv = workload.anchor_as<op::Conv>();
  if (conv == nullptr && workload.anchor_as<op::MatMul>() == nullptr) return false;
  const Operand& weights = workload.operands[1];
  if (unit.weights && weights.layout.dtype != unit.weights) return false;
  if (unit.registers == MultiplyUnit::Registers::Tiles && (conv == nullptr || conv->groups > 1))
    return false;
  const Shape& sizes = workload.result.sizes;
  if (unit.registers == MultiplyUnit::Registers::Vectors &&
      element_count(sizes, 0, std::ssize(sizes) - 1).highest() < unit.shape.rows)
    return false;
  const DType terms = term_type(workload);
  if (is_float(unit.sum)) return terms == unit.sum || terms == DType::Float16;
  return has_words_of(workload, unit.word_depth()) &&
         weights.bounds.magnitude <= unit.weight_magnitude;
}

/// The first that suits, unless a later one takes the input as it is. Null if none does.
const MultiplyUnit* unit_of(std::string_view family, const Workload& workload,
                            const CpuModel& cpu) {
  const MultiplyUnit* first = nullptr;
  for (const MultiplyUnit& unit : multiply_units()) {
    if (unit.family != family || !unit.runs_on(cpu) || !can_multiply(unit, workload)) continue;
    if (is_float(unit.sum) || unit.left == workload.operands[0].layout.dtype) return &unit;
    if (first == nullptr) first = &unit;
  }
  return first;
}

Plan plan_rows(std::string_view family, const Workload& workload,
               const std::optional<Dim>& all_rows, const CpuModel& cpu, Chooser& chooser) {
  const MultiplyUnit* const unit = unit_of(family, workload, cpu);
  if (unit == nullptr) bug("no unit multiplies these operands");
  const ProductOperands operands = ProductOperands::of(*unit, workload, cpu);
  Plan plan = unit->registers == MultiplyUnit::Registers::Tiles
                  ? plan_in_tiles(operands, cpu, chooser)
                  : plan_in_vectors(operands, all_rows.value_or(operands.contraction.shape.rows),
                                    cpu, chooser);
  plan.unit = unit;
  return plan;
}

}  // namespace

bool product_applies(std::string_view family, const Workload& workload, const CpuModel& cpu) {
  return unit_of(family, workload, cpu) != nullptr;
}

bool matmul_applies(const Workload& workload, const CpuModel& cpu) {
  const auto* conv = workload.anchor_as<op::Conv>();
  return product_applies(kFloatFamily, workload, cpu) &&
         (conv == nullptr || is_pointwise_conv(workload, *conv));
}

bool direct_conv_applies(const Workload& workload, const CpuModel& cpu) {
  return product_applies(kFloatFamily, workload, cpu) && !matmul_applies(workload, cpu);
}

Plan plan_product(std::string_view family, const Workload& workload, const CpuModel& cpu,
                  Chooser& chooser) {
  return plan_rows(family, workload, std::nullopt, cpu, chooser);
}

Plan plan_matmul_strip(const Workload& strip, const Dim& all_rows, const CpuModel& cpu,
                       Chooser& chooser) {
  return plan_rows(kFloatFamily, strip, all_rows, cpu, chooser);
}

}  // namespace nncc
