#include "devices/address.h"

#include <regex>

#include "support/error.h"
#include "support/text.h"

namespace nncc {

DeviceAddress DeviceAddress::parse(const std::string& text) {
  if (text == "local") return {Kind::Local};
  if (text == "qemu") return {Kind::Qemu};
  // No name starts with a dash, which ssh or adb would take for an option.
  static const std::regex adb(R"(adb://((\w[\w.:\[\]-]*)?))");
  static const std::regex ssh(
      R"(ssh://(\w[\w.@-]*@)?(?:(\w[\w.-]*)|\[([\w:.%]+)\])(?::(\d{1,5}))?/?)");
  std::smatch parts;
  if (std::regex_match(text, parts, adb)) return {Kind::Adb, parts[1]};
  if (std::regex_match(text, parts, ssh)) {
    const std::optional<int64_t> port = parse_integer(parts.str(4));
    if (!port || (*port > 0 && *port <= UINT16_MAX))
      return {Kind::Ssh, parts.str(1) + parts.str(2) + parts.str(3), port};
  }
  throw UsageError(fmt::format("--device {}: the devices are local, qemu, "
                               "ssh://[USER@]HOST[:PORT] and adb://[SERIAL]",
                               in_quotes(text)),
                   "--device ssh://pi@raspberrypi.local");
}

std::string to_string(const DeviceAddress& address) {
  using Kind = DeviceAddress::Kind;
  if (!address.is_remote()) return address.kind == Kind::Local ? "local" : "qemu";
  if (address.kind == Kind::Adb) return "adb://" + address.name;
  std::string name = address.name;
  if (name.find(':') != std::string::npos) name.insert(name.rfind('@') + 1, "[") += ']';
  return "ssh://" + name + (address.port ? fmt::format(":{}", *address.port) : "");
}

}  // namespace nncc
