#include "devices/connection.h"

#include <csignal>
#include <cstring>

#include "compiler/te/evaluator.h"

namespace nncc {

using runner::Command;

Connection::~Connection() {
  constexpr std::chrono::seconds kTimeToCleanUp(5);
  if (device_.is_remote()) process_->hang_up(kTimeToCleanUp);
}

void Connection::send(std::string_view bytes) { send_all(process_->connection(), bytes); }

void Connection::request(Command command, int64_t first, int64_t second, int64_t third) {
  const runner::Request message{static_cast<int64_t>(command), {first, second, third}};
  send({reinterpret_cast<const char*>(&message), sizeof(message)});
}

void Connection::write(runtime::Address address, std::string_view bytes) {
  request(Command::Write, address.base, address.offset, std::ssize(bytes));
  send(bytes);
}

void Connection::explain_end() {
  Ending ending = process_->wait();
  const std::string device = device_.is_remote() ? to_string(device_) : "this machine";
  constexpr int kShellSignals = 128;
  if (device_.is_remote() && ending.status > kShellSignals && ending.status < kShellSignals + 32) {
    ending = {.signal = ending.status - kShellSignals};
  } else if (device_.is_remote() && ending.status != kCannotExecute) {
    fail("the connection to {} was lost", device);
  }
  if (ending.status == kCannotExecute) {
    throw UserError(fmt::format("{} cannot run a program in its temporary folder", device),
                    "set TMPDIR to a folder that allows it");
  }
  if (ending.signal == runner::kTimeLimitSignal)
    throw RunnerFailure("the compiled model did not end within its time limit", true);
  for (const int from_outside : {SIGKILL, SIGTERM, SIGINT, SIGHUP}) {
    require(ending.signal != from_outside,
            "the compiled model was stopped by {}; {} may be out of memory", to_string(ending),
            device);
  }
  throw RunnerFailure("the compiled model ended with " + to_string(ending), false);
}

std::string Connection::receive(int64_t length) {
  std::string bytes = receive_up_to(process_->connection(), length);
  if (std::ssize(bytes) != length) explain_end();
  return bytes;
}

int64_t Connection::receive_number() {
  int64_t number = 0;
  std::memcpy(&number, receive(sizeof(number)).data(), sizeof(number));
  return number;
}

std::vector<double> Connection::receive_times(int64_t count) {
  std::vector<double> times =
      Tensor(DType::Int64, {count}, receive(count * byte_size(DType::Int64))).reals();
  for (double& time : times) time *= 1e-9;
  return times;
}

void Connection::write(runtime::Address address, const Layout& layout, const Tensor& tensor) {
  if (layout.is_dense() || tensor.count() == 0) return write(address, tensor.bytes());
  const int64_t width = byte_size(layout.dtype);
  const Ints strides = to_sizes(layout.strides);
  std::string span(layout.span_bytes().value(), '\0');
  for (int64_t i = 0; i < tensor.count(); ++i) {
    int64_t position = 0;
    for (int64_t axis = layout.rank() - 1, rest = i; axis >= 0; rest /= tensor.sizes()[axis--])
      position += rest % tensor.sizes()[axis] * strides[axis];
    tensor.bytes().copy(&span[position * width], width, i * width);
  }
  write(address, span);
}

Tensor Connection::read(runtime::Address address, const Layout& layout) {
  const int64_t bytes = layout.span_bytes().value();
  request(Command::Read, address.base, address.offset, bytes);
  const Tensor span(layout.dtype, {bytes / byte_size(layout.dtype)}, receive(bytes));
  if (layout.is_dense() || bytes == 0) return span.reshaped(to_sizes(layout.sizes));
  te::Expr position = 0;
  for (int64_t axis = 0; axis < layout.rank(); ++axis)
    position = position + te::axis(axis) * layout.strides[axis];
  return te::evaluate(
      te::single_stage({layout.sizes, te::load(te::operand(0), layout.dtype, {position})}),
      {&span, 1});
}

double Connection::measure_pace() {
  request(Command::Pace);
  return receive_times(1)[0];
}

}  // namespace nncc
