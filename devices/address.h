#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace nncc {

/// A value of --device.
struct DeviceAddress {
  enum class Kind : uint8_t { Local, Qemu, Ssh, Adb };

  Kind kind = Kind::Local;
  /// For ssh "[USER@]HOST", and for adb the serial number, if there is one.
  std::string name;
  std::optional<int64_t> port;

  /// Throws a UsageError.
  static DeviceAddress parse(const std::string& text);

  bool is_remote() const { return kind == Kind::Ssh || kind == Kind::Adb; }
  bool operator==(const DeviceAddress&) const = default;
};

std::string to_string(const DeviceAddress& address);

}  // namespace nncc
