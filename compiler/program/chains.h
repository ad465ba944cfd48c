#pragma once

#include "compiler/program/program.h"

namespace nncc {

/// Joins a matmul, a softmax over its rows and a matmul of those into one kernel, each with
/// whatever is fused into it. That is attention however it was spelled, and its scores then need
/// no buffer.
void chain_attention(Program& program);

}  // namespace nncc
