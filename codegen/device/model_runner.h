#pragma once

#include <span>

#include "codegen/device/device.h"
#include "codegen/library/library.h"

namespace nncc {

/// The objects of a library, running in a process of their own on a device. A status from the model
/// is a UserError. Times are in seconds.
class ModelRunner {
 public:
  ModelRunner(CompiledProgram compiled, Device& device,
              WeightsHome weights = WeightsHome::Embedded);

  /// Creates a context, with new memory for all tensors, and returns how many threads it uses.
  int64_t open(int64_t threads, runner::Guards guards = runner::Guards::None);
  void set_inputs(std::span<const Tensor> inputs);
  void run();
  std::vector<Tensor> outputs();

  /// Runs one kernel, after those before it, and returns its result.
  Tensor run_kernel(int64_t kernel);
  std::vector<double> time_runs(int64_t count);
  /// Runs the model once, and times each kernel.
  std::vector<double> time_kernels();
  double measure_pace() { return connection_->measure_pace(); }

 private:
  void receive_status();

  const Library library_;
  const ScheduledProgram& scheduled_ = library_.first();
  TemporaryDirectory folder_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace nncc
