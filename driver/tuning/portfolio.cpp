#include "driver/tuning/portfolio.h"

#include <numeric>

#include "driver/compilation.h"
#include "driver/exports.h"
#include "support/text.h"
#include "tuner/record.h"

namespace nncc {
namespace {

/// Adds the names that it keeps to `used`.
void drop_foreign_names(Options& options, std::set<std::string>& used) {
  std::set<std::string> own = {""};
  for (const DeclaredTensor& input : summarize_model(options.model, options.import).inputs) {
    own.insert(without_port_zero(input.name));
    for (const DeclaredSize& size : input.shape.value_or(std::vector<DeclaredSize>()))
      own.insert(size.name);
  }
  used.insert(own.begin(), own.end());
  const auto is_foreign = [&](const auto& flag) {
    return !own.contains(without_port_zero(flag.first));
  };
  std::erase_if(options.import.shapes, is_foreign);
  std::erase_if(options.import.dims, is_foreign);
  std::erase_if(options.import.bindings, is_foreign);
  std::erase_if(options.import.images, is_foreign);
}

void require_names_used(const ImportOptions& import, const std::set<std::string>& used) {
  const auto check = [&](std::string_view flag, const auto& entries) {
    for (const auto& [name, value] : entries)
      require(used.contains(without_port_zero(name)), "{}: no model has {}", flag, in_quotes(name));
  };
  check("--shape", import.shapes);
  check("--dim", import.dims);
  check("--bind", import.bindings);
  check("--image", import.images);
}

/// A --limit or a --state by its flag and the name that it starts with.
using InnerName = std::pair<std::string, std::string>;

std::set<InnerName> inner_names(const ImportOptions& import) {
  std::set<InnerName> names;
  for (const auto& [node, limit] : import.limits) names.emplace("--limit", node);
  for (const auto& [output, input] : import.states) names.emplace("--state", output);
  return names;
}

/// Only an import finds out which nodes and outputs a model has, so this drops each flag that the
/// import refuses for its name, and tries again.
FedModel import_without_foreign_flags(Options& options) {
  for (;;) {
    try {
      return import_with_feeds(options, WithoutFeed::UseRandomData);
    } catch (const UserError& error) {
      const auto drop = [&](std::string_view flag, auto& entries) {
        return std::erase_if(entries, [&](const auto& entry) {
          return std::string_view(error.what())
                     .find(fmt::format("{} names {},", flag, in_quotes(entry.first))) !=
                 std::string_view::npos;
        });
      };
      if (drop("--limit", options.import.limits) + drop("--state", options.import.states) == 0)
        throw;
    }
  }
}

void assign_shares(std::vector<ModelToTune>& models) {
  std::map<WorkloadKey, double*> shares;
  for (ModelToTune& model : models) {
    const ScheduledProgram& untuned = model.untuned;
    std::vector<double> cycles(untuned.routines.size());
    for (const ScheduledKernel& kernel : untuned.kernels)
      cycles[kernel.routine] += 1 + untuned.routines[kernel.routine].plan.estimated_cycles();
    const double total =
        std::reduce(cycles.begin(), cycles.end()) * static_cast<double>(models.size());
    for (int64_t i = 0; i < std::ssize(cycles); ++i) {
      double*& share = shares[WorkloadKey::of(untuned.routines[i].workload)];
      if (share == nullptr) share = &model.shares[i];
      *share += cycles[i] / total;
    }
  }
}

}  // namespace

std::vector<ModelToTune> import_portfolio(const Options& options) {
  const bool are_several = options.models.size() > 1;
  std::vector<ModelToTune> models;
  std::set<std::string> used;
  std::set<InnerName> unused = inner_names(options.import);
  for (const Path& path : options.models) {
    ModelToTune& model = models.emplace_back(ModelToTune{with_model(options, path)});
    if (are_several) drop_foreign_names(model.options, used);
    model.fed = are_several ? import_without_foreign_flags(model.options)
                            : import_with_feeds(model.options, WithoutFeed::UseRandomData);
    for (const InnerName& name : inner_names(model.options.import)) unused.erase(name);
    model.untuned =
        plan_untuned(model.fed.graph, model.options.target, model.options.compile_settings());
  }
  if (are_several) require_names_used(options.import, used);
  for (const auto& [flag, name] : unused) fail("{}: no model has {}", flag, in_quotes(name));
  assign_shares(models);
  return models;
}

}  // namespace nncc
