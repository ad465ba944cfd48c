#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/program/workload.h"

namespace nncc {

struct Buffer {
  enum class Home : uint8_t { Input, Output, RowPadding, Constant, Arena };

  Home home = Home::Arena;
  int64_t bytes = 0;
  /// Which input or output.
  int64_t port = 0;
  Tensor constant;
};

struct Kernel {
  Workload workload;
  std::vector<View> operands;
  View result;
  /// The node of the graph whose value the result is.
  Value value;
  std::vector<std::string> sources;
};

struct Port {
  std::string name;
  TensorType type;
  std::optional<Quantization> quantization;
  /// Of an image, whose rows the caller may pad.
  std::optional<op::PixelFormat> pixel_format;
};

/// A bool in a buffer that must be true once all kernels have run.
struct Assertion {
  std::string message;
  View condition;
};

/// A graph as a sequence of kernel calls on buffers.
struct Program {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<Assertion> assertions;
};

/// Fuses the graph into kernels and gives every value a view. Reshapes, transposes and slices
/// cost nothing where strides can express them, and producers write straight into a concat or
/// an output. Whatever else has to move gets a copy kernel.
Program make_program(const Graph& graph);

}  // namespace nncc
