#include "codegen/device/runner.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "codegen/device/link.h"
#include "compiler/support/text.h"
#include "compiler/te/evaluator.h"

namespace nncc {
namespace {

using runner::Command;

/// As shells have it.
constexpr int kCannotExecute = 126;

[[noreturn]] void execute(std::vector<std::string> command, int connection) {
  std::vector<char*> args;
  for (std::string& word : command) args.push_back(word.data());
  args.push_back(nullptr);
  dup2(connection, STDIN_FILENO);
  dup2(connection, STDOUT_FILENO);
  execv(args[0], args.data());
  _exit(kCannotExecute);
}

}  // namespace

Runner::Runner(const ScheduledProgram& scheduled, std::span<const std::string> routine_objects,
               Device device)
    : scheduled_(scheduled) {
  const auto command = launch_command(device, scheduled.target,
                                      link_runner(scheduled, routine_objects, folder_.path()));
  process_ = std::make_unique<ChildProcess>([&](int connection) { execute(command, connection); });
}

void Runner::request(Command command, int64_t first, int64_t second, int64_t third) {
  const runner::Request message{static_cast<int64_t>(command), {first, second, third}};
  // If the runner has gone, the next answer will say how.
  send_all(process_->connection(), {reinterpret_cast<const char*>(&message), sizeof(message)});
}

std::string Runner::receive(int64_t length) {
  pollfd answer{process_->connection(), POLLIN, 0};
  if (time_limit_ && length > 0 && poll(&answer, 1, static_cast<int>(*time_limit_ * 1000)) == 0) {
    throw RunnerTimeout(
        fmt::format("the compiled model did not answer within {:.1f} s", *time_limit_));
  }
  std::string bytes = receive_up_to(process_->connection(), length);
  if (std::ssize(bytes) == length) return bytes;
  const std::string ending = process_->wait();
  if (ending == fmt::format("exit status {}", kCannotExecute)) {
    throw UserError(
        fmt::format("cannot run a program in {}", in_quotes(folder_.path().parent_path().string())),
        "set TMPDIR to a folder that allows it");
  }
  throw InternalError("the compiled model ended with " + ending);
}

int64_t Runner::receive_number() {
  int64_t number = 0;
  std::memcpy(&number, receive(sizeof(number)).data(), sizeof(number));
  return number;
}

std::vector<double> Runner::receive_times(int64_t count) {
  std::vector<double> times =
      Tensor(DType::Int64, {count}, receive(count * byte_size(DType::Int64))).reals();
  for (double& time : times) time *= 1e-9;
  return times;
}

void Runner::receive_status() {
  const int64_t status = receive_number();
  const std::string message = receive(receive_number());
  require(status == 0, "{}", printable(message));
}

int64_t Runner::open(int64_t threads, runner::Guards guards) {
  request(Command::Open, threads, static_cast<int64_t>(guards));
  receive_status();
  return receive_number();
}

void Runner::set_inputs(std::span<const Tensor> inputs) {
  ensure(inputs.size() == scheduled_.program.inputs.size(), "wrong number of inputs");
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    ensure(inputs[i].type() == scheduled_.program.inputs[i].type, "an input has the wrong type");
    request(Command::Write, runtime::kFirstPortBase + i, 0, std::ssize(inputs[i].bytes()));
    send_all(process_->connection(), inputs[i].bytes());
  }
}

void Runner::run() {
  request(Command::Run);
  receive_status();
}

Tensor Runner::read_tensor(runtime::Address address, const Layout& layout) {
  request(Command::Read, address.base, address.offset, layout.span_bytes());
  const Tensor span(layout.dtype, {layout.span_bytes() / byte_size(layout.dtype)},
                    receive(layout.span_bytes()));
  if (layout.is_dense()) return span.reshaped(layout.sizes);
  te::Expr position = 0;
  for (int64_t axis = 0; axis < layout.rank(); ++axis)
    position = position + te::axis(axis) * layout.strides[axis];
  return te::evaluate(
      te::single_stage({layout.sizes, te::load(te::operand(0), layout.dtype, {position})}),
      {&span, 1});
}

std::vector<Tensor> Runner::outputs() {
  std::vector<Tensor> tensors;
  int64_t base = runtime::kFirstPortBase + std::ssize(scheduled_.program.inputs);
  for (const Port& port : scheduled_.program.outputs) {
    tensors.push_back(read_tensor({base++, 0}, Layout::dense(port.type.dtype, port.type.sizes())));
  }
  return tensors;
}

Tensor Runner::run_kernel(int64_t kernel) {
  const ScheduledKernel& scheduled = scheduled_.kernels[kernel];
  const int64_t phases = std::ssize(scheduled_.plan_of(kernel).phases);
  request(Command::Step, scheduled.first_call, scheduled.first_call + phases);
  receive_times(phases);
  return read_tensor(scheduled.addresses[runtime::kResultSlot],
                     scheduled_.program.kernels[kernel].result.layout);
}

std::vector<double> Runner::time_runs(int64_t count) {
  request(Command::Time, count);
  return receive_times(count);
}

std::vector<double> Runner::time_kernels() {
  request(Command::Step, 0, scheduled_.calls);
  const std::vector<double> calls = receive_times(scheduled_.calls);
  std::vector<double> times;
  for (int64_t kernel = 0; kernel < std::ssize(scheduled_.kernels); ++kernel) {
    const auto first = calls.begin() + scheduled_.kernels[kernel].first_call;
    times.push_back(
        std::accumulate(first, first + std::ssize(scheduled_.plan_of(kernel).phases), 0.0));
  }
  return times;
}

}  // namespace nncc
