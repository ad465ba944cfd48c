#include "driver/progress.h"
#include "support/log.h"

#include <unistd.h>

#include <cstdio>

namespace nncc {
namespace {

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

Progress::~Progress() {
  if (has_open_line_) std::fputs(kClearLine, stderr);
}

void Progress::operator()(int64_t done, int64_t total) {
  constexpr int64_t kWidth = 20;
  const std::string filled(
      std::clamp(done * kWidth / std::max<int64_t>(total, 1), int64_t{0}, kWidth), '#');
  const std::string bar =
      isatty(STDERR_FILENO) != 0 ? fmt::format("[{:<{}}] ", filled, kWidth) : "";
  show(fmt::format("{}{} of {}", bar, done, total));
}

void Progress::show(const std::string& state) {
  if (!logging::shows(logging::Level::Info) || Clock::now() < next_report_) return;
  const std::string text = activity_ + ": " + state;
  if (isatty(STDERR_FILENO) != 0) {
    std::fputs((kClearLine + text).c_str(), stderr);
    has_open_line_ = true;
  } else {
    logging::info("{}", text);
    next_report_ = Clock::now() + std::chrono::seconds(3);
  }
}

}  // namespace nncc
