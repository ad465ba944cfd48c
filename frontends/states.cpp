#include "frontends/states.h"

#include "compiler/ir/regions.h"
#include "frontends/declared.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What the '*' of `pattern` stands for in `name`, if they match.
std::optional<std::string> match(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos)
    return without_port_zero(pattern) == without_port_zero(name) ? std::optional("") : std::nullopt;
  if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1)))
    return std::nullopt;
  return name.substr(star, name.size() + 1 - pattern.size());
}

}  // namespace

void connect_states(Graph& graph, const ImportOptions& options) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const op::Input& input : graph.inputs()) inputs.push_back(input.name);
  for (const Output& output : graph.outputs) outputs.push_back(output.name);
  for (const auto& [from, to] : options.states) {
    bool is_found = false;
    for (Output& output : graph.outputs) {
      const std::optional<std::string> part = match(from, output.name);
      if (!part) continue;
      const auto input =
          std::ranges::find(inputs, part, [&](const std::string& name) { return match(to, name); });
      require(input != inputs.end(), "--state names {} for output {}, but the inputs are {}",
              in_quotes(to), in_quotes(output.name), list_names(inputs));
      require(!output.feeds, "output {} is state already", in_quotes(output.name));
      output.feeds = *input;
      is_found = true;
    }
    require(is_found, "--state names {}, but the outputs are {}", in_quotes(from),
            list_names(outputs));
  }
  check_structure(graph);
}

}  // namespace nncc
