#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "compiler/ir/builder.h"
#include "compiler/ir/regions.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace nncc {
namespace {

/// Reads the tokens and attribute values of one line.
class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  bool at_end() { return peek() == '\0' || peek() == '#'; }

  char peek() {
    while (!rest_.empty() && std::isspace(static_cast<unsigned char>(rest_[0])) != 0)
      rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool accept(std::string_view token) {
    peek();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(in_quotes(token));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail("expected {} at {}", wanted, in_quotes(rest_.substr(0, 20)));
  }

  std::string word() {
    peek();
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string result(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    if (result.empty()) unexpected("a word");
    rest_.remove_prefix(result.size());
    return result;
  }

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  template <typename T>
    requires std::is_arithmetic_v<T>
  void read(T& value) {
    peek();
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) unexpected("a number");
    rest_.remove_prefix(stop - rest_.data());
  }

  template <typename T>
    requires std::is_enum_v<T>
  void read(T& value) {
    const auto names = names_of(value);
    const auto found = std::ranges::find(names, word());
    require(found != names.end(), "expected one of {}", fmt::join(names, ", "));
    value = static_cast<T>(found - names.begin());
  }

  template <typename T>
  void read(std::vector<T>& values, std::string_view open = "[", std::string_view close = "]") {
    expect(open);
    for (values.clear(); !accept(close); values.push_back(next<T>())) {
      if (!values.empty()) expect(",");
    }
  }

  void read(bool& value) {
    value = accept("true");
    if (!value) expect("false");
  }

  void read(DType& value) {
    const std::optional<DType> dtype = dtype_named(word());
    if (!dtype) fail("expected an element type");
    value = *dtype;
  }

  void read(std::string& value) {
    expect("\"");
    for (value.clear(); !rest_.empty() && rest_[0] != '"'; rest_.remove_prefix(1)) {
      auto byte = static_cast<unsigned char>(rest_[0]);
      if (byte == '\\') {
        if (rest_.size() < 3 ||
            std::from_chars(&rest_[1], &rest_[1] + 2, byte, 16).ptr != &rest_[1] + 2) {
          unexpected("two hexadecimal digits");
        }
        rest_.remove_prefix(2);
      }
      value += static_cast<char>(byte);
    }
    expect("\"");
  }

  void read(Formula& value) { value = sum(0); }
  void read(Dim& value) { value = sum(0); }
  void read(Symbol& value) { value = symbol_named(word()); }

  void read(TensorType& value) {
    read(value.dtype);
    read(value.shape);
  }

  void read(Tensor& value) {
    const auto type = next<TensorType>();
    if (peek() == '"') {
      value = Tensor(type.dtype, type.sizes(), next<std::string>());
    } else if (type.dtype == DType::Float32) {
      value = Tensor::of_floats(type.sizes(), elements<float>());
    } else if (is_float(type.dtype)) {
      value = Tensor::of_reals(type.dtype, type.sizes(), elements<double>());
    } else {
      value = Tensor::of_integers(type.dtype, type.sizes(), elements<int64_t>());
    }
  }

 private:
  template <typename T>
  std::vector<T> elements() {
    std::vector<T> values;
    read(values, "{", "}");
    return values;
  }

  Formula sum(int depth) {
    require(depth < 32, "a size is nested too deeply");
    for (Formula total = peek() == '-' ? 0 : product(depth);;) {
      if (accept("+")) {
        total = total + product(depth);
      } else if (accept("-")) {
        total = total - product(depth);
      } else {
        return total;
      }
    }
  }

  Formula product(int depth) {
    for (Formula result = factor(depth);;) {
      if (accept("*")) {
        result = result * factor(depth);
      } else if (accept("/")) {
        result = result / factor(depth);
      } else {
        return result;
      }
    }
  }

  Formula factor(int depth) {
    if (std::isdigit(static_cast<unsigned char>(peek())) != 0) return next<int64_t>();
    const std::string name = peek() == '(' ? "" : word();
    if (!accept("(")) return Formula::of(symbol_named(name));
    Formula inner = sum(depth + 1);
    if (!name.empty()) {
      require(name == "min" || name == "max", "there is no function {}", in_quotes(name));
      expect(",");
      inner = name == "min" ? min(inner, sum(depth + 1)) : max(inner, sum(depth + 1));
    }
    expect(")");
    return inner;
  }

  Symbol symbol_named(std::string name) {
    Symbol symbol{std::move(name)};
    expect("<");
    read(symbol.lowest);
    expect("..");
    read(symbol.highest);
    if (accept(":")) symbol.typical = next<int64_t>();
    expect(">");
    return symbol;
  }

  std::string_view rest_;
};

template <size_t kIndex = 0>
Op op_named(const std::string& name) {
  if constexpr (kIndex < std::variant_size_v<Op>) {
    using Kind = std::variant_alternative_t<kIndex, Op>;
    return name == Kind::kName ? Kind{} : op_named<kIndex + 1>(name);
  } else {
    const auto names = names_of(ScalarOp{});
    const auto found = std::ranges::find(names, name);
    require(found != names.end(), "there is no operator {}", in_quotes(name));
    return op::Elementwise{static_cast<ScalarOp>(found - names.begin())};
  }
}

class GraphParser {
 public:
  void parse_line(LineReader& line) {
    if (line.at_end() || line.accept(kGraphTextHeader)) return;
    if (line.accept("output")) {
      Output output{line.next<std::string>(), value(line)};
      if (line.accept("feeds")) output.feeds = line.next<std::string>();
      builder_.output(std::move(output));
    } else if (line.accept("check")) {
      auto message = line.next<std::string>();
      builder_.check(value(line), std::move(message));
    } else {
      parse_node(line);
    }
    if (!line.at_end()) line.unexpected("the end of the line");
  }

