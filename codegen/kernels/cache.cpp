#include "codegen/kernels/cache.h"

#include <fcntl.h>
#include <link.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/BuildID.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/FileSystem.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestBytes = 16;
constexpr std::string_view kEntryFolder = "kernels";
constexpr std::string_view kEntrySuffix = ".nncc-kernel";
/// Holds the sum of the entries' sizes, so that they are listed only when some have to go.
constexpr std::string_view kUsageFile = "nncc-usage";
constexpr size_t kUsageDigits = 18;

std::string digest(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<kDigestBytes>(llvm::arrayRefFromStringRef(bytes)),
                     /*LowerCase=*/true);
}

std::string identity_of(const std::string& file) {
  auto binary = llvm::object::ObjectFile::createObjectFile(file);
  if (!binary) bug(llvm::toString(binary.takeError()));
  const llvm::object::BuildIDRef id = llvm::object::getBuildID(binary->getBinary());
  const llvm::StringRef bytes = binary->getBinary()->getData();
  return fmt::format("{} {}\n", id.empty() ? digest(bytes) : llvm::toHex(id), bytes.size());
}

/// Changes with every change to nncc, and to the Halide and LLVM that it has loaded, which can be
/// upgraded without it. Halide also takes settings from the environment.
std::string compiler_identity() {
  std::vector<std::string> files = {
      llvm::sys::fs::getMainExecutable(nullptr, reinterpret_cast<void*>(&compiler_identity))};
  const auto add_compiler = [](dl_phdr_info* library, size_t, void* list) {
    const std::string name = Path(library->dlpi_name).filename();
    if (name.starts_with("libHalide") || name.starts_with("libLLVM"))
      static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add_compiler, &files);
  std::string identity;
  for (const std::string& file : files) identity += identity_of(file);
  std::set<std::string_view> settings;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("HL_")) settings.insert(*entry);
  }
  return fmt::format("{}{}", identity, fmt::join(settings, "\n"));
}

Path path_of_entry(const Path& folder, const std::string& key) {
  return folder / kEntryFolder / (key + std::string(kEntrySuffix));
}

bool names_entry(const Path& path) {
  const std::string key = path.stem();
  return path.extension() == kEntrySuffix && key.size() == 2 * kDigestBytes &&
         std::ranges::all_of(key, llvm::isHexDigit);
}

/// Entries are small, so the unused rest of a block counts.
int64_t bytes_on_disk(size_t length) { return static_cast<int64_t>(llvm::alignTo(length, 4096)); }

/// Returns the size of what is left. A quarter is made free, so that this is seldom due.
int64_t remove_least_recently_used(const Path& entries, int64_t most_bytes) {
  std::vector<std::tuple<fs::file_time_type, Path, int64_t>> files;
  int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(entries, error), end; file != end; file.increment(error)) {
    if (!names_entry(file->path()) || file->is_symlink(error)) continue;
    const int64_t bytes = bytes_on_disk(file->file_size(error));
    if (error) continue;
    files.emplace_back(file->last_write_time(error), file->path(), bytes);
    total += bytes;
  }
  if (total <= most_bytes) return total;
  std::ranges::sort(files);
  for (const auto& [used, path, bytes] : files) {
    if (total <= most_bytes - most_bytes / 4) break;
    if (fs::remove(path, error)) total -= bytes;
  }
  return total;
}

/// Builds take turns at this. A sum that is missing, damaged or too high is counted anew.
void account_for(int64_t added_bytes, const CacheOptions& options) {
  const Path entries = options.folder / kEntryFolder;
  const int file =
      open((entries / kUsageFile).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  flock(file, LOCK_EX);
  std::string digits(kUsageDigits, ' ');
  std::ignore = pread(file, digits.data(), digits.size(), 0);
  const int64_t before = parse_integer(digits).value_or(-1);
  int64_t total = before + added_bytes;
  if (before < 0 || total > options.most_bytes)
    total = remove_least_recently_used(entries, options.most_bytes);
  digits = fmt::format("{:0{}}", total, kUsageDigits);
  std::ignore = pwrite(file, digits.data(), digits.size(), 0);
  close(file);
}

}  // namespace

KernelCache::KernelCache(CacheOptions options) : options_(std::move(options)) {
  if (options_.most_bytes == 0) options_.folder.clear();
}

Path KernelCache::default_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return Path(cache) / "nncc";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? Path(home) / ".cache" / "nncc" : Path();
}

std::string KernelCache::key_of(const Routine& routine, const Target& target) {
  return key_of(fmt::format("{} {}\n{}\n{}", target.canonical(), target.board,
                            describe_code(routine.plan), to_string(routine.workload)));
}

std::string KernelCache::key_of(std::string_view recipe) {
  static const std::string identity = compiler_identity();
  return digest(fmt::format("{}\n{}", identity, recipe));
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (options_.folder.empty()) return std::nullopt;
  const Path path = path_of_entry(options_.folder, key);
  try {
    const std::string entry = read_file(path);
    std::string object = entry.substr(std::min(entry.size(), 2 * kDigestBytes));
    if (!entry.starts_with(digest(key + object))) return std::nullopt;
    // Many file systems do not keep the time of a read.
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return object;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

void KernelCache::store(const std::string& key, const std::string& object) {
  if (options_.folder.empty()) return;
  const Path path = path_of_entry(options_.folder, key);
  // What is in a folder of that name is not ours, and the other kernels can still be cached.
  std::error_code ignored;
  if (fs::is_directory(path, ignored) && !fs::remove(path, ignored)) return;
  const std::string entry = digest(key + object) + object;
  try {
    make_directories(path.parent_path());
    // Not among the entries, since making one lists its neighbours.
    const TemporaryDirectory staging(options_.folder);
    write_file(staging / path.filename(), entry);
    staging.publish({path});
    account_for(bytes_on_disk(entry.size()), options_);
  } catch (const UserError& error) {
    static bool has_warned = false;
    if (!std::exchange(has_warned, true))
      logging::warn("warning: kernels will not be cached: {}", error.what());
    options_.folder.clear();
  }
}

}  // namespace nncc
