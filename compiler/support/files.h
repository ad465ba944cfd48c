#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace nncc {

using Path = std::filesystem::path;

/// These throw a UserError that names the file and the system's reason.
std::string read_file(const Path& path);
std::string read_file_part(const Path& path, int64_t offset, int64_t length);
int64_t size_of_file(const Path& path);
void write_file(const Path& path, std::string_view contents);
void make_directories(const Path& path);

/// Writes beside `path` and renames, so that a reader sees the old file or the new one.
void replace_file(const Path& path, std::string_view contents);

/// For the length of its scope, notes each file whose size or contents this thread asks for.
class ReadRecorder {
 public:
  explicit ReadRecorder(std::set<Path>& paths);
  ReadRecorder(const ReadRecorder&) = delete;
  ReadRecorder& operator=(const ReadRecorder&) = delete;
  ~ReadRecorder();
};

/// A new directory that is removed, with all that is in it, at the end of its scope. The
/// first in each parent also removes those that killed processes have left there.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  explicit TemporaryDirectory(const Path& parent);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }
  /// Moves out the files and folders that have the names of `targets`. A signal cannot stop this
  /// halfway.
  void publish(const std::vector<Path>& targets) const;

 private:
  Path path_;
};

/// Has SIGINT, SIGTERM and SIGHUP remove all temporary directories before they end the process.
/// Call it before any other thread is started.
void remove_temporary_directories_on_signal();

}  // namespace nncc