  Graph finish() && { return std::move(builder_).finish(); }

 private:
  Value value(LineReader& line) const {
    line.expect("%");
    const std::string name = line.word();
    require(values_.contains(name), "%{} is not defined", name);
    return values_.at(name);
  }

  static void parse_attribute(LineReader& line, const std::string& name, Op& op) {
    line.expect("=");
    bool known = false;
    std::visit(
        [&]<typename Kind>(Kind& kind) {
          Kind::fields(kind, [&](std::string_view field, auto& attribute) {
            if (field != name) return;
            line.read(attribute);
            known = true;
          });
        },
        op);
    require(known, "{} has no attribute {}", name_of(op), in_quotes(name));
  }

  void parse_node(LineReader& line) {
    line.expect("%");
    const std::string name = line.word();
    require(!values_.contains(name), "%{} is defined twice", name);
    line.expect("=");
    Op op = op_named(line.word());
    Values inputs;
    for (bool more = line.peek() == '%'; more; more = line.accept(","))
      inputs.push_back(value(line));
    std::optional<TensorType> stated;
    std::vector<std::string> sources;
    while (!line.at_end()) {
      if (line.accept(":")) {
        stated = line.next<TensorType>();
      } else if (const std::string word = line.word(); word == "from") {
        for (bool more = true; more; more = line.accept(","))
          sources.push_back(line.next<std::string>());
      } else {
        parse_attribute(line, word, op);
      }
    }
    builder_.set_sources(sources);
    const Value result = values_[name] = builder_.add(op, inputs);
    if (stated && *stated != builder_.type(result)) {
      fail("the type is {}, not {}", to_string(builder_.type(result)), to_string(*stated));
    }
  }

  Builder builder_;
  std::map<std::string, Value> values_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  GraphParser parser;
  int64_t number = 0;
  for (const std::string& content : split(text, "\n")) {
    LineReader line(content);
    in_context(fmt::format("line {}", ++number), [&] { parser.parse_line(line); });
  }
  Graph graph = std::move(parser).finish();
  check_structure(graph);
  return graph;
}

}  // namespace nncc
