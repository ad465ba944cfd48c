#include "tuner/log_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <tuple>

#include "support/log.h"
#include "support/text.h"

namespace nncc {

void read_log(const Path& path, const std::function<void(std::string_view, const Record*)>& visit) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string content = read_file(path);
  Ints damaged;
  bool has_records = false;
  std::string_view rest = content;
  for (int64_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    // Concatenation can put a mark at the start of any line.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) continue;
    const std::variant<Record, Unreadable> parsed = parse_record(line);
    const Record* const record = std::get_if<Record>(&parsed);
    if (record == nullptr && std::get<Unreadable>(parsed) == Unreadable::Damaged) {
      damaged.push_back(number);
      has_records |= line.starts_with(R"({"format")") &&
                     (!line.ends_with('}') || line.find(R"("status")") != std::string::npos);
    } else {
      has_records = true;
      visit(line, record);
    }
  }
  if (damaged.empty()) return;
  // Appending to some other file would spoil it.
  require(has_records, "{} is not a tuning log", in_quotes(path.string()));
  logging::warn("warning: {}: line {} is damaged{}, and is skipped", printable(path.string()),
                damaged[0],
                damaged.size() > 1 ? fmt::format(", like {} more", damaged.size() - 1) : "");
}

LogAppender::LogAppender(Path path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666)) {
  if (file_ < 0) cannot_write();
}

LogAppender::~LogAppender() { close(file_); }

void LogAppender::cannot_write() const {
  fail("cannot write {}: {}", in_quotes(path_.string()), std::strerror(errno));
}

void LogAppender::append(const Record& record) {
  flock(file_, LOCK_EX);
  char last = '\n';
  const off_t size = lseek(file_, 0, SEEK_END);
  const bool is_torn = size > 0 && pread(file_, &last, 1, size - 1) == 1 && last != '\n';
  const std::string line = (is_torn ? "\n" : "") + to_json_line(record) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(file_, rest.data(), rest.size());
    if (written < 0) {
      // A full disk takes a part of the line, which every later reader would warn of.
      const int reason = errno;
      std::ignore = ftruncate(file_, size);
      flock(file_, LOCK_UN);
      errno = reason;
      cannot_write();
    }
    rest.remove_prefix(written);
  }
  flock(file_, LOCK_UN);
}

}  // namespace nncc
