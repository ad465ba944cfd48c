#include "codegen/device/model_runner.h"

#include "codegen/device/link.h"
#include "codegen/library/names.h"
#include "codegen/library/weights.h"
#include "compiler/support/text.h"

namespace nncc {

using runner::Command;

ModelRunner::ModelRunner(CompiledProgram compiled, Device& device, WeightsHome weights)
    : library_{std::string(kPlaceholderName), {std::move(compiled)}, weights},
      connection_(device.start(link_model_runner(library_, folder_.path()), scheduled_.target)) {
  if (!library_.has_external_weights()) return;
  connection_->request(Command::MapWeights);
  connection_->write({runtime::kWeightsBase, 0}, weights_header(library_));
  for_each_weight_block(scheduled_, [&](int64_t offset, std::string_view bytes) {
    connection_->write({runtime::kWeightsBase, runtime::kWeightsHeaderBytes + offset}, bytes);
  });
}

void ModelRunner::receive_status() {
  const int64_t status = connection_->receive_number();
  const std::string message = connection_->receive(connection_->receive_number());
  require(status == 0, "{}", printable(message));
}

int64_t ModelRunner::open(int64_t threads, runner::Guards guards) {
  connection_->request(Command::Open, threads, static_cast<int64_t>(guards));
  receive_status();
  return connection_->receive_number();
}

void ModelRunner::set_inputs(std::span<const Tensor> inputs) {
  ensure(inputs.size() == scheduled_.program.inputs.size(), "wrong number of inputs");
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    ensure(inputs[i].type() == scheduled_.program.inputs[i].type, "an input has the wrong type");
    connection_->write({runtime::kFirstPortBase + i, 0}, inputs[i].bytes());
  }
}

void ModelRunner::run() {
  connection_->request(Command::Run);
  receive_status();
}

std::vector<Tensor> ModelRunner::outputs() {
  std::vector<Tensor> tensors;
  int64_t base = runtime::kFirstPortBase + std::ssize(scheduled_.program.inputs);
  for (const Port& port : scheduled_.program.outputs) {
    tensors.push_back(
        connection_->read({base++, 0}, Layout::dense(port.type.dtype, port.type.sizes())));
  }
  return tensors;
}

Tensor ModelRunner::run_kernel(int64_t kernel) {
  const ScheduledKernel& scheduled = scheduled_.kernels[kernel];
  connection_->request(Command::Step, scheduled.first_call, scheduled_.end_call(kernel));
  connection_->receive_times(scheduled_.end_call(kernel) - scheduled.first_call);
  return connection_->read(scheduled.addresses[runtime::kResultSlot],
                           scheduled_.program.kernels[kernel].result.layout);
}

std::vector<double> ModelRunner::time_runs(int64_t count) {
  connection_->request(Command::Time, count);
  return connection_->receive_times(count);
}

std::vector<double> ModelRunner::time_kernels() {
  connection_->request(Command::Step, 0, scheduled_.calls);
  return scheduled_.sum_by_kernel(connection_->receive_times(scheduled_.calls));
}

}  // namespace nncc
