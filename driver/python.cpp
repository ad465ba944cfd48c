#include "driver/python.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "support/process.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Gives each line as soon as it is whole.
void read_lines(int connection, const std::function<void(std::string_view)>& visit) {
  std::string pending;
  for (char buffer[4096];;) {
    const ssize_t count = read(connection, buffer, sizeof(buffer));
    if (count == 0 || (count < 0 && errno != EINTR)) return;
    pending.append(buffer, std::max<ssize_t>(count, 0));
    for (size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      visit(std::string_view(pending).substr(0, end));
      pending.erase(0, end + 1);
    }
  }
}

}  // namespace

void ask_python(const std::vector<std::string>& arguments, const Json& request,
                std::string_view purpose, const std::function<void(const Json&)>& receive) {
  const std::string hint = "install nncc with pip, or set NNCC_PYTHON to a Python that has it";
  const char* const named = std::getenv("NNCC_PYTHON");
  std::vector<std::string> command = {
      find_program({named != nullptr && *named != '\0' ? named : "python3"}, purpose, hint)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const std::unique_ptr<ChildProcess> python = ChildProcess::execute(command);
  send_all(python->connection(), on_one_line(request) + '\n');
  read_lines(python->connection(), [&](std::string_view line) {
    // Whatever else Python's start-up files may print is not ours.
    const Json message = Json::parse(line, nullptr, false);
    if (!message.is_object()) return;
    if (message.contains("error"))
      throw UserError(printable(message.value("error", "")), printable(message.value("hint", "")));
    receive(message);
  });
  if (const Ending ending = python->wait(); !ending.is_success()) {
    throw UserError(fmt::format("{} failed: {} ended with {}", purpose, in_quotes(command[0]),
                                to_string(ending)),
                    ending.signal == 0 ? hint : "");
  }
}

}  // namespace nncc
