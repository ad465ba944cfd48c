#include "frontends/declared.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "compiler/ir/op.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

using Sizes = std::vector<DeclaredSize>;
using NamedSizes = std::map<std::string, Dim>;

/// Gives each range a symbol whose name is an identifier, and is its own.
class SymbolNames {
 public:
  Dim size_of(const SizeRange& range, std::string name) {
    if (range.lowest == range.highest) return range.lowest;
    for (char& c : name) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
    if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0) name.insert(0, "n");
    while (!taken_.insert(name).second) name += '_';
    return Formula::of({name, range.lowest, range.highest, range.typical});
  }

 private:
  std::set<std::string> taken_ = {"min", "max"};
};

bool fits(const DeclaredTensor& input, const Shape& sizes) {
  return !input.shape ||
         std::ranges::equal(*input.shape, sizes, [](const DeclaredSize& declared, const Dim& size) {
           return !declared.value || *declared.value == size ||
                  (size.is_constant() && may_equal(*declared.value, size));
         });
}

DType dtype_of(const DeclaredTensor& input) {
  if (!input.dtype)
    fail("input {} has the type {}, which is not supported", in_quotes(input.name),
         input.type_name);
  return *input.dtype;
}

void check_names(const std::vector<DeclaredTensor>& inputs, const ImportOptions& options) {
  std::vector<std::string> names;
  std::set<std::string> dims;
  for (const DeclaredTensor& input : inputs) {
    names.push_back(input.name);
    for (const DeclaredSize& size : input.shape.value_or(Sizes())) dims.insert(size.name);
  }
  dims.erase("");
  for (const auto& [name, sizes] : options.shapes) {
    if (name.empty() && inputs.size() != 1) {
      throw UserError(fmt::format("--shape needs an input's name, since there are {} inputs: {}",
                                  names.size(), list_names(names)),
                      "--shape NAME=1x3x224x224");
    }
    require(name.empty() || std::ranges::count(names, name) > 0,
            "--shape names {}, but the inputs are {}", in_quotes(name), list_names(names));
  }
  for (const auto& [name, size] : options.dims) {
    require(dims.contains(name), "--dim names {}, but the inputs have {}", in_quotes(name),
            dims.empty() ? "no named dimension" : list_names({dims.begin(), dims.end()}));
  }
}

template <typename T>
const T* entry_for(const std::map<std::string, T>& entries, const std::string& name,
                   bool is_only_input) {
  auto found = entries.find(name);
  if (found == entries.end() && is_only_input) found = entries.find("");
  return found != entries.end() ? &found->second : nullptr;
}

/// Exporters also call a size "past + 1".
std::optional<Dim> size_named(const std::string& name, const NamedSizes& named) {
  if (named.contains(name)) return named.at(name);
  if (name.find('+') == std::string::npos) return std::nullopt;
  Formula sum;
  for (const std::string& term : split(name, "+ ")) {
    const std::optional<int64_t> number = term.empty() ? 0 : parse_integer(term);
    if (!number && !named.contains(term)) return std::nullopt;
    sum = sum + (number ? *number : Formula(named.at(term)));
  }
  return sum;
}

/// Takes sizes from --shape or from fed data, and learns from them what its names stand for.
void apply_given_sizes(DeclaredTensor& input, const ImportOptions& options, bool is_only_input,
                       NamedSizes& named, SymbolNames& symbols) {
  const std::vector<SizeRange>* flagged = entry_for(options.shapes, input.name, is_only_input);
  const TensorType* fed = entry_for(options.fed, input.name, is_only_input);
  if (flagged == nullptr && fed == nullptr) return;
  Shape sizes = flagged != nullptr ? Shape(flagged->size()) : fed->shape;
  Sizes resolved = input.shape.value_or(Sizes());
  resolved.resize(sizes.size());
  for (size_t axis = 0; axis < sizes.size() && flagged != nullptr; ++axis) {
    const std::string& name = resolved[axis].name;
    const SizeRange& range = (*flagged)[axis];
    const bool is_known = named.contains(name) && named[name].lowest() == range.lowest &&
                          named[name].highest() == range.highest;
    sizes[axis] =
        is_known
            ? named[name]
            : symbols.size_of(range, name.empty() ? fmt::format("{}_{}", input.name, axis) : name);
  }
  const char* origin = flagged != nullptr ? "--shape gives" : "the data has";
  if (!fits(input, sizes)) {
    const bool changes_fixed_size =
        flagged != nullptr && input.shape && input.shape->size() == sizes.size();
    throw UserError(
        fmt::format("input {} has shape {}, but {} {}", in_quotes(input.name), shape_text(input),
                    origin, sizes),
        changes_fixed_size ? "export the model again, with these sizes or open ones" : "");
  }

  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::string& name = resolved[axis].name;
    // Data is one example of a range, and is checked as it runs.
    const std::optional<Dim> meant = size_named(name, named);
    if (flagged == nullptr && meant && !meant->is_constant()) continue;
    resolved[axis].value = sizes[axis];
    if (name.empty()) continue;
    named.try_emplace(name, sizes[axis]);
    require(!options.dims.contains(name) || named[name] == sizes[axis],
            "--dim sets {} to {}, but {} {} for input {}", in_quotes(name), named[name], origin,
            sizes, in_quotes(input.name));
  }
  input.shape = resolved;
}

