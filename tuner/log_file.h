#pragma once

#include <functional>

#include "support/files.h"
#include "tuner/record.h"

namespace nncc {

/// Gives each line that is JSON of a format, with its record if this version can use it. Damaged
/// lines are left out, with a warning. Throws a UserError if the file cannot be read.
void read_log(const Path& path,
              const std::function<void(std::string_view line, const Record*)>& visit);

/// Appends whole lines to a log, also beside other processes that do, and after a torn line.
class LogAppender {
 public:
  /// Creates the file if need be. Throws a UserError if it cannot be written.
  explicit LogAppender(Path path);
  LogAppender(const LogAppender&) = delete;
  LogAppender& operator=(const LogAppender&) = delete;
  ~LogAppender();

  void append(const Record& record);

 private:
  [[noreturn]] void cannot_write() const;

  Path path_;
  int file_;
};

}  // namespace nncc
