#pragma once

#include <memory>

#include "compiler/program/view.h"
#include "compiler/types/tensor.h"
#include "devices/address.h"
#include "devices/runner/protocol.h"
#include "runtime/description.h"
#include "support/process.h"

namespace nncc {

/// The code that a runner ran has crashed, or reached its time limit.
class RunnerFailure : public InternalError {
 public:
  RunnerFailure(const std::string& message, bool is_timeout)
      : InternalError(message), is_timeout_(is_timeout) {}
  bool is_timeout() const { return is_timeout_; }

 private:
  bool is_timeout_;
};

/// nncc's end of runner/protocol.h. An answer that does not come is a RunnerFailure if the code is
/// to blame, and a UserError if the device is. Times are in seconds.
class Connection {
 public:
  Connection(std::unique_ptr<ChildProcess> process, DeviceAddress device)
      : process_(std::move(process)), device_(std::move(device)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  /// Gives a remote device the time to clean up.
  ~Connection();

  const DeviceAddress& device() const { return device_; }

  /// These do not fail: if the runner has gone, the next answer says how.
  void request(runner::Command command, int64_t first = 0, int64_t second = 0, int64_t third = 0);
  void send(std::string_view bytes);
  void write(runtime::Address address, std::string_view bytes);

  std::string receive(int64_t length);
  int64_t receive_number();
  std::vector<double> receive_times(int64_t count);
  /// The layouts of these two have fixed sizes. What lies between the written elements is zeroed.
  Tensor read(runtime::Address address, const Layout& layout);
  void write(runtime::Address address, const Layout& layout, const Tensor& tensor);
  /// How long a fixed number of clock cycles takes now.
  double measure_pace();

 private:
  [[noreturn]] void explain_end();

  std::unique_ptr<ChildProcess> process_;
  DeviceAddress device_;
};

}  // namespace nncc
