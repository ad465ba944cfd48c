#include "codegen/kernels/cache.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Object/BuildID.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/FileSystem.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

namespace nncc {
namespace {

constexpr size_t kDigestBytes = 16;

std::string digest(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<kDigestBytes>(llvm::arrayRefFromStringRef(bytes)),
                     /*LowerCase=*/true);
}

/// Changes with every change to nncc, so that no entry of another version is ever used.
std::string compiler_identity() {
  const std::string self =
      llvm::sys::fs::getMainExecutable(nullptr, reinterpret_cast<void*>(&compiler_identity));
  auto program = llvm::object::ObjectFile::createObjectFile(self);
  if (!program) bug(llvm::toString(program.takeError()));
  const llvm::object::BuildIDRef id = llvm::object::getBuildID(program->getBinary());
  return id.empty() ? digest(program->getBinary()->getData()) : llvm::toHex(id);
}

}  // namespace

Path KernelCache::default_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return Path(cache) / "nncc";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? Path(home) / ".cache" / "nncc" : Path();
}

std::string KernelCache::key_of(const Routine& routine, const Target& target) {
  static const std::string identity = compiler_identity();
  return digest(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", identity, LLVM_VERSION_STRING,
                            target.canonical(), routine.plan.lanes, describe_schedule(routine.plan),
                            to_string(routine.workload)));
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::string entry = read_file(folder_ / key);
    std::string object = entry.substr(std::min(entry.size(), 2 * kDigestBytes));
    if (!entry.starts_with(digest(key + object))) return std::nullopt;
    return object;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

void KernelCache::store(const std::string& key, const std::string& object) {
  if (folder_.empty()) return;
  try {
    make_directories(folder_);
    replace_file(folder_ / key, digest(key + object) + object);
  } catch (const UserError& error) {
    spdlog::warn("warning: kernels will not be cached: {}", error.what());
    folder_.clear();
  }
}

}  // namespace nncc
