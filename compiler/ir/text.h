#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/graph.h"

/// The text form of a graph:
///
///     nncc-graph
///     %0 = input name="x" type=float32[1, 4]
///     %1 = constant value=float32[1, 1]{0}
///     %2 = max %0, %1 : float32[1, 4] from "relu"
///     output "y" %2
///
/// When parsing, any word may follow `%`, result types and `from` are optional, attributes that
/// are left out keep their defaults, and `#` starts a comment. A large constant has a string
/// of its bytes in place of the braces. A symbol has its range wherever it stands: `n<1..8>`.
namespace nncc {

constexpr std::string_view kGraphTextHeader = "nncc-graph";

/// Constants of more than `longest_constant` elements are cut short, and then do not parse back.
std::string to_text(const Graph& graph, int64_t longest_constant = kMaxElements);

/// An operator's name and attributes.
std::string to_text(const Op& op);

/// Builds the graph through a Builder. Throws a UserError that names the line.
Graph parse_graph(std::string_view text);

}  // namespace nncc
