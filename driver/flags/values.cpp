#include "driver/flags/values.h"

#include <charconv>
#include <cmath>

#include "driver/data/numpy.h"
#include "support/text.h"

namespace nncc {
namespace {

[[noreturn]] void reject(std::string_view flag, const std::string& text, std::string_view problem,
                         std::string_view example) {
  throw UsageError(fmt::format("{} {}: {}", flag, in_quotes(text), problem),
                   fmt::format("{} {}", flag, example));
}

/// Cuts at the last '=', since a name may hold one. The name is empty if there is none.
std::pair<std::string, std::string> name_and_value(const std::string& text) {
  const size_t cut = text.rfind('=');
  if (cut == std::string::npos) return {"", text};
  return {text.substr(0, cut), text.substr(cut + 1)};
}

int64_t parse_count(std::string_view flag, const std::string& text, const std::string& count,
                    std::string_view example) {
  const int64_t value = parse_integer(count).value_or(-1);
  if (value < 0) reject(flag, text, in_quotes(count) + " is not a size", example);
  return value;
}

/// "8", "1..512", or "1..512:128" with a typical size.
SizeRange parse_size(std::string_view flag, const std::string& text, const std::string& size,
                     std::string_view example) {
  const auto number = [&](const std::string& part) {
    return parse_count(flag, text, part, example);
  };
  const size_t dots = size.find("..");
  if (dots == std::string::npos) return {number(size)};
  const size_t colon = size.find(':', dots);
  SizeRange range{number(size.substr(0, dots)), number(size.substr(dots + 2, colon - dots - 2))};
  if (colon != std::string::npos) range.typical = number(size.substr(colon + 1));
  if (range.lowest > range.highest)
    reject(flag, text, "a range must start with its least size", example);
  if (range.highest > kMaxElements) reject(flag, text, "a range is too large", example);
  if (range.typical && (*range.typical < range.lowest || *range.typical > range.highest))
    reject(flag, text, "the typical size is outside its range", example);
  return range;
}

std::optional<double> parse_real(const std::string& text) {
  double real = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(real)
                                                                   : std::nullopt;
}

/// A number that one of `units` follows, times that unit's worth; or else NaN.
double parse_amount(const std::string& text, const std::map<std::string, double>& units) {
  double amount = NAN;
  const std::string unit = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  return units.contains(unit) ? amount * units.at(unit) : NAN;
}

Tensor parse_bound_value(const std::string& text, const std::string& value) {
  if (value == "true" || value == "false")
    return Tensor::scalar(DType::Bool, value == "true" ? 1 : 0);
  if (const std::optional<int64_t> integer = parse_integer(value))
    return Tensor::list({*integer}).reshaped({});
  if (const std::optional<double> real = parse_real(value))
    return Tensor::scalar(DType::Float64, *real);
  if (!value.ends_with(".npy"))
    reject("--bind", text, "the value must be a number, true, false or a .npy file", "keep_prob=1");
  return read_npy(value);
}

}  // namespace

void parse_shape(const std::string& text, ImportOptions& options) {
  constexpr std::string_view kExample = "NAME=1x3x224x224";
  const auto [name, value] = name_and_value(text);
  std::vector<SizeRange> sizes;
  // "NAME=" is the shape of a scalar.
  if (name.empty() || !value.empty()) {
    for (const std::string& size : split(value, "x,"))
      sizes.push_back(parse_size("--shape", text, size, kExample));
  }
  if (!options.shapes.emplace(name, sizes).second)
    reject("--shape", text, "that input has a shape already", kExample);
}

void parse_dim(const std::string& text, ImportOptions& options) {
  constexpr std::string_view kExample = "height=224";
  const auto [name, value] = name_and_value(text);
  if (name.empty()) reject("--dim", text, "expected NAME=SIZE", kExample);
  if (!options.dims.emplace(name, parse_size("--dim", text, value, kExample)).second) {
    reject("--dim", text, "that dimension has a size already", kExample);
  }
}

void parse_limit(const std::string& text, ImportOptions& options) {
  constexpr std::string_view kExample = "NODE=100";
  const auto [name, value] = name_and_value(text);
  if (name.empty()) reject("--limit", text, "expected NODE=N", kExample);
  const SizeRange range = parse_size("--limit", text, value, kExample);
  if (range.typical) reject("--limit", text, "a limit has no typical size", kExample);
  const bool has_least = value.find("..") != std::string::npos;
  if (!options.limits.emplace(name, Limit{has_least ? range.lowest : 0, range.highest}).second)
    reject("--limit", text, "that node has a limit already", kExample);
}

void parse_state(const std::string& text, ImportOptions& options) {
  constexpr std::string_view kExample = "'present.*=past.*'";
  const auto [output, input] = name_and_value(text);
  if (output.empty() || input.empty()) reject("--state", text, "expected OUTPUT=INPUT", kExample);
  if (const auto stars = std::ranges::count(output, '*');
      stars > 1 || stars != std::ranges::count(input, '*'))
    reject("--state", text, "both names must have one '*', or neither", kExample);
  options.states.emplace_back(output, input);
}

void parse_binding(const std::string& text, ImportOptions& options) {
  const auto [name, value] = name_and_value(text);
  if (name.empty()) reject("--bind", text, "expected NAME=VALUE", "keep_prob=1");
  if (!options.bindings.emplace(name, parse_bound_value(text, value)).second) {
    reject("--bind", text, "that input is bound already", "keep_prob=1");
  }
}

void parse_image(const std::string& text, ImportOptions& options) {
  constexpr std::string_view kExample = "NAME=rgb";
  const auto [name, value] = name_and_value(text);
  const std::span<const std::string_view> formats = names_of(op::PixelFormat());
  const auto found = std::ranges::find(formats, value);
  if (found == formats.end())
    reject("--image", text, fmt::format("the formats are {}", fmt::join(formats, ", ")), kExample);
  if (!options.images.emplace(name, static_cast<op::PixelFormat>(found - formats.begin())).second)
    reject("--image", text, "that input is an image already", kExample);
}

std::vector<SizeRange> parse_frame(const std::string& text) {
  constexpr std::string_view kExample = "1280x720";
  const std::vector<std::string> sides = split(text, "x");
  if (sides.size() != 2) reject("--frame", text, "expected a width and a height", kExample);
  std::vector<SizeRange> ranges;
  for (const std::string& side : {sides[1], sides[0]}) {
    ranges.push_back(parse_size("--frame", text, side, kExample));
    if (ranges.back().lowest < 1 || ranges.back().highest > runtime::kLongestFrameSide) {
      reject("--frame", text,
             fmt::format("a side has from 1 to {} pixels", runtime::kLongestFrameSide), kExample);
    }
  }
  return ranges;
}

std::vector<double> parse_channel_values(std::string_view flag, const std::string& text) {
  std::vector<double> values;
  for (const std::string& part : split(text, ",")) values.push_back(parse_real(part).value_or(NAN));
  const auto is_valid = [&](double value) {
    return std::isfinite(value) && (flag != "--std" || value > 0);
  };
  if ((values.size() != 1 && values.size() != 3) || !std::ranges::all_of(values, is_valid))
    reject(flag, text,
           fmt::format("expected one {}number, or three", flag == "--std" ? "positive " : ""),
           "127.5");
  return values;
}

void parse_target(const std::string& text, TargetFlags& flags) {
  constexpr std::string_view kExample = "\"llvm -mcpu=cortex-a72\"";
  std::vector<std::string> words = split(text, " \t");
  std::erase(words, "");
  if (words.empty() || words[0] != "llvm")
    reject("--target", text, "the only back end is llvm", kExample);
  const std::map<std::string, std::string*> fields = {
      {"-mcpu", &flags.cpu}, {"-mtriple", &flags.triple}, {"-mattr", &flags.attributes}};
  for (const std::string& word : std::span(words).subspan(1)) {
    const auto [key, value] = name_and_value(word.starts_with("--") ? word.substr(1) : word);
    if (!fields.contains(key))
      reject("--target", text, "it takes only -mcpu=, -mtriple= and -mattr=", kExample);
    std::string& field = *fields.at(key);
    if (!field.empty() && field != value)
      reject("--target", text, key + " is also given as " + in_quotes(field), kExample);
    field = value;
  }
}

std::chrono::duration<double> parse_duration(const std::string& text) {
  constexpr double kMostSeconds = 1e8;
  const double seconds = parse_amount(text, {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}});
  if (!(seconds > 0) || seconds > kMostSeconds)
    reject("--time", text, "expected a positive number and s, m or h", "60s");
  return std::chrono::duration<double>(seconds);
}

int64_t parse_cache_size(const std::string& text) {
  constexpr double kMostBytes = 0x1p50;
  // A bare number could be meant as bytes or as megabytes.
  const double bytes =
      text == "0" ? 0 : parse_amount(text, {{"K", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}});
  if (!(bytes >= 0) || bytes > kMostBytes)
    reject("--cache-size", text, "expected a number and K, M or G; or 0", "500M");
  return static_cast<int64_t>(bytes);
}

double parse_tolerance(std::string_view flag, const std::string& text) {
  const double tolerance = parse_real(text).value_or(NAN);
  if (!(tolerance >= 0)) reject(flag, text, "expected a number that is not negative", "1e-3");
  return tolerance;
}

}  // namespace nncc
