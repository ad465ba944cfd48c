#include "support/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDirectoryPattern = ".nncc-XXXXXX";
/// A temporary directory's owner holds a lock on this file in it, which ends however the owner
/// does.
constexpr std::string_view kOwnerFile = ".nncc-owner";

class Descriptor {
 public:
  Descriptor(const Path& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  bool try_to_lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0; }

 private:
  int number_;
};

[[noreturn]] void cannot(std::string_view action, const Path& path,
                         std::error_code reason = {errno, std::generic_category()}) {
  fail("cannot {} {}: {}", action, in_quotes(path.string()), reason.message());
}

Path system_temporary_directory() {
  std::error_code error;
  const Path path = fs::temp_directory_path(error);
  if (error || access(path.c_str(), W_OK) != 0)
    throw UserError("there is no folder that takes temporary files", "set TMPDIR to one");
  // So that no path can look like a flag to a linker.
  return fs::absolute(path);
}

thread_local std::set<Path>* recorded_paths = nullptr;

struct FilesRead {
  std::mutex mutex;
  std::set<Path> paths;
};

FilesRead& all_files_read() {
  static FilesRead files;
  return files;
}

struct LiveDirectories {
  std::mutex mutex;
  /// Each with its locked kOwnerFile.
  std::map<Path, Descriptor> owned;
  std::set<Path> swept_parents;
};

LiveDirectories& live_directories() {
  static LiveDirectories directories;
  return directories;
}

void remove_tree(const Path& path) {
  // After a signal, a file may still appear while the others are being removed.
  std::error_code ignored;
  for (int attempt = 0; attempt < 3 && fs::exists(path, ignored); ++attempt)
    fs::remove_all(path, ignored);
}

/// Removes the temporary directories of processes that were killed.
void sweep(const Path& parent) {
  const std::string_view prefix = kDirectoryPattern.substr(0, kDirectoryPattern.find('X'));
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() != kDirectoryPattern.size() || !name.starts_with(prefix) ||
        entry->is_symlink(error))
      continue;
    if (Descriptor(entry->path() / kOwnerFile, O_RDWR | O_NOFOLLOW).try_to_lock())
      remove_tree(entry->path());
  }
}

/// Any program may lock a folder, even the one that waits for nncc, so this gives up in the end.
void wait_for_turn(const Descriptor& folder) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (!folder.try_to_lock() && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
}

/// Of a folder, also for all that both have in them. Only root may keep another user as the owner.
void copy_owner_and_mode(const Path& from, const Path& to) {
  struct stat old = {};
  if (stat(from.c_str(), &old) != 0) return;
  std::error_code error;
  for (fs::directory_iterator entry(to, error), end; entry != end; entry.increment(error))
    copy_owner_and_mode(from / entry->path().filename(), entry->path());
  if (chown(to.c_str(), old.st_uid, old.st_gid) != 0)
    std::ignore = chown(to.c_str(), static_cast<uid_t>(-1), old.st_gid);
  chmod(to.c_str(), old.st_mode & ALLPERMS);
}

}  // namespace

ReadRecorder::ReadRecorder(std::set<Path>& paths) { recorded_paths = &paths; }
ReadRecorder::~ReadRecorder() { recorded_paths = nullptr; }

std::set<Path> files_read() {
  const std::scoped_lock lock(all_files_read().mutex);
  return all_files_read().paths;
}

void note_as_read(const Path& path) {
  if (recorded_paths != nullptr) recorded_paths->insert(path);
  const std::scoped_lock lock(all_files_read().mutex);
  all_files_read().paths.insert(path);
}

std::string peek_at_file(const Path& path, int64_t length) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) return {};
  std::string start(std::min(size, length), '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

int64_t size_of_file(const Path& path) {
  note_as_read(path);
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) cannot("read", path, error);
  return static_cast<int64_t>(size);
}

std::string read_file_part(const Path& path, int64_t offset, int64_t length) {
  const int64_t size = size_of_file(path);
  require(offset >= 0 && length >= 0 && offset <= size && length <= size - offset,
          "{} is too short: it has {} bytes, and {} are needed from offset {}",
          in_quotes(path.string()), size, length, offset);
  std::ifstream file(path, std::ios::binary);
  std::string contents(length, '\0');
  if (!file.seekg(offset).read(contents.data(), length)) cannot("read", path);
  return contents;
}

std::string read_file(const Path& path) { return read_file_part(path, 0, size_of_file(path)); }

bool try_to_write(const Path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  // A network's file system may say only at the close that it is full.
  if (file.write(contents.data(), std::ssize(contents))) file.close();
  return file.good();
}

void write_file(const Path& path, std::string_view contents) {
  if (!try_to_write(path, contents)) cannot("write", path);
}

void make_directories(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) cannot("create the folder", path, error);
}

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(system_temporary_directory()) {}

TemporaryDirectory::TemporaryDirectory(const Path& parent) {
  LiveDirectories& live = live_directories();
  const std::scoped_lock lock(live.mutex);
  if (live.swept_parents.insert(parent).second) sweep(parent);
  std::string pattern = parent / kDirectoryPattern;
  if (mkdtemp(pattern.data()) == nullptr) cannot("write in", parent);
  path_ = pattern;
  // The file gets its name only once it is locked. Without one, the directory is never swept.
  const Path unlocked = path_ / "unlocked";
  std::error_code ignored;
  if (live.owned.try_emplace(path_, unlocked, O_RDWR | O_CREAT).first->second.try_to_lock())
    fs::rename(unlocked, path_ / kOwnerFile, ignored);
}

TemporaryDirectory::~TemporaryDirectory() {
  const std::scoped_lock lock(live_directories().mutex);
  // NFS cannot remove a file that is open.
  live_directories().owned.erase(path_);
  remove_tree(path_);
}

void TemporaryDirectory::publish(const std::vector<Path>& targets) const {
  // Two builds into one folder must not leave the header of one beside the library of the other.
  const Descriptor parent(path_.parent_path(), O_RDONLY);
  if (targets.size() > 1) wait_for_turn(parent);
  const std::scoped_lock lock(live_directories().mutex);
  std::error_code error;
  for (const Path& target : targets) {
    if (fs::is_directory(target, error) && !fs::is_directory(path_ / target.filename(), error))
      cannot("write", target, std::make_error_code(std::errc::is_a_directory));
  }
  for (const Path& target : targets) {
    copy_owner_and_mode(target, path_ / target.filename());
    // A folder cannot be renamed over another, so that one goes where it will be removed.
    if (fs::is_directory(target, error))
      fs::rename(target, path_ / ("old " + target.filename().string()), error);
    fs::rename(path_ / target.filename(), target, error);
    if (error) cannot("write", target, error);
  }
}

void remove_temporary_directories_on_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    const std::scoped_lock lock(live_directories().mutex);
    for (auto& owned = live_directories().owned; !owned.empty();) {
      const Path path = owned.begin()->first;
      owned.erase(path);
      remove_tree(path);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    raise(number);
  }).detach();
}

}  // namespace nncc
