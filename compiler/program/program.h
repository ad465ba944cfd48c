#pragma once

#include <string>
#include <vector>

#include "compiler/fusion/groups.h"
#include "compiler/program/workload.h"

namespace nncc {

struct Buffer {
  enum class Home : uint8_t { Input, Output, RowPadding, Constant, Arena, State };

  Home home = Home::Arena;
  int64_t bytes = 0;
  /// Which input or output.
  int64_t port = 0;
  /// Or what state starts as.
  Tensor constant;
};

struct Kernel {
  Workload workload;
  std::vector<View> operands;
  View result;
  /// The node of the graph whose value the result is.
  Value value;
  std::vector<std::string> sources;
  bool is_in_loop = false;
  /// It copies the next value of a loop, or of state, to the place of the old one.
  bool carries = false;
  /// Of the kernels that a pipeline is made of.
  std::vector<std::string> link_titles;

  /// For messages: its first node, or else what it does.
  std::string title() const;
};

struct Port {
  std::string name;
  TensorType type;
  std::optional<Quantization> quantization;
  /// Of a plane of an image, whose rows the caller may pad.
  std::optional<op::PixelFormat> pixel_format;
  std::vector<std::string> labels;
  /// Of the first plane.
  std::optional<op::FromPixels> conversion;
};

/// An input and an output of the graph that stay in the context, in one buffer.
struct State {
  /// With the sizes of the input. Its strides leave room for the largest sizes, so it can grow.
  View view;
  /// Those largest sizes.
  Ints room;
  /// The sizes that a run leaves it with.
  Shape next_sizes;
  op::Input input;
  /// Its numbers among the graph's inputs and outputs.
  int64_t input_index = 0;
  int64_t output_index = 0;
};

/// What a program does between its kernels.
namespace statement {

/// As op::Measure. With no name for its symbol, it is only a check.
struct Measure {
  Symbol symbol;
  View value;
  std::string message;
};

struct BeginLoop {
  Symbol iteration;
  Dim count;
};

/// Leaves the innermost loop if `when` is 0.
struct While {
  Formula when;
};

struct BeginIf {
  Formula when;
};

/// Of the innermost loop or condition.
struct End {};

}  // namespace statement

struct Statement {
  /// How many kernels come before it.
  int64_t position = 0;
  std::variant<statement::Measure, Requirement, statement::BeginLoop, statement::While,
               statement::BeginIf, statement::End>
      action;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&action);
  }
  bool is_branch() const {
    return as<statement::Measure>() == nullptr && as<Requirement>() == nullptr;
  }
};

/// Equal for buffers that are one constant of the model. It may be compared, but its order means
/// nothing.
using ConstantIdentity = std::variant<int64_t, const void*>;

/// A graph as a sequence of kernel calls on buffers, within loops and conditions.
struct Program {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<Statement> statements;
  /// How far its kernels may be joined.
  Joining joining = Joining::Any;

  /// With the state, in the order of the graph.
  std::vector<op::Input> graph_inputs() const;
  /// Whether some input or output has a size that is known only at run time.
  bool has_open_ports() const;
  /// Whether each run calls every kernel once, at the same sizes and addresses.
  bool is_fixed() const;
  /// Whether kernel `last` runs whenever `first` does, and just as often.
  bool runs_straight(int64_t first, int64_t last) const;
  /// Of a constant, or of state that has an initial value.
  ConstantIdentity identity_of(int64_t buffer) const;
  /// Dense, and as large as the type can be.
  View add_buffer(const TensorType& type, Buffer buffer = {});
  /// Those that are marked.
  void remove_kernels(const std::vector<bool>& marks);
};

/// Fuses the graph into kernels and gives every value a view. Reshapes, transposes and slices
/// cost nothing where strides can express them, and producers write straight into a concat or
/// an output. Whatever else has to move gets a copy kernel.
Program make_program(const Graph& graph, Joining joining = Joining::Any);

}  // namespace nncc
