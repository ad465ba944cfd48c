// How names, types and strings are spelled in C.

#include <cctype>
#include <set>

#include "packaging/header/parts.h"
#include "packaging/names.h"

namespace nncc::header {

std::string upper_case(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) result += static_cast<char>(std::toupper(c));
  return result;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const bool is_plain =
        c >= ' ' && c <= '~' && std::string_view("\"\\?*").find(c) == std::string_view::npos;
    literal +=
        is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

std::string c_type(DType dtype) {
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  if (dtype == DType::Bool) return "uint8_t";
  return is_float(dtype) ? "uint16_t" : fmt::format("{}_t", name_of(dtype));
}

std::vector<Parameter> parameters_of(const Program& program, const std::string& prefix) {
  std::vector<Parameter> parameters;
  std::set<std::string> taken;
  for (const bool is_input : {true, false}) {
    const std::string kind = is_input ? "input" : "output";
    int64_t index = 0;
    for (const Port& port : is_input ? program.inputs : program.outputs) {
      const std::string own = identifier_part(port.name);
      const std::string stem =
          own.starts_with(kind) ? own : identifier_part(fmt::format("{}_{}", kind, own));
      std::string identifier = stem;
      for (int copy = 2; !taken.insert(identifier).second; ++copy)
        identifier = fmt::format("{}_{}", stem, copy);
      parameters.push_back(
          {port, is_input, identifier, fmt::format("{}_{}{}", prefix, upper_case(kind), index++)});
    }
  }
  return parameters;
}

}  // namespace nncc::header
