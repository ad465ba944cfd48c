#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/program/program.h"

namespace nncc {

/// Whether NNCC_STRICT=1 asks for every internal error to end the command.
bool is_strict();

/// What a build does without, because it has ended in an internal error.
class Fallbacks {
 public:
  /// Runs `build` until no schedule fails, each time without the last one that did, and with a
  /// warning. The error passes on if nothing is left to try, or if `is_strict`.
  static void retry(const std::function<void(const Fallbacks&)>& build, bool is_strict);

  /// The program of `graph`, whose workloads say which templates they are not to get.
  Program program_of(const Graph& graph) const;

 private:
  /// By the text of a workload.
  std::map<std::string, std::vector<std::string>> failed_templates_;
  Joining joining_ = Joining::Any;
};

}  // namespace nncc
