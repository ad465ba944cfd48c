#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace nncc::fuzz {

/// An input is one file, or several with this between them. tools/fuzz.py joins them so.
constexpr std::string_view kNextFile = "<next file>";

/// Each reads what is at `path` as a command would. A refusal is a UserError.
void read_model(const Path& path);
void read_data(const Path& path);
void read_tuning_log(const Path& path);
/// Runs the shared library that NNCC_FUZZ_LIBRARY names, with this file of weights.
void read_shipped_weights(const Path& path);

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  size_t below(size_t count) { return engine_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <typename List>
  decltype(auto) pick(List&& list) {  // NOLINT(cppcoreguidelines-missing-std-forward)
    return list[below(std::size(list))];
  }
  /// Near `old`, small, or at the edge of some type.
  int64_t integer(int64_t old);
  double real();
  /// Changes one element of a tensor's bytes.
  void change_element(std::string& bytes);

 private:
  std::minstd_rand engine_;
};

/// Changing bytes mostly breaks these formats, and so never reaches an importer. These change
/// fields instead, and return false if the content does not parse.
using Mutator = bool (*)(std::string& content, Dice& dice);
bool mutate_onnx(std::string& content, Dice& dice);
bool mutate_graph_def(std::string& content, Dice& dice);
bool mutate_saved_model(std::string& content, Dice& dice);
bool mutate_bundle_index(std::string& content, Dice& dice);
bool mutate_tflite(std::string& content, Dice& dice);

}  // namespace nncc::fuzz
