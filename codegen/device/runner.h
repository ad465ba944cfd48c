#pragma once

#include <span>

#include "codegen/device/device.h"
#include "codegen/process.h"
#include "codegen/runner/protocol.h"
#include "codegen/scheduled_program.h"

namespace nncc {

class RunnerTimeout : public InternalError {
 public:
  using InternalError::InternalError;
};

/// A compiled model, running in a process of its own on a device. A status from the model is a
/// UserError, and a crash an InternalError. Times are in seconds.
class Runner {
 public:
  /// `scheduled` must outlive the runner.
  Runner(const ScheduledProgram& scheduled, std::span<const std::string> routine_objects,
         Device device);

  /// Creates a context, with new memory for all tensors, and returns how many threads it uses.
  int64_t open(int64_t threads, runner::Guards guards = runner::Guards::None);
  /// From now on, a request that takes longer throws a RunnerTimeout.
  void set_time_limit(std::optional<double> seconds) { time_limit_ = seconds; }
  void set_inputs(std::span<const Tensor> inputs);
  void run();
  std::vector<Tensor> outputs();

  /// Runs one kernel, after those before it, and returns its result.
  Tensor run_kernel(int64_t kernel);
  std::vector<double> time_runs(int64_t count);
  /// Runs the model once, and times each kernel.
  std::vector<double> time_kernels();

 private:
  void request(runner::Command command, int64_t first = 0, int64_t second = 0, int64_t third = 0);
  std::string receive(int64_t length);
  int64_t receive_number();
  std::vector<double> receive_times(int64_t count);
  void receive_status();
  Tensor read_tensor(runtime::Address address, const Layout& layout);

  const ScheduledProgram& scheduled_;
  TemporaryDirectory folder_;
  std::unique_ptr<ChildProcess> process_;
  std::optional<double> time_limit_;
};

}  // namespace nncc
