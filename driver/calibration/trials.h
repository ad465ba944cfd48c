#pragma once

#include "devices/model_runner.h"
#include "driver/compile_settings.h"

namespace nncc {

/// A graph that runs on this machine, to see what it makes of samples.
class LocalTrial {
 public:
  /// With `target`, it rounds as that CPU would.
  LocalTrial(const Graph& graph, const std::optional<Target>& target, Joining joining,
             const CompileSettings& settings);

  /// Calls `observe` after each kernel. A status from the model is a UserError.
  std::vector<Tensor> run(std::span<const Tensor> inputs,
                          const std::function<void(const Kernel&, const KernelCall&)>& observe);
  Tensor result_of(const KernelCall& call) { return runner_.result_of(call); }

 private:
  CompiledProgram compiled_;
  Device device_{DeviceAddress()};
  ModelRunner runner_{compiled_, device_, WeightsHome::External};
};

}  // namespace nncc
