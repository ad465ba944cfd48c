#include "compiler/program/in_place.h"

#include <algorithm>
#include <set>

namespace nncc {
namespace {

bool touches(const Kernel& kernel, int64_t buffer) {
  return kernel.result.buffer == buffer ||
         std::ranges::count(kernel.operands, buffer, &View::buffer) > 0;
}

bool scatters_into(const Kernel& kernel, int64_t buffer) {
  return kernel.workload.anchor_as<op::Scatter>() != nullptr &&
         kernel.operands[0] == View{buffer, 0, kernel.result.layout} &&
         kernel.result.byte_offset == 0 &&
         std::ranges::count(kernel.operands, buffer, &View::buffer) == 1;
}

bool can_drop(const Program& program, int64_t copy, const std::vector<bool>& dropped) {
  const View& source = program.kernels[copy].operands[0];
  const View& target = program.kernels[copy].result;
  const Buffer& buffer = program.buffers[source.buffer];
  if (buffer.home != Buffer::Home::Arena || source.byte_offset != 0 ||
      source.layout != target.layout || buffer.bytes > program.buffers[target.buffer].bytes)
    return false;
  int64_t first = 0;
  while (!touches(program.kernels[first], source.buffer)) ++first;
  if (!program.runs_straight(first, copy)) return false;
  for (int64_t i = first; i < copy; ++i) {
    const Kernel& kernel = program.kernels[i];
    const bool is_safe = i == first && scatters_into(kernel, target.buffer);
    if (!dropped[i] && touches(kernel, target.buffer) && !is_safe) return false;
  }
  return std::ranges::none_of(program.statements, [&](const Statement& statement) {
    const auto* measure = statement.as<statement::Measure>();
    return measure != nullptr && measure->value.buffer == target.buffer &&
           statement.position > first && statement.position <= copy;
  });
}

void rename_buffer(Program& program, int64_t from, int64_t to) {
  const auto rename = [&](View& view) { view.buffer = view.buffer == from ? to : view.buffer; };
  for (Kernel& kernel : program.kernels) {
    std::ranges::for_each(kernel.operands, rename);
    rename(kernel.result);
  }
  for (Statement& statement : program.statements) {
    if (auto* measure = std::get_if<statement::Measure>(&statement.action)) rename(measure->value);
  }
}

}  // namespace

void update_in_place(Program& program) {
  std::vector<bool> dropped(program.kernels.size());
  std::set<int64_t> targets;
  for (int64_t copy = 0; copy < std::ssize(program.kernels); ++copy) {
    if (!program.kernels[copy].carries) continue;
    const int64_t source = program.kernels[copy].operands[0].buffer;
    const int64_t target = program.kernels[copy].result.buffer;
    // A buffer that another value has moved into cannot move again.
    if (targets.contains(source) || !can_drop(program, copy, dropped)) continue;
    rename_buffer(program, source, target);
    targets.insert(target);
    dropped[copy] = true;
  }
  program.remove_kernels(dropped);
}

}  // namespace nncc
