#pragma once

#include <memory>
#include <span>

#include "packaging/library.h"
#include "support/files.h"

/// These fork, so only one thread may be running.
namespace nncc {

/// Links a library, which has the placeholder name, into a static program in `folder`.
Path link_model_runner(const Library& library, const Path& folder);

Path link_trial_runner(const Target& target, const CacheOptions& cache, const Path& folder);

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
