#pragma once

#include <memory>
#include <optional>

#include "codegen/target/target.h"
#include "devices/connection.h"
#include "devices/facts.h"
#include "devices/remote_shell.h"

namespace nncc {

/// Where compiled code runs. A remote one is connected to at once, and that connection serves its
/// first program.
class Device {
 public:
  explicit Device(DeviceAddress address = {});

  const DeviceAddress& address() const { return address_; }
  std::string name() const { return to_string(address_); }
  /// For qemu, this machine's.
  const DeviceFacts& facts() const { return facts_; }
  bool is_emulated() const { return address_.kind == DeviceAddress::Kind::Qemu; }

  /// Throws a UserError if nncc has no target for it.
  TargetFlags own_target() const;
  /// Whether it has the architecture and every instruction of `target`, as far as its facts tell.
  bool can_run(const Target& target) const;

  /// Throws a UserError if no model that is compiled for `target` could run on it.
  void check_can_start(const Target& target) const;

  /// Throws a UserError if it has another architecture, or cannot be reached.
  std::unique_ptr<Connection> start(const Path& program, const Target& target);

 private:
  bool has_architecture(const Platform& platform) const;
  void check_architecture(const Platform& platform) const;

  DeviceAddress address_;
  DeviceFacts facts_;
  std::optional<RemoteShell> shell_;
};

}  // namespace nncc
