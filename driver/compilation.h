#pragma once

#include "codegen/scheduled_program.h"
#include "driver/options.h"

namespace nncc {

/// The whole way from an imported graph to machine code, which all commands share. The stages
/// print what --dump asks for.
struct Compilation {
  Graph optimized;
  ScheduledProgram scheduled;
  std::vector<std::string> objects;
};

/// With default schedules, whatever the logs say.
ScheduledProgram plan_untuned(Graph imported, const Options& options);
/// Everything but `objects`.
Compilation plan_compilation(Graph imported, const Options& options);
Compilation compile(Graph imported, const Options& options);

}  // namespace nncc
