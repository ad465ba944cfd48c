#include "tuner/record.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "compiler/ir/text.h"

namespace nncc {
namespace {

constexpr int64_t kFormat = 1;

/// What kernels compute, and what the format calls it. A record must still apply when a function is
/// composed in a new way.
constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    // The two forms of GELU.
    {"; multiply; multiply_loosely; add; multiply; sigmoid",
     "; multiply; power; multiply; add; multiply; tanh; add"},
    {"; normal_cdf", "; multiply; multiply; erf; add"},
    // ELU and SELU.
    {"; expm1", "; exp; subtract"},
    {"; multiply_loosely", "; multiply"},
};

std::string fused_operations(const Workload& workload) {
  std::string names;
  for (const Workload& link : workload.links) names += fused_operations(link);
  if (!workload.has_expression()) return names;
  for (const te::Expr& node : te::post_order(workload.computation.result().value)) {
    if (node->kind == te::Kind::Apply && node->dtype != DType::Index)
      names += fmt::format("; {}", name_of(node->op));
  }
  for (const auto& [computed, called] : kSpellings) {
    for (size_t at = 0; (at = names.find(computed, at)) != std::string::npos; at += called.size())
      names.replace(at, computed.size(), called);
  }
  // A normalization centres twice, which counts as once.
  constexpr std::string_view kCentring = "; subtract";
  if (const auto* normalize = workload.anchor_as<op::Normalize>();
      normalize != nullptr && normalize->centres)
    names.erase(names.find(fmt::format("{0}{0}; multiply", kCentring)), kCentring.size());
  return names;
}

std::string operation_of(const Workload& workload) {
  if (workload.anchor) return to_text(*workload.anchor);
  if (!workload.is_pipeline()) return workload.is_attention() ? "attention" : "pointwise";
  std::string text = "pipeline";
  for (const Workload& link : workload.links) text += "; " + operation_of(link);
  return text;
}

bool is_plausible(const Record& record) {
  constexpr double kLongestSeconds = 1e6;
  constexpr double kLargestSpeedup = 1e3;
  if (record.setting.threads < 1 || record.uncertainty < 0) return false;
  return !record.is_ok() || (record.seconds > 0 && record.seconds < kLongestSeconds &&
                             record.speedup() > 0 && record.speedup() < kLargestSpeedup);
}

/// The template "chain" became "attention". Its choices ended in the number of their link, and
/// those of the softmax are gone.
Schedule migrated(Schedule schedule) {
  if (schedule.template_name != "chain" || schedule.version != 1) return schedule;
  Schedule attention{"attention", 1};
  for (const auto& [name, value] : schedule.choices) {
    const std::string stem = name.substr(0, name.size() - 1);
    if (name == "strip") attention.choices[name] = value;
    if (name.ends_with('1')) attention.choices["scores_" + stem] = value;
    if (name.ends_with('3')) attention.choices["values_" + stem] = value;
  }
  return attention;
}

/// Throws a simdjson_error if a field is missing or has the wrong type.
Record read_fields(simdjson::dom::element json) {
  const auto text = [](simdjson::dom::element value) {
    return std::string(value.get_string().value());
  };
  const simdjson::dom::element workload = json["workload"];
  const simdjson::dom::element schedule = json["schedule"];
  Record record{{text(workload["operator"]), text(workload["operands"]), text(workload["context"])},
                {text(json["target"]), json["threads"].get_int64().value()},
                text(json["device"]),
                {text(schedule["template"]), schedule["version"].get_int64().value()},
                text(json["status"])};
  if (const auto estimated = json["estimated"]; estimated.error() == simdjson::SUCCESS)
    record.setting.is_estimate = estimated.get_bool().value();
  if (const auto uncertainty = json["uncertainty"]; uncertainty.error() == simdjson::SUCCESS)
    record.uncertainty = uncertainty.get_double().value();
  const simdjson::dom::object choices = schedule["choices"];
  for (const auto [name, value] : choices)
    record.schedule.choices.emplace(name, value.get_int64().value());
  record.schedule = migrated(std::move(record.schedule));
  if (record.is_ok()) {
    record.seconds = json["seconds"].get_double().value();
    record.default_seconds = json["default_seconds"].get_double().value();
  }
  return record;
}

}  // namespace

WorkloadKey WorkloadKey::of(const Workload& workload) {
  std::vector<std::string> operands;
  std::string context;
  const auto named = workload.anchor ? workload.anchor_operands : std::ssize(workload.operands);
  for (const Operand& operand : std::span(workload.operands).first(named)) {
    operands.push_back((operand.is_constant ? "constant " : "") + to_string(operand.layout.type()));
    if (!operand.layout.is_dense())
      context +=
          fmt::format("operand {} strides {}; ", operands.size() - 1, operand.layout.strides);
  }
  if (const auto& pixels = (workload.is_pipeline() ? workload.links[0] : workload).pixels) {
    context += fmt::format("{} pixels; ", name_of(pixels->format));
    if (!pixels->is_direct()) {
      const op::Framing& framing = pixels->framing;
      context +=
          fmt::format("{} after {} turns; ",
                      names_of(framing.fit)[static_cast<size_t>(framing.fit)], framing.turns);
    }
  }
  context += "result " + to_string(workload.result) + fused_operations(workload);
  return {operation_of(workload), fmt::format("{}", fmt::join(operands, ", ")), context};
}

Schedule Schedule::of(const Plan& plan) {
  Schedule schedule{plan.template_name, plan.template_version};
  for (const Choice& choice : plan.choices) schedule.choices[choice.name] = choice.value;
  return schedule;
}

std::string to_string(const Schedule& schedule) {
  std::string text = schedule.template_name;
  for (const auto& [name, value] : schedule.choices) text += fmt::format(" {}={}", name, value);
  return text;
}

std::string to_json_line(const Record& record) {
  const WorkloadKey& workload = record.workload;
  const Schedule& schedule = record.schedule;
  nlohmann::ordered_json json = {{"format", kFormat},
                                 {"workload",
                                  {{"operator", workload.operation},
                                   {"operands", workload.operands},
                                   {"context", workload.context}}},
                                 {"target", record.setting.target},
                                 {"device", record.device},
                                 {"threads", record.setting.threads},
                                 {"schedule",
                                  {{"template", schedule.template_name},
                                   {"version", schedule.version},
                                   {"choices", schedule.choices}}},
                                 {"status", record.status}};
  if (record.setting.is_estimate) json["estimated"] = true;
  if (record.uncertainty != kUsualUncertainty) json["uncertainty"] = record.uncertainty;
  if (record.is_ok()) {
    json["seconds"] = record.seconds;
    json["default_seconds"] = record.default_seconds;
  }
  return json.dump();
}

std::variant<Record, Unreadable> parse_record(std::string_view line) {
  // nlohmann's parser would take over a second for a log of 100,000 records.
  static thread_local simdjson::dom::parser parser;
  try {
    const simdjson::dom::element json = parser.parse(line.data(), line.size());
    if (json["format"].get_int64().value() != kFormat) return Unreadable::OtherFormat;
    Record record = read_fields(json);
    if (is_plausible(record)) return record;
    return Unreadable::Damaged;
  } catch (const simdjson::simdjson_error&) {
    return Unreadable::Damaged;
  }
}

}  // namespace nncc