void apply_named_sizes(DeclaredTensor& input, const NamedSizes& named) {
  if (!input.shape) return;
  for (DeclaredSize& size : *input.shape) {
    if (!size.value) size.value = size_named(size.name, named);
  }
}

bool is_named_like_batch(std::string name) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name == "n" || name == "b" || name == "bs" || name.find("batch") != std::string::npos;
}

void assume_batch_of_one(DeclaredTensor& input, NamedSizes& named) {
  if (!input.shape || input.shape->empty() || input.shape->front().value) return;
  Sizes& shape = *input.shape;
  const auto unknown =
      std::ranges::count_if(shape, [](const DeclaredSize& size) { return !size.value; });
  const std::string& name = shape[0].name;
  if (!is_named_like_batch(name) && (unknown > 1 || shape.size() < 2)) return;
  logging::info("note: input {} has shape {}; taking a batch of 1 ({} sets another)",
                in_quotes(input.name), shape_text(input),
                name.empty() ? "--shape" : "--dim " + shell_word(name + "=N"));
  shape[0].value = 1;
  if (!name.empty()) named[name] = 1;
}

std::string range_text(const Dim& size) {
  return size.is_constant() ? size.to_string()
                            : fmt::format("{}..{}", size.lowest(), size.highest());
}

/// A range for what looks like a text or a sound, and else the side of a picture.
std::string likely_size(const DeclaredTensor& input, const std::string& name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (has("past")) return "0..512";
  if (has("total")) return "1..1024";
  if (has("sample")) return "16000..160000";
  const bool is_picture =
      input.shape.value().size() >= 4 && !has("seq") && !has("length") && !has("time");
  if (has("channel")) return "3";
  return is_picture ? "224" : "1..512";
}

/// Adds the flags that would give an input its sizes, and says what it lacks.
std::string ask_for_sizes(const DeclaredTensor& input, const Ints& example,
                          std::vector<std::string>& flags) {
  const auto shape_flag = [&](const auto& sizes) {
    return "--shape " + shell_word(fmt::format("{}={}", input.name, fmt::join(sizes, "x")));
  };
  if (!input.shape) {
    flags.push_back(shape_flag(example));
    return fmt::format("input {} has no shape in the file", in_quotes(input.name));
  }
  std::vector<std::string> sizes;
  std::vector<std::string> missing;
  for (const DeclaredSize& size : *input.shape) {
    const std::string guess =
        sizes.empty() && input.shape->size() > 1 ? "1" : likely_size(input, size.name);
    sizes.push_back(size.value ? range_text(*size.value) : guess);
    if (size.value || std::ranges::count(missing, size.name) > 0) continue;
    missing.push_back(size.name);
    const std::string flag = "--dim " + shell_word(size.name + "=" + guess);
    const auto sets_it = [&](const std::string& other) {
      return other.starts_with(flag.substr(0, flag.rfind('=') + 1));
    };
    if (!size.name.empty() && std::ranges::none_of(flags, sets_it)) flags.push_back(flag);
  }
  const bool all_named = std::ranges::count(missing, "") == 0;
  if (!all_named) flags.push_back(shape_flag(sizes));
  return fmt::format("input {} has shape {}, and nncc needs sizes for {}", in_quotes(input.name),
                     shape_text(input), all_named ? list_names(missing) : "all of its axes");
}

/// The error describes the first that lacks some, and has the flags for all.
void check_sizes_are_known(const std::vector<DeclaredTensor>& inputs, const Ints& example) {
  std::vector<std::string> problems;
  std::vector<std::string> flags;
  for (const DeclaredTensor& input : inputs) {
    dtype_of(input);
    if (!has_fixed_sizes(input)) problems.push_back(ask_for_sizes(input, example, flags));
  }
  if (!problems.empty()) throw UserError(problems[0], fmt::format("{}", fmt::join(flags, " ")));
}

}  // namespace

