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
/// If this fails, errno says why.
bool try_to_write(const Path& path, std::string_view contents);

/// Every file whose size or contents this process has asked for, or that it was told of.
std::set<Path> files_read();
void note_as_read(const Path& path);
/// Up to `length` bytes from the start, or none if it cannot be read. This does not count as a
/// read.
std::string peek_at_file(const Path& path, int64_t length);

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
  /// Moves out the files and folders that have the names of `targets`, each with the mode of the
  /// one that it replaces. A signal cannot stop this halfway. For a user's folder, see outputs.h.
  void publish(const std::vector<Path>& targets) const;

 private:
  Path path_;
};

/// Has SIGINT, SIGTERM and SIGHUP remove all temporary directories before they end the process.
/// Call it before any other thread is started.
void remove_temporary_directories_on_signal();

}  // namespace nncc
