#pragma once

#include <optional>
#include <string>

#include "codegen/scheduled_program.h"
#include "support/files.h"

namespace nncc {

struct CacheOptions {
  /// If this is empty or `most_bytes` is 0, no cache is read or written.
  Path folder;
  int64_t most_bytes = int64_t{256} << 20;
};

/// Object code on disk, by all that went into it. Any number of builds may share a folder. An entry
/// that is damaged counts as absent, and one that cannot be written costs only a warning.
class KernelCache {
 public:
  explicit KernelCache(CacheOptions options);

  /// $XDG_CACHE_HOME/nncc or ~/.cache/nncc; empty if there is no home.
  static Path default_folder();
  static std::string key_of(const Routine& routine, const Target& target);
  /// `recipe` is all that decides the object, but for the versions of nncc, Halide and LLVM.
  static std::string key_of(std::string_view recipe);

  std::optional<std::string> find(const std::string& key) const;
  /// If that passes the limit, the entries that were used longest ago are removed.
  void store(const std::string& key, const std::string& object);

 private:
  CacheOptions options_;
};

}  // namespace nncc
