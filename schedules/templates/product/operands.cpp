#include "schedules/templates/product/operands.h"

namespace nncc {

ProductOperands ProductOperands::of(const MultiplyUnit& unit, const Workload& workload,
                                    const CpuModel& cpu) {
  const DType input = workload.operands[0].layout.dtype;
  const packing::Words words{unit.word_depth(),
                             unit.widened_weights.value_or(workload.operands[1].layout.dtype)};
  if (!workload.is_integer_product())
    return {&unit, input, words, workload, describe_contraction(workload, cpu)};
  auto [in_words, contraction] = to_words(workload, unit.left, words, cpu);
  return {&unit, input, words, std::move(in_words), std::move(contraction)};
}

packing::Matrices ProductOperands::right_matrices() const {
  packing::Matrices matrices = contraction.right_matrices();
  matrices.words = words;
  matrices.has_column_sums = needs_column_sums();
  return matrices;
}

}  // namespace nncc
