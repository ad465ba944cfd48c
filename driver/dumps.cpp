#include "driver/dumps.h"

#include "compiler/ir/text.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

constexpr std::string_view kAfterPass = "ir:";
constexpr std::pair<std::string_view, CodeForm> kCodeForms[] = {
    {"halide", CodeForm::HalideText}, {"llvm", CodeForm::LlvmText}, {"asm", CodeForm::Assembly}};

bool has(const std::vector<std::string>& forms, std::string_view form) {
  return std::ranges::count(forms, form) > 0;
}

void print_routine(const ScheduledProgram& scheduled, size_t index, const std::string& text) {
  const Routine& routine = scheduled.routines[index];
  fmt::print("# kernel {}: {}\n# schedule: {}\n{}\n", index, summarize(routine.workload),
             describe_schedule(routine.plan), text);
}

}  // namespace

void check_dump_forms(const std::vector<std::string>& forms) {
  std::vector<std::string> known = {"ir", "te"};
  for (const auto& [name, form] : kCodeForms) known.emplace_back(name);
  for (const std::string& form : forms) {
    if (!form.starts_with(kAfterPass)) {
      if (has(known, form)) continue;
      throw UsageError(fmt::format("--dump has no form {}", in_quotes(form)),
                       fmt::format("--dump={}, or ir:PASS", fmt::join(known, ", ")));
    }
    const std::string pass = form.substr(kAfterPass.size());
    if (has(pass_names(), pass)) continue;
    throw UsageError(fmt::format("--dump names {}, which is no pass", in_quotes(pass)),
                     fmt::format("one of {}", fmt::join(pass_names(), ", ")));
  }
}

PassObserver observer_of_passes(std::vector<std::string> forms) {
  if (has(forms, "ir")) forms.push_back(std::string(kAfterPass) + pass_names().back());
  return [forms = std::move(forms)](const PassReport& report) {
    logging::debug("{}: {} nodes, {:.3f} s", report.pass, report.after.size(), report.time.count());
    constexpr int64_t kLongestConstant = 16;
    if (has(forms, std::string(kAfterPass).append(report.pass)))
      fmt::print("{}", to_text(report.after, kLongestConstant));
  };
}

void dump_routines(const ScheduledProgram& scheduled, const std::vector<std::string>& forms,
                   const std::function<std::vector<std::string>(CodeForm)>& generate) {
  for (size_t i = 0; has(forms, "te") && i < scheduled.routines.size(); ++i)
    print_routine(scheduled, i, to_string(scheduled.routines[i].workload));
  for (const auto& [name, form] : kCodeForms) {
    if (!has(forms, name)) continue;
    const std::vector<std::string> texts = generate(form);
    for (size_t i = 0; i < texts.size(); ++i) print_routine(scheduled, i, texts[i]);
  }
}

}  // namespace nncc
