#include "packaging/names.h"

#include <fmt/format.h>

#include <algorithm>

namespace nncc {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_letter_or_digit(char c) { return is_letter(c) || (c >= '0' && c <= '9'); }

}  // namespace

std::string identifier_part(std::string_view text) {
  std::string part;
  for (const char c : text) {
    if (is_letter_or_digit(c)) {
      part += c;
    } else if (!part.empty() && part.back() != '_') {
      part += '_';
    }
  }
  if (part.ends_with('_')) part.pop_back();
  return part;
}

bool is_valid_library_name(std::string_view name) {
  // Every generated header has names that these would give.
  constexpr std::string_view kTaken[] = {"nncc", "NNCC", "nncc_network", "nncc_tensor"};
  constexpr size_t kLongest = 200;
  return !name.empty() && name.size() <= kLongest && is_letter(name[0]) &&
         std::ranges::count(kTaken, name) == 0 &&
         std::ranges::all_of(name, [](char c) { return is_letter_or_digit(c) || c == '_'; });
}

std::string library_name_from(std::string_view stem) {
  const std::string name = identifier_part(stem.substr(0, 100));
  if (name.empty()) return "model";
  return is_valid_library_name(name) ? name : "model_" + name;
}

std::string kernel_symbol(std::string_view library, int64_t routine, int64_t phase) {
  return fmt::format("{}_private_kernel{}_{}", library, routine, phase);
}

std::string weights_symbol(std::string_view library) {
  return fmt::format("{}_private_weights", library);
}

}  // namespace nncc
