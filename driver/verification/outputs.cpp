#include "driver/verification/outputs.h"

#include "driver/verification/roundings.h"

namespace nncc {
namespace {

constexpr double kNudges[] = {2e-5, -2e-5, 1e-4, -1e-4, kLargestNudge, -kLargestNudge};
/// A step spreads chaotically, so one nudge shows only roughly what another does.
constexpr double kMargin = 3;

/// These are shares of an output's largest magnitude.
double allowed_for_precision(DType precision) {
  if (precision == DType::Float32) return 0;
  return precision == DType::Float16 ? 0.03 : 0.25;
}

double allowed_error(WeightType weight_type) {
  constexpr std::array kShares = {0.0, 0.01, 0.1, 0.5};
  return kShares.at(static_cast<size_t>(weight_type));
}

}  // namespace

std::vector<OutputVerdict> judge_outputs(const Graph& imported, std::span<const Tensor> inputs,
                                         std::span<const Tensor> outputs,
                                         const Tolerance& tolerance, WeightType weight_type,
                                         DType precision) {
  const std::vector<Tensor> exact = evaluate_outputs(imported, inputs);
  std::vector<OutputVerdict> verdicts;
  for (size_t i = 0; i < outputs.size(); ++i)
    verdicts.push_back({compare(outputs[i], exact[i], tolerance)});
  if (tolerance.absolute) return verdicts;

  const double allowed = allowed_error(weight_type) + allowed_for_precision(precision);
  for (size_t i = 0; i < outputs.size() && allowed > 0; ++i) {
    // The least change can make another class the best, and its number says nothing of how little.
    const bool is_choice = !is_float(exact[i].dtype()) && !imported.outputs[i].quantization;
    if (verdicts[i].comparison.error <= allowed || is_choice)
      verdicts[i].excuse = precision != DType::Float32
                               ? fmt::format("--precision={}", name_of(precision))
                               : fmt::format("--weight-type={}", name_of(weight_type));
  }
  const bool tips = has_roundings_that_can_tip(imported);
  for (const double share : kNudges) {
    if (!tips || std::ranges::all_of(verdicts, &OutputVerdict::agrees)) break;
    const std::vector<Tensor> nudged =
        evaluate_outputs(with_nudged_roundings(imported, share), inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const double spread = compare(nudged[i], exact[i], {}).error;
      if (!verdicts[i].agrees() && verdicts[i].comparison.error <= allowed + kMargin * spread)
        verdicts[i].excuse = "the rounding of floats to integers";
    }
  }
  return verdicts;
}

}  // namespace nncc
