#include "packaging/header.h"

#include "packaging/header/parts.h"
#include "packaging/names.h"
#include "runtime/embedded.h"

namespace nncc {
namespace {

using namespace header;

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string label_macros(const Parameter& parameter) {
  std::vector<std::string> literals;
  for (const std::string& label : parameter.port.labels) literals.push_back(string_literal(label));
  if (literals.empty()) return "";
  return fmt::format("#define {0}_LABEL_COUNT {1}\n#define {0}_LABELS {{{2}}}\n", parameter.macro,
                     literals.size(), fmt::join(literals, ", \\\n    "));
}

std::string tensor_macros(const Parameter& parameter) {
  const TensorType& type = parameter.port.type;
  const TensorType largest{type.dtype, to_shape(highest_sizes(type.shape))};
  return fmt::format(
      R"(#define {0}_NAME {1}
#define {0}_DTYPE NNCC_{2}
#define {0}_RANK {3}
#define {0}_SHAPE {{{4}}}
#define {0}_ELEMENTS {5}
#define {0}_BYTES {6}
{7}
)",
      parameter.macro, string_literal(parameter.port.name), upper_case(name_of(type.dtype)),
      type.rank(), fmt::join(type.rank() == 0 ? Ints{0} : highest_sizes(type.shape), ", "),
      largest.bytes() / byte_size(type.dtype), largest.bytes(), label_macros(parameter));
}

std::string run_declaration(const std::vector<Parameter>& parameters, const std::string& name) {
  std::string text = fmt::format(
      "/* Tensors are dense and row-major, and no output may overlap another tensor. Never "
      "allocates. */\n"
      "NNCC_MUST_CHECK nncc_status {0}_run({0}_context *context",
      name);
  for (const Parameter& parameter : parameters) {
    text += fmt::format(",\n    {}{} *{}", parameter.is_input ? "const " : "",
                        c_type(parameter.port.type.dtype), parameter.identifier);
    if (parameter.port.pixel_format) {
      text += fmt::format(", size_t row_bytes_of_{} /* {}; 0 if rows have no padding */",
                          parameter.identifier, name_of(*parameter.port.pixel_format));
    }
  }
  return text + ");\n\n";
}

std::string workspace_macro(std::span<const Library> libraries, const std::string& prefix) {
  int64_t shared = 0;
  int64_t each = 0;
  for (const Library& library : libraries) {
    shared = std::max(shared, library.workspace_bytes(0));
    each = std::max(each, library.workspace_bytes(1) - library.workspace_bytes(0));
  }
  return fmt::format("#define {}_WORKSPACE_BYTES(threads) ((size_t){} + (size_t)(threads) * {})\n",
                     prefix, shared, each);
}

}  // namespace

std::string make_header(std::span<const Library> libraries) {
  const std::string& name = libraries[0].name;
  const ScheduledProgram& scheduled = libraries[0].first();
  const std::string prefix = upper_case(name);
  const std::vector<Parameter> parameters = parameters_of(scheduled.program, prefix);
  std::string macros =
      fmt::format("#define {0}_INPUT_COUNT {1}\n#define {0}_OUTPUT_COUNT {2}\n\n", prefix,
                  scheduled.program.inputs.size(), scheduled.program.outputs.size());
  for (const Parameter& parameter : parameters) macros += tensor_macros(parameter);
  macros += workspace_macro(libraries, prefix);

  std::string_view common = runtime_file("interface.h");
  common.remove_prefix(common.find("#include"));
  std::string interface = replace_all(replace_all(std::string(common), kPlaceholderName, name),
                                      upper_case(kPlaceholderName), prefix);
  if (libraries[0].takes_pointers())
    interface.insert(interface.rfind("/* Runs the model"), run_declaration(parameters, name));
  return fmt::format(
      "{0}#ifndef NNCC_HEADER_{1}\n#define NNCC_HEADER_{1}\n\n{2}\n{3}\n{4}\n#endif\n",
      opening_comment(parameters, libraries[0]), name, interface, macros,
      cpp_wrapper(parameters, libraries[0]));
}

}  // namespace nncc
