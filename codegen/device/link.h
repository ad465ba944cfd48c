#pragma once

#include <memory>
#include <span>

#include "codegen/scheduled_program.h"
#include "compiler/support/files.h"

/// These fork, so only one thread may be running.
namespace nncc {

/// Links the objects that a library would hold into a static program in `folder`.
Path link_model_runner(const ScheduledProgram& scheduled,
                       std::span<const std::string> routine_objects, const Path& folder);

Path link_trial_runner(const Target& target, const Path& folder);

/// A routine's machine code, as a trial runner takes it.
struct RoutineCode {
  /// Runs from the start of any page. Routines that were linked together share it.
  std::shared_ptr<const std::string> image;
  /// Where in the image each phase's function starts.
  Ints phases;
};

std::vector<RoutineCode> link_routines(std::span<const Routine> routines,
                                       std::span<const std::string> objects, const Target& target);

}  // namespace nncc
