#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <variant>

#include "frontends/declared.h"
#include "frontends/narrow_integers.h"

/// GraphDefs, SavedModels and TFLite files are all read into one form, since their operators are
/// mostly the same ones under different names.
namespace nncc::tensorflow {

/// One output of a node.
struct Edge {
  int64_t node = 0;
  int64_t output = 0;

  auto operator<=>(const Edge&) const = default;
};

/// A bool is an integer, and a type is its name as NumPy spells it.
using Attribute =
    std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>>;

struct Network;

inline constexpr const char* kDefaultSignature = "serving_default";

/// A scale, and maybe a zero point, for each block of a constant, in the order of its elements.
struct Blocks {
  /// The sizes of one.
  Ints block;
  Tensor scales;
  std::optional<Tensor> zero_points;
};

/// The body or the condition of a loop, or a branch.
struct Function {
  std::shared_ptr<const Network> network;
  /// More than one edge may stand for a parameter.
  std::map<Edge, size_t> parameters;
  std::vector<Edge> results;
};

struct SourceNode {
  std::string name;
  std::string op;
  /// Empty where TFLite leaves an optional one out.
  std::vector<std::optional<Edge>> inputs;
  /// Nodes that have to run first. In a branch that is not taken they do not, nor does this one.
  Ints after;
  std::map<std::string, Attribute, std::less<>> attributes;
  /// Reads a constant, or a variable whose value is known.
  std::function<Tensor()> value;
  /// Reads the scales of a constant that is quantized in blocks.
  std::function<Blocks()> blocks;
  /// What the file says of its outputs, if anything.
  std::vector<DeclaredTensor> results;
  /// The condition and the body of a loop, or the branches for true and for false.
  std::vector<Function> functions;
  /// Why it cannot be compiled, whatever its operator.
  std::string obstacle;
  /// An operator of TensorFlow in a TFLite file.
  bool is_flex = false;
  /// Made by nncc, as a function was inlined.
  bool is_synthetic = false;
  bool is_in_function = false;

  template <typename T>
  const T* attribute(std::string_view key) const {
    const auto found = attributes.find(key);
    return found != attributes.end() ? std::get_if<T>(&found->second) : nullptr;
  }
};

/// An input or output of a model, under the name that its library will have for it.
struct Endpoint {
  Edge edge;
  DeclaredTensor declared;
};

struct Interface {
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
  /// The names of outputs that are no plain tensors.
  std::vector<std::string> composite_outputs;
};

/// A variable that keeps its value from one run to the next.
struct State {
  /// A constant, which is what it starts as.
  Edge before;
  Edge after;
};

struct Network {
  std::string format;
  bool is_lite = false;
  std::vector<SourceNode> nodes;
  /// By name. In a GraphDef each node is here as its first output.
  std::unordered_map<std::string, Edge> tensors;
  /// A GraphDef has none. A TFLite file that lists none has one with no name, and of several only
  /// the one that was read has inputs and outputs.
  std::map<std::string, Interface> signatures;
  std::vector<State> states;

  const SourceNode& operator[](Edge edge) const { return nodes[edge.node]; }
  /// Takes "name", "name:0" and "name:2".
  std::optional<Edge> find(const std::string& name) const;
  std::string name_of(Edge edge) const;
  /// Looks through the nodes that only pass their input on.
  Edge origin_of(Edge edge) const;
};

bool is_placeholder(const SourceNode& node);
bool is_variable(const SourceNode& node);
/// It changes the variable that is its first input.
bool is_assignment(const SourceNode& node);
bool is_switch(const SourceNode& node);
bool is_merge(const SourceNode& node);
/// One of the TFLite operators that change the variables among their inputs.
bool is_recurrent(const SourceNode& node);

}  // namespace nncc::tensorflow
