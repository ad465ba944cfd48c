#include "compiler/support/files.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>
#include <thread>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(std::string_view action, const Path& path,
                         std::error_code reason = {errno, std::generic_category()}) {
  fail("cannot {} {}: {}", action, in_quotes(path.string()), reason.message());
}

Path system_temporary_directory() {
  std::error_code error;
  const Path path = fs::temp_directory_path(error);
  if (error) throw UserError("there is no folder for temporary files", "set TMPDIR to one");
  return path;
}

thread_local std::set<Path>* recorded_paths = nullptr;

struct LiveDirectories {
  std::mutex mutex;
  std::set<Path> paths;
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

}  // namespace

ReadRecorder::ReadRecorder(std::set<Path>& paths) { recorded_paths = &paths; }
ReadRecorder::~ReadRecorder() { recorded_paths = nullptr; }

int64_t size_of_file(const Path& path) {
  if (recorded_paths != nullptr) recorded_paths->insert(path);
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

void write_file(const Path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  if (!file.write(contents.data(), std::ssize(contents)).flush()) cannot("write", path);
}

void make_directories(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) cannot("create the folder", path, error);
}

void replace_file(const Path& path, std::string_view contents) {
  // Renaming would replace a device such as /dev/stdout, instead of writing to it.
  std::error_code ignored;
  if (fs::is_other(path, ignored)) return write_file(path, contents);
  const TemporaryDirectory staging(fs::absolute(path).parent_path());
  write_file(staging / path.filename(), contents);
  staging.publish({path});
}

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(system_temporary_directory()) {}

TemporaryDirectory::TemporaryDirectory(const Path& parent) {
  const std::scoped_lock lock(live_directories().mutex);
  std::string pattern = (parent / ".nncc-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) cannot("write in", parent);
  path_ = pattern;
  live_directories().paths.insert(path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  const std::scoped_lock lock(live_directories().mutex);
  remove_tree(path_);
  live_directories().paths.erase(path_);
}

void TemporaryDirectory::publish(const std::vector<Path>& targets) const {
  const std::scoped_lock lock(live_directories().mutex);
  std::error_code error;
  for (const Path& target : targets) {
    if (fs::is_directory(target, error) && !fs::is_directory(path_ / target.filename(), error))
      cannot("write", target, std::make_error_code(std::errc::is_a_directory));
  }
  for (const Path& target : targets) {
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
    for (const Path& path : live_directories().paths) remove_tree(path);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    raise(number);
  }).detach();
}

}  // namespace nncc
