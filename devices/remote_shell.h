#pragma once

#include <memory>

#include "devices/address.h"
#include "support/files.h"
#include "support/process.h"

namespace nncc {

/// A POSIX shell on a device, through the user's own ssh or adb. Any failure is a UserError.
class RemoteShell {
 public:
  explicit RemoteShell(DeviceAddress address);

  /// What `commands` print.
  std::string ask(std::string_view commands);

  /// Copies `program` to the device, and has it take over the connection. The process ends as the
  /// program does, with 128 plus the number for a signal, once the copy has been removed.
  std::unique_ptr<ChildProcess> become(const Path& program) &&;

 private:
  std::string read_until_mark();

  DeviceAddress address_;
  std::unique_ptr<ChildProcess> process_;
  bool has_answered_ = false;
};

}  // namespace nncc
