#pragma once

#include "compiler/program/program.h"
#include "schedules/plan.h"

namespace nncc {

/// A model's input, a kernel or an output, with the earlier ones whose data it reads.
struct Vertex {
  enum class Kind : uint8_t { Input, Kernel, Output };

  Kind kind = Kind::Kernel;
  /// Among those of its kind.
  int64_t index = 0;
  Ints producers;
};

/// The inputs, then the kernels in order, then the outputs.
std::vector<Vertex> data_flow(const Program& program);

/// The name of the type in which a kernel computes. Its operands and result may have others.
std::string computing_type_of(const Kernel& kernel, const Plan& plan);

std::string to_dot(const Program& program);

}  // namespace nncc
