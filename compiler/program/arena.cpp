#include "compiler/program/arena.h"

#include <algorithm>

#include "compiler/program/memory_plan.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What lives into a loop or out of it lives through all of it.
void extend_over_loops(const Program& program, std::vector<Block>& blocks) {
  std::vector<const Statement*> open;
  for (const Statement& statement : program.statements) {
    if (statement.as<statement::BeginLoop>() != nullptr ||
        statement.as<statement::BeginIf>() != nullptr)
      open.push_back(&statement);
    if (statement.as<statement::End>() == nullptr) continue;
    const int64_t begin = open.back()->position;
    const int64_t end = statement.position;
    const bool is_loop = open.back()->as<statement::BeginLoop>() != nullptr;
    open.pop_back();
    for (Block& block : is_loop ? std::span(blocks) : std::span<Block>()) {
      const bool enters = block.first < begin && block.last >= begin;
      const bool leaves = block.first < end && block.last >= end;
      if (enters || leaves)
        block = {block.bytes, std::min(block.first, begin), std::max(block.last, end)};
    }
  }
}

/// One block per buffer; it is empty unless the buffer is in the arena and in use.
std::vector<Block> buffer_lifetimes(const Program& program) {
  std::vector<Block> blocks(program.buffers.size());
  const auto use = [&](const View& view, int64_t step) {
    const Buffer& buffer = program.buffers[view.buffer];
    if (buffer.home != Buffer::Home::Arena && buffer.home != Buffer::Home::State) return;
    Block& block = blocks[view.buffer];
    if (block.bytes == 0) block = {buffer.bytes, step, step};
    block = {buffer.bytes, std::min(block.first, step), std::max(block.last, step)};
  };
  for (int64_t step = 0; step < std::ssize(program.kernels); ++step) {
    for (const View& operand : program.kernels[step].operands) use(operand, step);
    use(program.kernels[step].result, step);
  }
  for (const Statement& statement : program.statements) {
    if (const auto* measure = statement.as<statement::Measure>())
      use(measure->value, statement.position);
  }
  for (const State& state : program.states) {
    for (const int64_t step : {int64_t{-1}, std::ssize(program.kernels)}) use(state.view, step);
  }
  extend_over_loops(program, blocks);
  return blocks;
}

/// A buffer that dies at this kernel, and of which it reads only the element that it is writing.
std::optional<int64_t> overwritable_buffer(const Kernel& kernel, int64_t step,
                                           const std::vector<Block>& lifetimes) {
  const View& result = kernel.result;
  const Block& written = lifetimes[result.buffer];
  if (written.first != step || written.bytes != result.layout.type().bytes() ||
      result.byte_offset != 0 || !result.layout.is_dense()) {
    return std::nullopt;
  }
  for (const View& operand : std::span(kernel.operands).subspan(kernel.workload.anchor_operands)) {
    const Block& read = lifetimes[operand.buffer];
    if (operand.layout == result.layout && operand.byte_offset == 0 &&
        read.bytes == written.bytes && read.last == step &&
        std::ranges::count(kernel.operands, operand.buffer, &View::buffer) == 1) {
      return operand.buffer;
    }
  }
  return std::nullopt;
}

void check_total(const Program& program, int64_t arena_bytes) {
  constexpr int64_t kMostBytes = int64_t{256} << 30;
  int64_t bytes = arena_bytes;
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const Port& port : *ports) bytes += port.type.bytes();
  }
  require(bytes <= kMostBytes, "a run would need {} for its tensors, and the limit is {}",
          format_bytes(bytes), format_bytes(kMostBytes));
}

}  // namespace

Arena plan_arena(const Program& program, std::span<const KernelMemory> kernels) {
  const std::vector<Block> lifetimes = buffer_lifetimes(program);
  std::vector<Block> blocks = lifetimes;
  Ints block_of_buffer = iota(0, std::ssize(blocks));
  for (int64_t step = 0; step < std::ssize(kernels); ++step) {
    const Kernel& kernel = program.kernels[step];
    const std::optional<int64_t> dying = overwritable_buffer(kernel, step, lifetimes);
    if (dying && kernels[step].writes_once) {
      const int64_t shared = block_of_buffer[kernel.result.buffer] = block_of_buffer[*dying];
      blocks[shared].last = std::exchange(blocks[kernel.result.buffer], {0, step, step}).last;
    }
    blocks.push_back({kernels[step].temporary_bytes, step, step});
  }
  // Empty blocks get steps of their own, or they would all conflict at step 0.
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    if (blocks[i].bytes == 0) blocks[i].first = blocks[i].last = -2 - i;
  }
  const MemoryPlan plan = plan_memory(blocks);
  check_total(program, plan.bytes);
  return {.bytes = plan.bytes,
          .peak_tensor_bytes = peak_bytes(lifetimes),
          .buffer_offsets = permuted(plan.offsets, block_of_buffer),
          .temporary_offsets = {plan.offsets.begin() + std::ssize(lifetimes), plan.offsets.end()}};
}

}  // namespace nncc
