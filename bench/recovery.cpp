// How close do 60 trials from a very bad schedule come to the best that can be found?
//
// usage: nncc_recovery [KERNEL...]

#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/pipeline.h"
#include "driver/feeds.h"
#include "support/workers.h"
#include "tuner/contest.h"
#include "tuner/tuner.h"

namespace nncc {
namespace {

constexpr int64_t kFewTrials = 60;
constexpr int64_t kManyTrials = 2000;
constexpr int64_t kTrialsAtOnce = 16;

struct Layer {
  std::string_view name;
  Ints input;
  /// Empty for none.
  Ints weights;
  Op op;
};

std::vector<Layer> layers() {
  const auto window = [](int64_t stride, int64_t pad) {
    return op::Window{{stride, stride}, {1, 1}, {pad, pad}, {pad, pad}};
  };
  return {
      {"pointwise", {1, 14, 14, 96}, {1, 1, 96, 576}, op::Conv{window(1, 0)}},
      {"3x3", {1, 30, 30, 64}, {3, 3, 64, 64}, op::Conv{window(1, 0)}},
      {"depthwise", {1, 56, 56, 144}, {3, 3, 1, 144}, op::Conv{window(1, 1), 144}},
      {"pool", {1, 112, 112, 64}, {}, op::Pool{op::PoolKind::Max, {3, 3}, window(2, 1), {0, 0}}},
      {"softmax", {384, 1000}, {}, op::Softmax{1}}};
}

TensorType floats(const Ints& sizes) { return {DType::Float32, to_shape(sizes)}; }

Program program_of(const Layer& layer) {
  Builder builder;
  Values operands = {builder.input("x", floats(layer.input))};
  if (!layer.weights.empty())
    operands.push_back(builder.constant(random_tensor(floats(layer.weights), 1)));
  builder.output("y", builder.add(layer.op, operands));
  return make_program(optimize(std::move(builder).finish()));
}

/// Every plan of every template that has a chance, unless there are more than `most`.
std::vector<Plan> whole_space(const Workload& workload, const CpuModel& cpu, size_t most) {
  std::vector<Plan> plans;
  for (const Template* each : competing_templates(workload, cpu)) {
    // Such as a depthwise convolution taken as one product for each channel.
    constexpr double kHopeless = 3;
    if (make_plan(*each, workload, cpu).estimated_cycles() >
        kHopeless * default_plan(workload, cpu).estimated_cycles())
      continue;
    // Counts through the options like an odometer.
    std::vector<size_t> digits;
    do {
      size_t place = 0;
      const Plan& plan =
          plans.emplace_back(make_plan(*each, workload, cpu, Chooser([&](const Choice& choice) {
            if (place == digits.size()) digits.push_back(0);
            return choice.options[digits[place++]];
          })));
      if (plans.size() > most) return {};
      while (!digits.empty() && ++digits.back() == plan.choices[digits.size() - 1].options.size())
        digits.pop_back();
    } while (!digits.empty());
  }
  return plans;
}

/// Larger rounds than the tuner's own, so that thousands of trials take minutes.
class WideContest : public Contest {
 public:
  using Contest::Contest;
  Capacity capacity() const override { return {kTrialsAtOnce, kTrialsAtOnce}; }
};

class Experiment {
 public:
  explicit Experiment(const Layer& layer)
      : program_(program_of(layer)),
        workload_(program_.kernels.at(0).workload),
        input_(random_tensor(floats(layer.input), 0)) {
    ensure(program_.kernels.size() == 1, "a layer has to be one kernel");
  }

  /// The smallest option of every choice.
  Plan bad_plan() const {
    return make_plan(*competing_templates(workload_, target_.model)[0], workload_, target_.model,
                     Chooser([](const Choice& choice) { return choice.options[0]; }));
  }

  Plan usual_plan() const { return default_plan(workload_, target_.model); }

  template <typename Kind>
  TuningResult search(const Plan& start, int64_t trials) const {
    const TemporaryDirectory folder;
    History history;
    return tune(
        *contest<Kind>(start), history,
        {.setting = {target_.tuning_key(), 1}, .log = folder / "log", .most_trials = trials});
  }

  /// The best plan, and how it was found.
  std::pair<Plan, std::string> reference() const {
    std::vector<Plan> plans = whole_space(workload_, target_.model, kManyTrials);
    if (plans.empty()) {
      const TuningResult result = search<WideContest>(usual_plan(), kManyTrials);
      return {result.plans[0], fmt::format("{} trials, {} failed", result.trials, result.failures)};
    }
    const std::string method = fmt::format("all {}", plans.size());
    for (const size_t survivors : {8, 1}) {
      plans = ranked(plans, survivors == 1 ? 3 : 0.4);
      plans.resize(std::min(plans.size(), survivors));
    }
    return {plans[0], method};
  }

  /// Each plan's time over the holder's.
  std::vector<double> times(const Plan& holder, std::span<const Plan> plans, double seconds) const {
    const auto judge = contest<Contest>(holder);
    std::vector<double> ratios;
    while (ratios.size() < plans.size()) {
      std::vector<Trial> trials;
      for (size_t i = ratios.size(); i < plans.size() && trials.size() < kTrialsAtOnce; ++i)
        trials.push_back({0, plans[i]});
      for (const auto& verdict : judge->compare({&holder, 1}, trials, seconds)) {
        ensure(verdict.value().status == status::kOk, verdict.value().detail);
        ratios.push_back(1 / verdict.value().timing.speedup());
      }
    }
    return ratios;
  }

 private:
  template <typename Kind>
  std::unique_ptr<Judge> contest(const Plan& plan) const {
    return std::make_unique<Kind>(
        schedule_program(program_, target_, [&](const Workload&) { return plan; }),
        std::vector{input_}, 1, std::vector{std::make_shared<Device>()},
        CompileOptions{.jobs = usable_cpus()});
  }

  std::vector<Plan> ranked(const std::vector<Plan>& plans, double seconds) const {
    const std::vector<double> ratios = times(usual_plan(), plans, seconds);
    Ints order = iota(0, std::ssize(plans));
    std::ranges::sort(order, {}, [&](int64_t i) { return ratios[i]; });
    return permuted(plans, order);
  }

  Target target_ = resolve_target({.cpu = "native"});
  Program program_;
  Workload workload_;
  Tensor input_;
};

void report(const Layer& layer) {
  const Experiment experiment(layer);
  const Plan recovered = experiment.search<Contest>(experiment.bad_plan(), kFewTrials).plans[0];
  const auto [best, method] = experiment.reference();
  const std::vector<double> ratios = experiment.times(
      best, std::vector{experiment.bad_plan(), experiment.usual_plan(), recovered}, 5);
  fmt::print("{}: bad start {:.2f}, default {:.3f}, after {} trials {:.3f} of the best's time\n",
             layer.name, ratios[0], ratios[1], kFewTrials, ratios[2]);
  fmt::print("  recovered: {}\n  best of {}: {}\n", describe_schedule(recovered), method,
             describe_schedule(best));
  std::fflush(stdout);
}

}  // namespace
}  // namespace nncc

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): any failure is a bug.
  const std::vector<std::string_view> wanted(argv + 1, argv + argc);
  for (const nncc::Layer& layer : nncc::layers()) {
    if (wanted.empty() || std::ranges::count(wanted, layer.name) > 0) nncc::report(layer);
  }
}
