#include "schedules/templates/product/operands.h"

namespace nncc {

ProductOperands ProductOperands::of(const MultiplyUnit& unit, const Workload& workload,
                                    const CpuModel& cpu) {
  const DType input = workload.operands[0].layout.dtype;
  if (!workload.is_integer_product())
    return {&unit, input, std::nullopt, workload, describe_contraction(workload, cpu)};
  const WordMethod method{unit.word_depth(), unit.left,
                          unit.widened_weights.value_or(workload.operands[1].layout.dtype)};
  auto [in_words, contraction] = to_words(workload, method, cpu);
  return {&unit, input, method, std::move(in_words), std::move(contraction)};
}

Packing ProductOperands::packing(int64_t weights_bytes,
                                 std::function<std::string(const Tensor&)> arrange) const {
  const bool has_sums = needs_column_sums();
  return {weights_bytes + (has_sums ? 4 * workload.result.sizes.back().value() : 0),
          [method = words, has_sums, arrange = std::move(arrange)](const Tensor& weights) {
            std::string bytes = arrange(method ? weights_in_words(weights, *method) : weights);
            if (has_sums) bytes += column_sums(weights).bytes();
            return bytes;
          }};
}

}  // namespace nncc
