#include "driver/calibration/findings.h"

#include "support/log.h"
#include "support/text.h"

namespace nncc {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Value, id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayerFinding, title, outcome, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(QuantizationSummary, calibrated_samples, checked_samples,
                                   max_error, error, quantity, gain, cpu, layers)

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by their arguments' namespace.
void to_json(nlohmann::json& json, const Tensor& tensor) {
  const std::string_view bytes = tensor.bytes();
  json = {tensor.dtype(), tensor.sizes(),
          nlohmann::json::binary(std::vector<uint8_t>(bytes.begin(), bytes.end()))};
}

void from_json(const nlohmann::json& json, Tensor& tensor) {
  const auto& bytes = json.at(2).get_binary();
  tensor = {json.at(0), json.at(1).get<Ints>(), std::string(bytes.begin(), bytes.end())};
}
// NOLINTEND(misc-use-internal-linkage)

namespace quantizer {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Encoding, scales, zero)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ByteWeights, codes, bias, steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Change, kind, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, weights, encodings, changes, bytes, allows_halves)

}  // namespace quantizer

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, recipe, summary)

using enum LayerFinding::Outcome;

namespace {

std::string_view describe(LayerFinding::Outcome outcome) {
  constexpr std::string_view kTexts[] = {
      "8-bit",
      "no quicker 8-bit form exists, as for depthwise layers",
      "8 bits would save no time",
      "the bound on the error demands it",
      "the error cannot be measured after a choice, such as of boxes",
      "the samples give no usable range"};
  return kTexts[static_cast<size_t>(outcome)];
}

}  // namespace

Json describe_quantization(const QuantizationSummary& summary) {
  Json layers = Json::array();
  for (const auto& [title, outcome, error] : summary.layers) {
    Json& layer = layers.emplace_back(Json{{"node", printable(title)},
                                           {"type", outcome == Bytes ? "int8" : "float"},
                                           {"error", error}});
    if (outcome != Bytes) layer["reason"] = describe(outcome);
  }
  return {{"calibrated_samples", summary.calibrated_samples},
          {"checked_samples", summary.checked_samples},
          {"error", summary.error},
          {"max_error", summary.max_error},
          {"estimated_gain", summary.gain},
          {"layers", layers}};
}

void log_summary(const QuantizationSummary& summary) {
  std::map<LayerFinding::Outcome, std::vector<std::string>> titles;
  for (const LayerFinding& layer : summary.layers) titles[layer.outcome].push_back(layer.title);
  if (summary.layers.empty()) {
    logging::warn("warning: --precision=int8 changes nothing: the model has no float layers");
  } else if (!titles.contains(Bytes)) {
    logging::warn("warning: --precision=int8 makes no layer 8-bit");
  } else {
    logging::info("note: {} of {} layers are 8-bit, calibrated on {} samples", titles[Bytes].size(),
                  summary.layers.size(), summary.calibrated_samples);
    logging::info(
        "note: on {} other samples, the error is {:.3f} of the RMS of {} (--max-error {})",
        summary.checked_samples, summary.error, summary.quantity, summary.max_error);
    logging::info("note: on {}, that is {:.1f} times as fast as float32, by nncc's estimate",
                  summary.cpu, summary.gain);
  }
  titles.erase(Bytes);
  for (const auto& [outcome, names] : titles) {
    constexpr size_t kMostNames = 3;
    logging::info(
        "note: {} float, since {}: {}",
        names.size() == 1 ? "1 layer stays" : fmt::format("{} layers stay", names.size()),
        describe(outcome),
        list_names(names, logging::shows(logging::Level::Debug) ? names.size() : kMostNames));
  }
}

std::string to_bytes(const Findings& findings) {
  std::string bytes;
  nlohmann::json::to_cbor(findings, bytes);
  return bytes;
}

Findings findings_from_bytes(std::string_view bytes) { return nlohmann::json::from_cbor(bytes); }

}  // namespace nncc
