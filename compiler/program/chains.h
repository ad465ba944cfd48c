#pragma once

#include <span>

#include "compiler/program/program.h"

/// Kernels that can become the links of one.
namespace nncc {

/// Joins each matmul, softmax and matmul that make an attention, so that its scores need no buffer.
void join_attention(Program& program);

/// By kernel: whether its whole result is the first operand of the next kernel, and serves nothing
/// else, with no statement between the two.
std::vector<bool> find_feeders(const Program& program);

/// Whether the last of `links` may start to write before the others have finished reading.
bool can_overlap(const Program& program, std::span<const Kernel> links);

/// Each of `links` feeds the next.
Kernel join_kernels(std::span<const Kernel> links, Workload::Kind kind);

}  // namespace nncc
