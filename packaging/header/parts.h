#pragma once

#include "packaging/library.h"

/// What NAME.h is put together from.
namespace nncc::header {

/// An input or an output, as C code names it.
struct Parameter {
  Port port;
  bool is_input = false;
  /// "input_image" and "NET_INPUT0".
  std::string identifier;
  std::string macro;
};

/// The inputs, then the outputs. Macros start with `prefix`.
std::vector<Parameter> parameters_of(const Program& program, const std::string& prefix);

std::string upper_case(std::string_view text);
/// Also safe inside a comment, and free of trigraphs.
std::string string_literal(std::string_view text);
std::string c_type(DType dtype);

/// Lists the tensors, and shows a call.
std::string opening_comment(const std::vector<Parameter>& parameters, const Library& library);

/// The class NAME_model.
std::string cpp_wrapper(const std::vector<Parameter>& parameters, const Library& library);

}  // namespace nncc::header
