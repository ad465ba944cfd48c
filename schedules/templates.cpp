#include "schedules/templates.h"

#include <limits>

#include "compiler/fusion/denormals.h"
#include "schedules/templates/curves.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

bool is_attention(const Workload& workload, const CpuModel&) { return workload.is_attention(); }
bool is_pipeline(const Workload& workload, const CpuModel&) { return workload.is_pipeline(); }
bool has_irregular_anchor(const Workload& workload, const CpuModel&) {
  return workload.is_irregular();
}
bool has_stages(const Workload& workload, const CpuModel&) { return workload.has_expression(); }

/// The order of such sums differs between targets anyway.
bool multiplies_floats(const Workload& workload) {
  return workload.is_attention() || workload.anchor_as<op::MatMul>() != nullptr ||
         workload.anchor_as<op::BlockMatMul>() != nullptr ||
         (workload.anchor_as<op::Conv>() != nullptr && !workload.is_integer_product());
}

bool has_rough_curve(const Workload& workload) {
  return workload.has_expression() &&
         std::ranges::any_of(workload.computation.result().nodes(), [](const te::Expr& node) {
           return node->kind == te::Kind::Apply && is_rough(node->op);
         });
}

/// A kernel that only moves floats, or has none, need not change the mode.
Denormals denormals_of(const Workload& workload) {
  if (workload.needs_denormals) return Denormals::Needed;
  if (workload.anchor && flushes_denormals(*workload.anchor)) return Denormals::Flushed;
  const auto has_float_arithmetic = [](const te::Stage& stage) {
    return std::ranges::any_of(stage.nodes(), [](const te::Expr& node) {
      if (node->kind == te::Kind::Reduced) return is_float(node->dtype);
      return (node->kind == te::Kind::Apply || node->kind == te::Kind::Cast) &&
             is_float(node->args.back()->dtype);
    });
  };
  return workload.is_irregular() ||
                 std::ranges::any_of(workload.computation.stages, has_float_arithmetic)
             ? Denormals::Kept
             : Denormals::Flushed;
}

constexpr std::string_view kGeneric = "generic";
constexpr std::string_view kIrregular = "irregular";

/// The product template goes by the name of each family of multiply units.
void add_products(std::vector<Template>& all) {
  for (const MultiplyUnit& unit : multiply_units()) {
    if (unit.family == kFloatFamily || unit.family == kBlockFamily ||
        std::ranges::count(all, unit.family, &Template::name) > 0)
      continue;
    all.push_back({unit.family, 1, unit.widened_weights.has_value(),
                   std::bind_front(product_applies, unit.family),
                   std::bind_front(plan_product, unit.family)});
  }
}

/// Where estimates are equal, the earlier one wins.
std::vector<Template> list_templates() {
  const auto plan_floats = std::bind_front(plan_product, kFloatFamily);
  // Name, version, whether it enlarges weights, its two functions, and whether it reads pixels.
  std::vector<Template> all = {
      {"matmul", 1, false, matmul_applies, plan_floats, true},
      {"direct_conv", 1, false, direct_conv_applies, plan_floats, true},
      {"chunked_product", 1, false, chunked_product_applies, plan_chunked_product},
      {"narrow_conv", 1, false, narrow_conv_applies, plan_narrow_conv, true},
      {"sliding_conv", 1, false, sliding_conv_applies, plan_sliding_window},
      {"winograd", 1, true, winograd_applies, plan_winograd, true},
      {"lean_winograd", 1, false, winograd_applies, plan_lean_winograd, true},
  };
  add_products(all);
  const Template others[] = {
      {"block_matmul", 1, false, block_matmul_applies, plan_block_matmul},
      {kBlockFamily, 1, false, dot_blocks_applies, plan_dot_blocks},
      {"dot_rows", 1, false, dot_rows_applies, plan_dot_rows},
      {"depthwise", 1, false, depthwise_applies, plan_sliding_window},
      {"pool", 1, false, pool_applies, plan_sliding_window},
      {"pixels", 1, false, pixels_applies, plan_pixels, true},
      {"frames", 1, false, frames_applies, plan_frames, true},
      {"attention", 1, false, is_attention, plan_attention},
      {kIrregular, 1, false, has_irregular_anchor, plan_irregular},
      {kGeneric, 1, false, has_stages, plan_generic},
  };
  all.insert(all.end(), std::begin(others), std::end(others));
  // A pipeline's choices are those of its links, so its version rises with any of theirs.
  int64_t version = 1;
  for (const Template& each : all) version += each.version - 1;
  all.push_back({"pipeline", version, false, is_pipeline, plan_pipeline});
  return all;
}

