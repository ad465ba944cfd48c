#include "compiler/ir/text.h"

#include "support/overloaded.h"

namespace nncc {
namespace {

std::string string_text(std::string_view value) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "\"";
  for (const char c : value) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    const auto byte = static_cast<unsigned char>(c);
    if (plain) {
      text += c;
    } else {
      text += {'\\', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return text + '"';
}

std::string tensor_text(const Tensor& tensor, int64_t longest) {
  const std::string type = to_string(tensor.type());
  if (tensor.count() > longest) return type + "{...}";
  constexpr int64_t kMostNumbers = 1024;
  if (tensor.count() > kMostNumbers) return type + string_text(tensor.bytes());
  const auto with = [&](const auto& elements) {
    return fmt::format("{}{{{}}}", type, fmt::join(elements, ", "));
  };
  if (tensor.dtype() == DType::Float32) return with(tensor.elements<float>());
  return is_float(tensor.dtype()) ? with(tensor.reals()) : with(tensor.integers());
}

std::string attributes_text(const Op& op, int64_t longest_constant) {
  const Overloaded value_text{
      [](const std::string& value) { return string_text(value); },
      [](const TensorType& value) { return to_string(value); },
      [](const Shape& value) { return to_string(value); },
      [](const Symbol& value) {
        return fmt::format("{}<{}..{}>", value.name, value.lowest, value.highest);
      },
      [](const DType& value) { return std::string(name_of(value)); },
      [&](const Tensor& value) { return tensor_text(value, longest_constant); },
      []<typename T>(const T& value) {
        if constexpr (std::is_enum_v<T>) {
          return std::string(names_of(value)[static_cast<size_t>(value)]);
        } else {
          return fmt::format("{}", value);
        }
      },
  };
  std::string text;
  if (std::holds_alternative<op::Elementwise>(op)) return text;
  std::visit(
      [&]<typename Kind>(const Kind& kind) {
        Kind::fields(kind, [&](std::string_view name, const auto& value) {
          text += fmt::format(" {}={}", name, value_text(value));
        });
      },
      op);
  return text;
}

}  // namespace

std::string to_text(const Op& op) {
  return std::string(name_of(op)) + attributes_text(op, kMaxElements);
}

std::string to_text(const Graph& graph, int64_t longest_constant) {
  std::string text = std::string(kGraphTextHeader) + '\n';
  for (int64_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    text += fmt::format("%{} = {}", id, name_of(node.op));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      text += fmt::format("{} %{}", i > 0 ? "," : "", node.inputs[i].id);
    }
    text += attributes_text(node.op, longest_constant);
    if (!node.inputs.empty()) text += " : " + to_string(node.type);
    for (size_t i = 0; i < node.sources.size(); ++i) {
      text += (i > 0 ? ", " : " from ") + string_text(node.sources[i]);
    }
    text += '\n';
  }
  for (const Check& check : graph.checks) {
    text += fmt::format("check {} %{}\n", string_text(check.message), check.condition.id);
  }
  for (const Output& output : graph.outputs) {
    text += fmt::format("output {} %{}{}\n", string_text(output.name), output.value.id,
                        output.feeds ? " feeds " + string_text(*output.feeds) : "");
  }
  return text;
}

}  // namespace nncc
