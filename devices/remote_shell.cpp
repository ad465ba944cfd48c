#include "devices/remote_shell.h"

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Ends each answer. Login scripts may print anything before the first.
constexpr std::string_view kMark = "--nncc-mark--\n";
constexpr int kCannotCopy = 125;

// It is all one command, which always ends the shell: no byte that is meant for the program can be
// taken for a command. The shell may read ahead, so nncc waits for each mark before it sends more.
// Running the empty file shows whether a folder allows programs.
//
// Yocto's BusyBox and Android 7 have no `head -c`, and their `dd` counts reads, not bytes. So it is
// asked for no more reads than are sure to come, again and again until the file is whole.
constexpr std::string_view kCopyAndRun = R"({{
ulimit -c 0
folder=
trap '[ -z "$folder" ] || rm -rf "$folder"' EXIT
trap 'exit 255' HUP INT PIPE TERM
for parent in "${{TMPDIR:-/tmp}}" /data/local/tmp "${{HOME:-.}}"; do
  folder=$(mktemp -d -p "$parent" nncc.XXXXXX) && true >"$folder/runner" &&
    chmod +x "$folder/runner" && "$folder/runner" </dev/null && break
  [ -z "$folder" ] || rm -rf "$folder"
  folder=
done 2>/dev/null
[ -n "$folder" ] || exit {cannot_execute}
echo {mark}
size=0
while [ $size -lt {bytes} ]; do
  dd bs=32768 count=$((({bytes} - $size + 32767) / 32768)) >>"$folder/runner" || exit {cannot_copy}
  set -- $(ls -ln "$folder/runner")
  [ "$5" -gt $size ] || exit {cannot_copy}
  size=$5
done 2>/dev/null
chmod +x "$folder/runner" || exit {cannot_copy}
echo {mark}
"$folder/runner"
exit
}}
)";

std::vector<std::string> shell_command(const DeviceAddress& address) {
  if (address.kind == DeviceAddress::Kind::Adb) {
    std::vector<std::string> command = {
        find_program({"adb"}, "--device adb://", "install Android's platform tools")};
    if (!address.name.empty()) command.insert(command.end(), {"-s", address.name});
    command.insert(command.end(), {"shell", "-T", "sh"});
    return command;
  }
  // Without keep-alives, a board that loses power would be waited for without end.
  std::vector<std::string> command = {
      find_program({"ssh"}, "--device ssh://", "apt-get install openssh-client"), "-T", "-o",
      "ServerAliveInterval=10"};
  if (address.port) command.insert(command.end(), {"-p", std::to_string(*address.port)});
  command.insert(command.end(), {"--", address.name, "sh"});
  return command;
}

}  // namespace

RemoteShell::RemoteShell(DeviceAddress address)
    : address_(std::move(address)), process_(ChildProcess::execute(shell_command(address_))) {
  ask("true");
  has_answered_ = true;
}

std::string RemoteShell::read_until_mark() {
  std::string text;
  while (!text.ends_with(kMark)) {
    const std::string next = receive_up_to(process_->connection(), 1);
    text += next;
    if (!next.empty()) continue;
    const std::string device = to_string(address_);
    const int status = process_->wait().status;
    if (!has_answered_) {
      throw UserError(fmt::format("cannot connect to {}", device),
                      address_.kind == DeviceAddress::Kind::Adb
                          ? "adb devices"
                          : fmt::format("ssh {} true", shell_word(device)));
    }
    if (status == kCannotExecute) {
      throw UserError(fmt::format("{} has no folder where programs may be put and run", device),
                      "set TMPDIR on the device");
    }
    if (status == kCannotCopy) {
      throw UserError(fmt::format("cannot copy the runner to {}", device),
                      "make room in its temporary folder, or set TMPDIR on the device");
    }
    fail("the connection to {} was lost", device);
  }
  return text.substr(0, text.size() - kMark.size());
}

std::string RemoteShell::ask(std::string_view commands) {
  send_all(process_->connection(), fmt::format("{{\n{}\n}} </dev/null; echo {}", commands, kMark));
  return read_until_mark();
}

std::unique_ptr<ChildProcess> RemoteShell::become(const Path& program) && {
  constexpr int64_t kChunkBytes = int64_t{4} << 20;
  const int64_t bytes = size_of_file(program);
  send_all(process_->connection(),
           fmt::format(kCopyAndRun, fmt::arg("mark", kMark), fmt::arg("bytes", bytes),
                       fmt::arg("cannot_execute", kCannotExecute),
                       fmt::arg("cannot_copy", kCannotCopy)));
  read_until_mark();
  for (int64_t sent = 0; sent < bytes; sent += kChunkBytes) {
    if (!send_all(process_->connection(),
                  read_file_part(program, sent, std::min(kChunkBytes, bytes - sent))))
      break;
  }
  read_until_mark();
  return std::move(process_);
}

}  // namespace nncc