void check_supported_types(const Workload& workload) {
  for (const Workload& link : workload.links) check_supported_types(link);
  for (const te::Stage& stage : workload.computation.stages) {
    for (const te::Expr& node : stage.nodes()) {
      if (node->kind != te::Kind::Apply && node->kind != te::Kind::Reduced) continue;
      const DType dtype = node->args.empty() ? node->dtype : node->args.back()->dtype;
      if (dtype == DType::BFloat16)
        throw UserError(fmt::format("computing in {} is not supported", name_of(dtype)),
                        "export the model in float32");
    }
  }
}

}  // namespace

bool is_last_resort(std::string_view template_name) {
  return template_name == kGeneric || template_name == kIrregular;
}

std::vector<const Template*> applicable_templates(const Workload& workload, const CpuModel& cpu) {
  static const std::vector<Template> all = list_templates();
  check_supported_types(workload);
  std::vector<const Template*> applicable;
  for (const Template& candidate : all) {
    if (workload.enlarging == Enlarging::Never && candidate.enlarges_weights) continue;
    if (workload.pixels && !candidate.reads_pixels) continue;
    if (std::ranges::count(workload.failed_templates, candidate.name) > 0) continue;
    if (candidate.applies(workload, cpu)) applicable.push_back(&candidate);
  }
  return applicable;
}

const Template* find_template(std::string_view name, const Workload& workload,
                              const CpuModel& cpu) {
  const std::vector<const Template*> applicable = applicable_templates(workload, cpu);
  const auto found = std::ranges::find(applicable, name, &Template::name);
  return found != applicable.end() ? *found : nullptr;
}

Plan make_plan(const Template& chosen, const Workload& workload, const CpuModel& cpu,
               Chooser chooser) try {
  Plan plan = plan_with_table(
      workload, cpu, [&](const Workload& rest) { return chosen.plan(rest, cpu, chooser); });
  plan.template_name = chosen.name;
  plan.template_version = chosen.version;
  plan.vector_bytes = cpu.vector_bytes;
  plan.allows_fma =
      is_float(workload.result.dtype) || multiplies_floats(workload) || has_rough_curve(workload);
  plan.denormals = denormals_of(workload);
  plan.computes_in_halves = cpu.computes_in_halves() && allows_half_arithmetic(workload);
  plan.reports_overflow = workload.can_overflow;
  plan.choices = chooser.choices();
  plan.operands = std::ssize(workload.operands);
  for (const auto& [name, symbol] : symbols_of(workload)) plan.symbols.push_back(name);
  return plan;
} catch (const InternalError& error) {
  throw ScheduleError(
      fmt::format("{}\nin {} for {}", error.what(), chosen.name, to_string(workload)), workload,
      chosen.name);
}

std::vector<const Template*> competing_templates(const Workload& workload, const CpuModel& cpu) {
  std::vector<const Template*> templates = applicable_templates(workload, cpu);
  if (workload.enlarging != Enlarging::Allowed)
    std::erase_if(templates, std::mem_fn(&Template::enlarges_weights));
  if (templates.size() > 1 && templates.back()->name == kGeneric) templates.pop_back();
  return templates;
}

double cost_of(const Template& chosen, const Plan& plan, const Workload& workload,
               const CpuModel& cpu) {
  // Larger weights need a gain.
  const double cycles = plan.estimated_cycles() * (chosen.enlarges_weights ? 1.02 : 1);
  if (!cpu.has_small_last_cache() || plan.extra_traffic_bytes == 0) return cycles;
  // On a small board all cores wait for the same memory, so bytes cost more than one core's time
  // shows. And whoever asks for float16 on a CPU that only stores it is after fewer bytes.
  const bool saves_bytes = term_type(workload) == DType::Float16 && !cpu.computes_in_halves();
  return cycles + plan.extra_traffic_bytes * (saves_bytes ? 2 : 1) / cpu.memory_bytes_per_cycle / 3;
}

Plan default_plan(const Workload& workload, const CpuModel& cpu) {
  Plan best;
  double least_cost = std::numeric_limits<double>::infinity();
  for (const Template* candidate : competing_templates(workload, cpu)) {
    Plan plan = make_plan(*candidate, workload, cpu);
    const double cost = cost_of(*candidate, plan, workload, cpu);
    if (cost >= least_cost) continue;
    best = std::move(plan);
    least_cost = cost;
  }
  return best;
}

}  // namespace nncc
