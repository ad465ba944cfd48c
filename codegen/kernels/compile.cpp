#include "codegen/kernels/compile.h"

#include "support/workers.h"

namespace nncc {

std::vector<std::string> compile_routines(std::span<const Routine> routines, const Target& target,
                                          const CompileOptions& options, CodeForm form) {
  KernelCache cache(form == CodeForm::Object ? options.cache : CacheOptions());
  std::vector<std::string> keys;
  std::vector<std::string> code;
  Ints missing;
  for (const Routine& routine : routines) {
    keys.push_back(KernelCache::key_of(routine, target));
    code.push_back(cache.find(keys.back()).value_or(""));
    if (code.back().empty()) missing.push_back(std::ssize(code) - 1);
  }

  const auto compile = [&](int64_t job) {
    return generate_code(routines[missing[job]].plan, target, form, new_file_in_memory());
  };
  int64_t done = 0;
  try {
    run_in_workers(std::ssize(missing), options.jobs, compile,
                   [&](int64_t job, std::string result) {
                     cache.store(keys[missing[job]], result);
                     code[missing[job]] = std::move(result);
                     if (options.progress) options.progress(++done, std::ssize(missing));
                   });
  } catch (const JobError& error) {
    const Routine& routine = routines[missing[error.job()]];
    throw JobError(missing[error.job()],
                   fmt::format("{}\nin {} for {}", error.what(), describe_schedule(routine.plan),
                               to_string(routine.workload)),
                   error.was_killed());
  }
  return code;
}

}  // namespace nncc
