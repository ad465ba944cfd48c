#pragma once

#include "driver/options.h"
#include "packaging/library.h"

namespace nncc {

/// The whole way from an imported graph to machine code, which all commands share. The stages
/// print what --dump asks for.
struct Compilation : CompiledProgram {
  Graph optimized;
};

/// With default schedules, whatever the logs say.
ScheduledProgram plan_untuned(Graph imported, const Options& options);
/// Everything but `objects`.
Compilation plan_compilation(Graph imported, const Options& options);
Compilation compile(Graph imported, const Options& options);
/// For all of the options' platforms and CPUs, where the others are for its one target.
std::vector<Library> compile_libraries(Graph imported, const Options& options);

}  // namespace nncc
