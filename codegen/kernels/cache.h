#pragma once

#include <optional>
#include <string>

#include "codegen/scheduled_program.h"
#include "compiler/support/files.h"

namespace nncc {

/// Object code on disk, by all that went into it. Any number of builds may share a folder. An entry
/// that is damaged counts as absent, and one that cannot be written costs only a warning.
class KernelCache {
 public:
  /// With an empty path, nothing is kept.
  explicit KernelCache(Path folder) : folder_(std::move(folder)) {}

  /// $XDG_CACHE_HOME/nncc or ~/.cache/nncc; empty if there is no home.
  static Path default_folder();
  static std::string key_of(const Routine& routine, const Target& target);

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& object);

 private:
  Path folder_;
};

}  // namespace nncc
