#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "driver/command_line.h"
#include "driver/wording.h"
#include "support/log.h"
#include "support/workers.h"

namespace {

using nncc::ExitStatus;

ExitStatus report(const nncc::UserError& error, ExitStatus status) {
  // So that the error comes last where both streams go to one file.
  std::fflush(stdout);
  nncc::logging::error("error: {}", nncc::without_own_names(error.what()));
  if (!error.hint().empty()) nncc::logging::error("  try: {}", error.hint());
  return status;
}

ExitStatus report_bug(const std::exception& error) {
  nncc::logging::error(
      "internal error: {}\n  This is a bug in nncc. Please report it, with the command and the "
      "model.",
      error.what());
  return ExitStatus::Bug;
}

ExitStatus run(std::vector<std::string> arguments) {
  try {
    const std::optional<nncc::Invocation> invocation =
        nncc::parse_command_line(std::move(arguments));
    const ExitStatus status =
        invocation ? invocation->command(invocation->options) : ExitStatus::Done;
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(),
                              "cannot write to the standard output");
    return status;
  } catch (const nncc::UsageError& error) {
    return report(error, ExitStatus::WrongUsage);
  } catch (const nncc::UserError& error) {
    return report(error, ExitStatus::BadInput);
  } catch (const std::bad_alloc&) {
    return report(nncc::UserError("out of memory"), ExitStatus::BadInput);
  } catch (const std::system_error& error) {
    // A reader such as `head` has left with all that it wants, and needs no message.
    if (error.code() == std::errc::broken_pipe && std::ferror(stdout) != 0)
      return ExitStatus::BadInput;
    return report(nncc::UserError(error.what()), ExitStatus::BadInput);
  } catch (const nncc::JobError& error) {
    if (!error.was_killed()) return report_bug(error);
    return report(
        nncc::UserError("a worker process was killed twice; this machine may be out of memory"),
        ExitStatus::BadInput);
  } catch (const std::exception& error) {
    return report_bug(error);
  }
}

/// Otherwise the next file to be opened, such as a tuning log, would become that stream.
void fill_closed_streams() {
  int file = 0;
  while (file >= 0 && file <= STDERR_FILENO) file = open("/dev/null", O_RDONLY);
  close(file);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if logging fails.
  fill_closed_streams();
  nncc::remove_temporary_directories_on_signal();
  // A closed pipe or a file size limit becomes an error that unwinds, and so cleans up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(run({argv + 1, argv + argc}));
}
