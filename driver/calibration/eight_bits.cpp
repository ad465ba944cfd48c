#include "driver/calibration/eight_bits.h"

#include <ranges>

#include "compiler/ir/text.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/fit.h"
#include "compiler/quantizer/curves.h"
#include "compiler/quantizer/encodings.h"
#include "compiler/quantizer/rounding.h"
#include "driver/calibration/gains.h"
#include "driver/calibration/samples.h"
#include "driver/calibration/sensitivity.h"
#include "driver/progress.h"
#include "schedules/machine/multiply_units.h"
#include "support/log.h"

namespace nncc {
namespace {

using namespace quantizer;
using Kind = Change::Kind;
using enum LayerFinding::Outcome;

/// One sample in so many is kept for checking.
constexpr int64_t kSamplesForEachCheck = 6;
constexpr int64_t kLeastChecks = 2;
constexpr int64_t kMostChecks = 24;

class Calibrator {
 public:
  Calibrator(const Graph& graph, const PassTarget& common, const Samples& samples,
             const CompileSettings& settings)
      : graph_(graph), common_(common), samples_(samples), settings_(settings) {}

  Findings find(double max_error) && {
    summary_.max_error = max_error;
    const std::vector<Layer> all = find_layers(graph_);
    for (const Layer& layer : all) {
      outcomes_[layer.product] = !has_byte_form(layer)                    ? NoByteForm
                                 : compared_.is_watched[layer.product.id] ? TooSensitive
                                                                          : NotWatched;
      if (outcomes_[layer.product] == TooSensitive) layers_.push_back(layer);
    }
    if (!layers_.empty()) write_recipe(observe());
    if (!layers_.empty()) keep_changes_that_pay();
    if (!recipe_.changes.empty()) keep_within(max_error);
    for (const Layer& layer : changed_layers(graph_, recipe_.changes))
      outcomes_[layer.product] = Bytes;
    for (const Layer& layer : all) {
      const Node& node = graph_[layer.product];
      summary_.layers.push_back({node.sources.empty() ? to_string(node.type) : node.sources[0],
                                 outcomes_[layer.product], errors_[{Kind::Layer, layer.product}]});
    }
    return {std::move(recipe_), std::move(summary_)};
  }

 private:
  /// Beside the layers. Those that show nothing usable are dropped.
  std::vector<Statistics> observe() {
    std::vector<Statistics> statistics(layers_.begin(), layers_.end());
    std::map<Value, size_t> layer_of_kernel;
    for (const auto& [last, group] :
         fuse(compared_.graph, Regions(compared_.graph), Joining::Epilogues)) {
      const auto layer = std::ranges::find(layers_, group.anchor, &Layer::product);
      if (layer != layers_.end()) layer_of_kernel[last] = layer - layers_.begin();
    }
    LocalTrial trial(compared_.graph, std::nullopt, Joining::Epilogues, settings_);
    const auto add = [&](const Kernel& kernel, const KernelCall& call) {
      const auto found = layer_of_kernel.find(kernel.value);
      if (found != layer_of_kernel.end() && is_product(kernel.workload))
        statistics[found->second].add(layers_[found->second], trial.first_operand_of(call));
    };
    const int64_t count = samples_.count;
    const int64_t checks = std::clamp(count / kSamplesForEachCheck, kLeastChecks, kMostChecks);
    Progress progress("calibrating");
    for (int64_t i = 0; i < count; ++i) {
      Sample sample = samples_.read(i);
      if ((i + 1) * checks / count == i * checks / count) {
        trial.run(sample, add);
      } else {
        checks_.references.push_back(trial.run(sample));
        checks_.inputs.push_back(std::move(sample));
      }
      progress(i + 1, count);
    }
    summary_.calibrated_samples = count - checks;
    summary_.checked_samples = checks;
    for (int64_t i = std::ssize(layers_) - 1; i >= 0; --i) {
      if (statistics[i].is_usable()) continue;
      outcomes_[layers_[i].product] = NotSeen;
      layers_.erase(layers_.begin() + i);
      statistics.erase(statistics.begin() + i);
    }
    return statistics;
  }

  /// With every change that can be made.
  void write_recipe(const std::vector<Statistics>& statistics) {
    int64_t magnitude = INT8_MAX;
    for (const Target& target : settings_.platforms | std::views::join) {
      if (const MultiplyUnit* unit = byte_unit(target.model)) {
        magnitude = std::min(magnitude, unit->weight_magnitude);
        recipe_.bytes = unit->left;
      }
    }
    channels_ = trace_channels(graph_, layers_);
    recipe_.encodings = choose_encodings(graph_, channels_, layers_, statistics);
    recipe_.allows_halves = common_.computes_in_halves;
    Progress progress("rounding weights");
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      recipe_.weights[layer.product] = round_weights(
          layer, statistics[i], recipe_.scales_of(channels_.at(layer.input)), magnitude);
      recipe_.changes.push_back({Kind::Layer, layer.product});
      recipe_.allows_halves &= statistics[i].magnitude() * kHalfHeadroom <= kLargestHalf;
      progress(static_cast<int64_t>(i) + 1, std::ssize(layers_));
    }
    for (const Value addend : find_addends(graph_, channels_, layers_))
      recipe_.changes.push_back({Kind::Addend, addend});
    if (!find_curves(graph_).empty()) recipe_.changes.push_back({Kind::Curves});
  }

  /// Without those that only pay beside a layer that is not among them.
  std::vector<Change> consistent(std::vector<Change> changes) const {
    const std::vector<Layer> layers = changed_layers(graph_, changes);
    const std::set<Value> addends = find_addends(graph_, channels_, layers);
    std::erase_if(changes, [&](const Change& change) {
      return layers.empty() || (change.kind == Kind::Addend && !addends.contains(change.value));
    });
    return changes;
  }

