#include "driver/tuning/cluster.h"

#include "codegen/target/cpu_features.h"
#include "codegen/target/resolve.h"
#include "compiler/ir/text.h"
#include "driver/progress.h"
#include "driver/python.h"
#include "driver/tuning/portfolio.h"
#include "support/log.h"
#include "support/text.h"
#include "tuner/log_file.h"

namespace nncc {
namespace {

/// A worker gets the graph as imported, so it needs none of the model's files or flags.
Json write_model(const ModelToTune& model, const Path& stem) {
  const std::string graph = stem.string() + ".graph";
  const std::string feed = stem.string() + ".npz";
  write_file(graph, to_text(model.fed.graph));
  NamedTensors inputs;
  for (const op::Input& input : model.fed.graph.inputs())
    inputs[input.name] = model.fed.inputs[inputs.size()];
  if (!inputs.empty()) write_file(feed, encode_arrays(feed, inputs));
  return {
      {"graph", graph}, {"feed", inputs.empty() ? Json() : Json(feed)}, {"shares", model.shares}};
}

/// For each CPU, the flags that a worker is to tune with.
Json flags_by_cpu(const Options& options) {
  const auto& [triple, cpus, attributes] = options.target_flags;
  Json lists = Json::array();
  for (const std::string& cpu : split(cpus, ",")) {
    std::vector<std::string> flags = {options.goal == Goal::Size ? "--optimize=size"
                                                                 : "--optimize=speed"};
    flags.push_back(fmt::format("--weight-type={}", name_of(options.weight_type)));
    flags.push_back(fmt::format("--precision={}", name_of(options.precision)));
    if (!cpu.empty()) flags.push_back("-mcpu=" + cpu);
    if (!triple.empty()) flags.push_back("-mtriple=" + triple);
    if (!attributes.empty()) flags.push_back("-mattr=" + attributes);
    if (options.threads > 0) flags.push_back(fmt::format("--threads={}", options.threads));
    lists.push_back({{"cpu", cpu}, {"flags", flags}});
  }
  return lists;
}

Json describe_request(const Options& options, const std::vector<ModelToTune>& models,
                      const TuningRun& run, const TemporaryDirectory& folder) {
  Json request = {
      {"address", options.cluster},      {"version", NNCC_VERSION},
      {"wishes", flags_by_cpu(options)}, {"logs", run.existing_logs},
      {"models", Json::array()},         {"quiet", !logging::shows(logging::Level::Info)}};
  for (const ModelToTune& model : models) {
    if (model.shares.empty()) continue;
    request["models"].push_back(
        write_model(model, folder / std::to_string(request["models"].size())));
  }
  request["seconds"] = run.most_seconds ? Json(*run.most_seconds - run.elapsed()) : Json();
  request["trials"] = run.most_trials ? Json(*run.most_trials) : Json();
  return request;
}

/// No one worker has timed the model with all its winners, so its times are those of the log.
TunedModel outcome_by_log(const ModelToTune& model, const Json& share, const History& history) {
  const Options& options = model.options;
  // A worker's device may have other features than its CPU's name implies.
  TargetFlags flags{share.at("triple"), share.at("cpu")};
  flags.attributes = attributes_toward(share.at("features"), resolve_target(flags));
  const Target target = resolve_target(flags);
  const Setting setting{target.tuning_key(), share.at("threads")};
  TunedModel outcome{options.title(), setting, {}, {}, share.at("hertz")};
  outcome.tuned = schedule_program(model.untuned.program, target, [&](const Workload& workload) {
    return select_plan(history, setting, workload, target.model);
  });
  for (const auto& [workload, plan] : outcome.tuned.routines) {
    const Standings& standings = history.standings(setting, WorkloadKey::of(workload));
    const auto untuned = standings.find(Schedule::of(default_plan(workload, target.model)));
    require(untuned != standings.end(), "no worker has timed {}", summarize(workload));
    const auto chosen = standings.find(Schedule::of(plan));
    const double seconds =
        untuned->second.seconds() *
        static_cast<double>(outcome.tuned.kernel_count(std::ssize(outcome.timings)));
    outcome.timings.push_back(
        {seconds, chosen != standings.end() ? seconds / chosen->second.speedup() : seconds});
  }
  return outcome;
}

}  // namespace

void tune_on_cluster(const Options& options, TuningRun& run) {
  const std::vector<ModelToTune> models = import_portfolio(options);
  const TemporaryDirectory folder;
  LogAppender log(run.log);
  History history = run.earlier;
  // One of each setting's results.
  std::map<std::pair<std::string, int64_t>, Json> shares;
  Progress progress("tuning");
  const auto receive = [&](const Json& message) {
    if (message.contains("models")) {
      run.trials += message.value("trials", 0);
      run.failures += message.value("failures", 0);
      run.withdrawn += message.value("withdrawn", 0);
      const Json& share = message["models"].at(0);
      shares[{share.value("triple", "") + share.value("cpu", ""), share.at("threads")}] = share;
    } else if (const auto parsed = parse_record(message.dump());
               const Record* const record = std::get_if<Record>(&parsed)) {
      log.append(*record);
      history.add(*record);
      run.note(*record);
      progress.show(fmt::format("{} records in {:.0f} s", run.records.size(), run.elapsed()));
    }
  };
  // With -m, Python would import from the current folder.
  constexpr const char* kMain =
      "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
      "runpy.run_module('nncc._cluster', run_name='__main__')";
  ask_python({"-c", kMain}, describe_request(options, models, run, folder), "--cluster", receive);
  for (const auto& [setting, share] : shares) {
    for (const ModelToTune& model : models)
      run.models.push_back(outcome_by_log(model, share, history));
  }
}

}  // namespace nncc
