#include "packaging/header/parts.h"
#include "runtime/embedded.h"

namespace nncc::header {
namespace {

std::string run_method(const std::vector<Parameter>& parameters, const std::string& name) {
  std::vector<std::string> declarations;
  std::string checks;
  std::string arguments;
  for (const auto& [port, is_input, identifier, macro] : parameters) {
    if (port.pixel_format) {
      const Ints sizes = port.type.sizes();
      declarations.push_back("nncc_image " + identifier);
      checks += fmt::format("    if (!{}.holds({}, {})) return NNCC_ERROR_SHAPE;\n", identifier,
                            sizes[0] * sizes[1], sizes[2] * sizes[3]);
      arguments += fmt::format(", {0}.bytes.data, {0}.row_bytes", identifier);
    } else {
      declarations.push_back(fmt::format("nncc_span<{}{}> {}", is_input ? "const " : "",
                                         c_type(port.type.dtype), identifier));
      checks += fmt::format("    if ({}.size != {}_ELEMENTS) return NNCC_ERROR_SHAPE;\n",
                            identifier, macro);
      arguments += fmt::format(", {}.data", identifier);
    }
  }
  return fmt::format(R"(  /* A span of the wrong size is NNCC_ERROR_SHAPE. */
  NNCC_MUST_CHECK nncc_status run({}) {{
    if (status_ != NNCC_OK) return status_;
{}    return {}_run(context_{});
  }}
)",
                     fmt::join(declarations, ",\n      "), checks, name, arguments);
}

}  // namespace

std::string cpp_wrapper(const std::vector<Parameter>& parameters, const Library& library) {
  const std::string& name = library.name;
  const std::string run = library.takes_pointers() ? run_method(parameters, name) : "";
  const std::string_view spans = runtime_file("spans.h");
  return fmt::format(R"(#if defined(__cplusplus) && (__cplusplus >= 201103L || defined(_MSC_VER))
extern "C++" {{
{spans}
/* Owns a context. It can be moved, and throws nothing: if creating it fails, so does every run. */
class {name}_model {{
 public:
  {name}_model() : context_(nullptr) {{ status_ = {name}_create(nullptr, &context_); }}
  explicit {name}_model(const {name}_options &options) : context_(nullptr) {{
    status_ = {name}_create(&options, &context_);
  }}
  {name}_model({name}_model &&other) noexcept : context_(nullptr) {{
    *this = static_cast<{name}_model &&>(other);
  }}
  {name}_model &operator=({name}_model &&other) noexcept {{
    if (this == &other) return *this;
    {name}_destroy(context_);
    context_ = other.context_;
    status_ = other.status_;
    other.context_ = nullptr;
    other.status_ = NNCC_ERROR_ARGUMENT;
    return *this;
  }}
  ~{name}_model() {{ {name}_destroy(context_); }}

  /* Of creating it. */
  nncc_status status() const {{ return status_; }}
  explicit operator bool() const {{ return status_ == NNCC_OK; }}
  {name}_context *context() const {{ return context_; }}

{run}
  NNCC_MUST_CHECK nncc_status run_tensors(nncc_span<const nncc_tensor> inputs,
      nncc_span<nncc_tensor> outputs) {{
    if (status_ != NNCC_OK) return status_;
    return {name}_run_tensors(context_, inputs.data, inputs.size, outputs.data, outputs.size);
  }}

  void reset() {{ {name}_reset(context_); }}

 private:
  {name}_context *context_;
  nncc_status status_;
}};
}}
#endif
)",
                     fmt::arg("spans", spans.substr(spans.find("#ifndef"))), fmt::arg("name", name),
                     fmt::arg("run", run));
}

}  // namespace nncc::header
