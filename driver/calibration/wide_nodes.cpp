#include "driver/calibration/wide_nodes.h"

#include <cmath>
#include <ranges>

#include "compiler/fusion/needs_kernel.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/fit.h"
#include "driver/calibration/errors.h"
#include "driver/calibration/trials.h"
#include "driver/progress.h"
#include "support/log.h"

namespace nncc {
namespace {

using Nodes = std::set<Value>;

/// Below this, most values are denormals of float16, which have few digits.
constexpr double kLeastRootMeanSquare = 0x1p-14;
/// The search for the layers that cause the error builds the model once for each part.
constexpr int64_t kMostParts = 16;
constexpr int64_t kMostSamplesInSearch = 4;

/// Of the finite values of a node.
struct Range {
  double largest = 0;
  double squares = 0;
  double count = 0;

  void add(const Tensor& tensor) {
    if (tensor.dtype() != DType::Float32) return;
    for (const double x : tensor.elements<float>()) {
      if (!std::isfinite(x)) continue;
      largest = std::max(largest, std::abs(x));
      squares += x * x;
      count += x != 0 ? 1 : 0;
    }
  }

  bool suits_halves() const {
    return largest * kHalfHeadroom <= kLargestHalf &&
           squares >= count * kLeastRootMeanSquare * kLeastRootMeanSquare;
  }
};

/// Consecutive layers, which stay wide together.
struct Part {
  Nodes nodes;
  double operations = 1;
  /// Of the square of the error.
  double share = 0;
};

class WideNodeSearch {
 public:
  WideNodeSearch(const Graph& graph, const PassSettings& narrowing, const Calibration& calibration,
                 const CompileSettings& settings)
      : graph_(numbered(graph)),
        narrowing_(narrowing),
        settings_(settings),
        samples_(calibration.open_samples(graph)) {}

  Nodes find(std::optional<double> max_error) {
    Nodes wide = find_out_of_range();
    double error = error_with(wide, samples_.count);
    if (max_error && error > *max_error) error = widen_until(*max_error, wide);
    logging::info("note: on {} sample{}, float16 changes the outputs by {:.1e} of their RMS",
                  samples_.count, samples_.count == 1 ? "" : "s", error);
    return wide;
  }

 private:
  /// Also keeps the outputs of float32.
  Nodes find_out_of_range() {
    std::vector<Range> ranges(graph_.size());
    LocalTrial unfused(graph_, std::nullopt, Joining::None, settings_);
    Progress progress("calibrating");
    for (int64_t i = 0; i < samples_.count; ++i) {
      const Sample sample = samples_.read(i);
      auto input = sample.begin();
      for (int64_t id = 0; id < graph_.size(); ++id) {
        if (graph_.nodes[id].as<op::Input>() != nullptr) ranges[id].add(*input++);
      }
      references_.push_back(unfused.run(sample, [&](const Kernel& kernel, const KernelCall& call) {
        ranges[kernel.value.id].add(unfused.result_of(call));
      }));
      progress(std::ssize(references_), samples_.count);
    }
    Nodes wide;
    for (Value value{0}; value.id < graph_.size(); ++value.id) {
      const Node& node = graph_[value];
      const bool shows_wide_node =
          !needs_kernel(node) &&
          std::ranges::any_of(node.inputs, [&](Value x) { return wide.contains(x); });
      if (!ranges[value.id].suits_halves() || shows_wide_node) wide.insert(value);
    }
    return wide;
  }

  /// That of the worst output. A partial sum may overflow although no value does, so this first
  /// adds to `wide` each layer that does.
  double error_with(Nodes& wide, int64_t sample_count) const {
    PassSettings narrowing = narrowing_;
    narrowing.find_wide_nodes = [&](const Graph&) { return wide; };
    for (;;) {
      LocalTrial trial(narrow_floats(graph_, narrowing), target_, Joining::Any, settings_);
      std::vector<RmsError> errors(graph_.outputs.size());
      std::vector<std::string> last;
      try {
        for (int64_t i = 0; i < std::min(sample_count, samples_.count); ++i) {
          const Sample outputs =
              trial.run(samples_.read(i),
                        [&](const Kernel& kernel, const KernelCall&) { last = kernel.sources; });
          for (size_t j = 0; j < outputs.size(); ++j) errors[j].add(outputs[j], references_[i][j]);
        }
      } catch (const UserError&) {
        const size_t before = wide.size();
        for (const std::string& number : last) wide.insert({std::stoll(number)});
        if (wide.size() == before) throw;
        continue;
      }
      return std::ranges::max(errors | std::views::transform(&RmsError::relative));
    }
  }

  std::vector<Part> cut_into_parts() const {
    const std::map<Value, FusionGroup> groups = fuse(graph_, Regions(graph_));
    const Split split = Split::into(std::max<int64_t>(std::ssize(groups), 1), kMostParts);
    std::vector<Part> parts(split.tiles().value());
    int64_t index = 0;
    for (const auto& [last, group] : groups) {
      Part& part = parts[index++ / split.factor()];
      part.nodes.insert(group.nodes.begin(), group.nodes.end());
      part.operations += te::count_operations(lower_group(graph_, group).computation);
    }
    return parts;
  }

  static Nodes with_parts(Nodes wide, std::span<const Part> parts) {
    for (const Part& part : parts) wide.insert(part.nodes.begin(), part.nodes.end());
    return wide;
  }

  /// Errors add up as their squares do, so the parts that take most of that away for their cost go
  /// first. A part is not tried as the only narrow one, which would hide the tensors at its ends.
  double widen_until(double max_error, Nodes& wide) const {
    std::vector<Part> parts = cut_into_parts();
    Progress progress("finding the layers that need float32");
    const double all = std::pow(error_with(wide, kMostSamplesInSearch), 2);
    for (size_t i = 0; i < parts.size(); ++i) {
      Nodes tried = with_parts(wide, {&parts[i], 1});
      const double left = error_with(tried, kMostSamplesInSearch);
      parts[i].share = left * left < all ? 1 - left * left / all : 0;
      logging::debug("part {} of {} has {:.0f}% of the error", i + 1, parts.size(),
                     100 * parts[i].share);
      progress(static_cast<int64_t>(i) + 1, std::ssize(parts));
    }
    std::ranges::stable_sort(parts, {},
                             [](const Part& part) { return -part.share / part.operations; });
    Nodes enough = with_parts(wide, parts);
    double error = 0;
    for (size_t too_few = 0, count = parts.size(); too_few + 1 < count;) {
      const size_t middle = (too_few + count) / 2;
      Nodes tried = with_parts(wide, std::span(parts).first(middle));
      const double found = error_with(tried, samples_.count);
      (found <= max_error ? count : too_few) = middle;
      if (found <= max_error) std::tie(enough, error) = std::pair(std::move(tried), found);
    }
    wide = std::move(enough);
    return error;
  }

  const Graph graph_;
  const PassSettings& narrowing_;
  const CompileSettings& settings_;
  const Samples samples_;
  std::vector<Sample> references_;
  const Target target_ = roughest_target(settings_);
};

}  // namespace

std::set<Value> find_wide_nodes(const Graph& graph, const PassSettings& narrowing,
                                const Calibration& calibration, const CompileSettings& settings) {
  return WideNodeSearch(graph, narrowing, calibration, settings).find(calibration.max_error);
}

}  // namespace nncc
