#include "compiler/program/program.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "support/text.h"

namespace nncc {

std::string Kernel::title() const {
  return sources.empty() ? summarize(workload) : "node " + in_quotes(sources[0]);
}

std::vector<op::Input> Program::graph_inputs() const {
  std::vector<op::Input> all(inputs.size() + states.size());
  std::vector<bool> is_state(all.size());
  for (const State& state : states) {
    all[state.input_index] = state.input;
    is_state[state.input_index] = true;
  }
  for (size_t i = 0, port = 0; i < all.size(); ++i) {
    if (is_state[i]) continue;
    all[i] = {inputs[port].name, inputs[port].type};
    ++port;
  }
  return all;
}

bool Program::has_open_ports() const {
  const auto is_open = [](const Port& port) { return !port.type.is_fixed(); };
  return std::ranges::any_of(inputs, is_open) || std::ranges::any_of(outputs, is_open);
}

bool Program::is_fixed() const {
  const auto is_check = [](const Statement& statement) {
    const auto* measure = statement.as<statement::Measure>();
    return measure != nullptr && measure->symbol.name.empty();
  };
  return !has_open_ports() && states.empty() && std::ranges::all_of(statements, is_check);
}

bool Program::runs_straight(int64_t first, int64_t last) const {
  const auto after = [&](int64_t kernel) {
    return std::ranges::upper_bound(statements, kernel, {}, &Statement::position);
  };
  return std::none_of(after(first), after(last), std::mem_fn(&Statement::is_branch));
}

ConstantIdentity Program::identity_of(int64_t buffer) const {
  const Tensor& constant = buffers[buffer].constant;
  // Small ones share their bytes wherever their values happen to be equal.
  if (is_small_constant(constant)) return buffer;
  return constant.identity();
}

View Program::add_buffer(const TensorType& type, Buffer buffer) {
  buffer.bytes = type.bytes();
  buffers.push_back(std::move(buffer));
  return {std::ssize(buffers) - 1, 0, Layout::dense(type.dtype, type.shape)};
}

void Program::remove_kernels(const std::vector<bool>& marks) {
  Ints positions = {0};
  std::vector<Kernel> kept;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (!marks[i]) kept.push_back(std::move(kernels[i]));
    positions.push_back(std::ssize(kept));
  }
  kernels = std::move(kept);
  for (Statement& statement : statements) statement.position = positions[statement.position];
}

}  // namespace nncc