DeclaredTensor declare(const std::string& name, const TensorType& type) {
  std::vector<DeclaredSize> shape;
  for (const Dim& size : type.shape) shape.push_back({size});
  return {name, type.dtype, std::string(name_of(type.dtype)), shape};
}

std::vector<DeclaredSize> declare_sizes(const Ints& sizes) {
  Sizes shape;
  for (const int64_t size : sizes) shape.push_back(size < 0 ? DeclaredSize{} : DeclaredSize{size});
  return shape;
}

std::string without_port_zero(const std::string& name) {
  return name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
}

std::string shape_text(const DeclaredTensor& tensor) {
  if (!tensor.shape) return "[...]";
  std::vector<std::string> parts;
  for (const DeclaredSize& size : *tensor.shape) {
    const std::string unknown = size.name.empty() ? "?" : printable(size.name);
    parts.push_back(size.value ? (size.value->depends_on_data() ? range_text(*size.value)
                                                                : size.value->to_string())
                               : unknown);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void check_element_type(const DeclaredTensor& declared, DType dtype) {
  const bool is_stated = !declared.type_name.empty() && declared.type_name != "unknown" &&
                         declared.type_name != "UNDEFINED";
  require(!is_stated || declared.dtype == dtype, "{} has the type {}, but the file declares {}",
          in_quotes(declared.name), name_of(dtype), printable(declared.type_name));
}

bool contradicts(const DeclaredTensor& declared, const Shape& shape) {
  if (!declared.shape) return false;
  Sizes stated = *declared.shape;
  Shape found = shape;
  if (stated.size() != found.size()) {
    const auto may_be_one = [](const Dim& size) { return may_equal(size, 1); };
    if (!has_fixed_sizes(declared) || !std::ranges::all_of(found, &Dim::is_constant)) {
      // An open size may stand for an axis of size 1 too.
      return std::ranges::count_if(found, std::not_fn(may_be_one)) > std::ssize(stated);
    }
    std::erase_if(stated, [&](const DeclaredSize& size) { return size.value == Dim(1); });
    std::erase_if(found, may_be_one);
  }
  return !std::ranges::equal(stated, found, [](const DeclaredSize& size, const Dim& own) {
    return !size.value || !own.is_constant() || *size.value == own;
  });
}

std::string describe_contradiction(const DeclaredTensor& declared, const Shape& shape) {
  return fmt::format("{} has the shape {}, but the file declares {}", in_quotes(declared.name),
                     shape, shape_text(declared));
}

bool has_fixed_sizes(const DeclaredTensor& tensor) {
  return tensor.shape && std::ranges::all_of(*tensor.shape, [](const DeclaredSize& size) {
           return size.value.has_value();
         });
}

std::vector<TensorType> resolve_input_types(const std::vector<DeclaredTensor>& inputs,
                                            const ImportOptions& options, const Ints& example) {
  check_names(inputs, options);
  SymbolNames symbols;
  NamedSizes named;
  for (const auto& [name, range] : options.dims) named[name] = symbols.size_of(range, name);
  std::vector<DeclaredTensor> sized = inputs;
  for (DeclaredTensor& input : sized)
    apply_given_sizes(input, options, inputs.size() == 1, named, symbols);
  for (DeclaredTensor& input : sized) {
    apply_named_sizes(input, named);
    assume_batch_of_one(input, named);
  }
  for (DeclaredTensor& input : sized) apply_named_sizes(input, named);
  check_sizes_are_known(sized, example);
  std::vector<TensorType> types;
  for (const DeclaredTensor& input : sized) {
    TensorType& type = types.emplace_back(dtype_of(input));
    for (const DeclaredSize& size : input.shape.value()) type.shape.push_back(size.value.value());
    in_context("input " + in_quotes(input.name), [&] { check_limits(types.back()); });
  }
  return types;
}

Tensor fit_binding(const DeclaredTensor& input, const Tensor& value) {
  const DType dtype = dtype_of(input);
  Tensor fitted = evaluate(op::Cast{dtype}, {&value, 1});
  require(is_float(dtype) || fitted.reals() == value.reals(),
          "--bind gives input {} a value that {} cannot hold", in_quotes(input.name),
          name_of(dtype));
  if (value.sizes().empty() && input.shape) {
    Shape shape;
    for (const DeclaredSize& size : *input.shape) shape.emplace_back(size.value.value_or(1));
    const Tensor element = fitted.reshaped(Ints(shape.size(), 1));
    return fold(op::Broadcast{shape}, {element});
  }
  require(fits(input, value.type().shape), "input {} has shape {}, but --bind gives {}",
          in_quotes(input.name), shape_text(input), value.sizes());
  return fitted;
}

}  // namespace nncc