  void keep_changes_that_pay() {
    gains_ = estimate_gains(graph_, recipe_, common_, settings_);
    for (const auto& [change, gain] : gains_) {
      if (gain > 0) continue;
      if (change.kind == Kind::Layer) outcomes_[change.value] = NotFaster;
      std::erase(recipe_.changes, change);
    }
    recipe_.changes = consistent(recipe_.changes);
    recipe_.allows_halves &= !recipe_.changes.empty();
  }

  /// Errors add up as their squares do, so the changes that add least of that for their gain go
  /// first.
  void keep_within(double max_error) {
    Sensitivity sensitivity(checks_, recipe_, settings_);
    errors_ = sensitivity.measure_each();
    std::vector<Change> order = recipe_.changes;
    std::ranges::stable_sort(order, {}, [&](const Change& change) {
      return errors_[change] * errors_[change] / gains_[change];
    });
    double all_gains = 0;
    for (const Change& change : order) all_gains += gains_[change];
    std::erase_if(order, [&](const Change& change) {
      // No change is worth a share of the bound that is far above its share of the gain.
      constexpr double kLeastReturn = 0.1;
      return gains_[change] / all_gains < kLeastReturn * std::pow(errors_[change] / max_error, 2);
    });
    const auto first = [&](int64_t count) {
      return consistent({order.begin(), order.begin() + count});
    };
    int64_t count = 0;
    Progress progress("choosing the layers");
    for (int64_t too_many = std::ssize(order) + 1, tried = std::ssize(order); tried > count;
         tried = (count + too_many) / 2) {
      (sensitivity.error_with(first(tried)) <= max_error ? count : too_many) = tried;
      progress(std::ssize(order) + 1 - (too_many - count), std::ssize(order));
    }
    // The graph that is built rounds in other places, and may have float16.
    for (int64_t step = 1;; step *= 2) {
      recipe_.changes = first(count);
      recipe_.allows_halves &= !recipe_.changes.empty();
      if (recipe_.changes.empty() || check() <= max_error) break;
      count = std::max<int64_t>(count - step, 0);
    }
    const Target& target = settings_.platforms[0][0];
    summary_.cpu = target.title();
    summary_.gain =
        estimate_graph_seconds(graph_, target, settings_.goal) /
        estimate_graph_seconds(quantize(graph_, recipe_, common_), target, settings_.goal);
  }

  /// The error of the recipe as it is. Float16 goes if it overflows, or adds much to the error.
  double check() {
    const auto measure = [&] {
      LocalTrial trial(
          quantize(compared_.graph, recipe_, common_),
          recipe_.allows_halves ? std::optional(roughest_target(settings_)) : std::nullopt,
          Joining::Any, settings_);
      std::tie(summary_.error, summary_.quantity) =
          checks_.worst_error([&](const Sample& sample) { return trial.run(sample); });
      return summary_.error;
    };
    if (!recipe_.allows_halves) return measure();
    try {
      constexpr double kMostExcess = 1.2;
      if (measure() <= kMostExcess * summary_.max_error) return summary_.error;
    } catch (const UserError& overflow) {
      logging::debug("{}", overflow.what());
    }
    recipe_.allows_halves = false;
    return measure();
  }

  const Graph& graph_;
  const PassTarget& common_;
  const Samples& samples_;
  const CompileSettings& settings_;
  const ComparedGraph compared_ = expose_quantities(graph_);
  Checks checks_{compared_};
  /// Those that have a recipe.
  std::vector<Layer> layers_;
  Channels channels_;
  std::map<Value, LayerFinding::Outcome> outcomes_;
  std::map<Change, double> gains_;
  std::map<Change, double> errors_;
  Recipe recipe_;
  QuantizationSummary summary_;
};

/// All that the findings depend on. This machine's CPU rounds the floats that they come from.
std::string cache_key(const Graph& graph, const Samples& samples, double max_error,
                      const CompileSettings& settings) {
  std::string text = fmt::format("calibration {} {} {} {}\n", samples.digest, max_error,
                                 static_cast<int>(settings.goal), host_target().canonical());
  for (const Target& target : settings.platforms | std::views::join)
    text += fmt::format("{} {}\n", target.canonical(), target.board);
  for (const Node& node : graph.nodes) {
    const auto* constant = node.as<op::Constant>();
    text += constant != nullptr ? KernelCache::key_of(constant->value.bytes()) : to_text(node.op);
    text += fmt::format(" {} {} {}\n", to_string(node.type), node.sources,
                        node.inputs | std::views::transform(&Value::id));
  }
  for (const Output& output : graph.outputs)
    text += fmt::format("{} {}\n", output.value.id, output.name);
  return KernelCache::key_of(text);
}

}  // namespace

Findings calibrate_eight_bits(const Graph& graph, const PassTarget& common,
                              const Calibration& calibration, const CompileSettings& settings) {
  const Samples samples = telling_samples(calibration.open_samples(graph));
  const double max_error = calibration.max_error.value_or(kDefaultByteError);
  KernelCache cache(settings.cache);
  const std::string key = cache_key(graph, samples, max_error, settings);
  if (const std::optional<std::string> known = cache.find(key)) {
    logging::debug("the calibration is from the cache");
    return findings_from_bytes(*known);
  }
  Findings findings = Calibrator(graph, common, samples, settings).find(max_error);
  cache.store(key, to_bytes(findings));
  return findings;
}

}  // namespace nncc
