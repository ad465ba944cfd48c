// The libFuzzer targets: nncc_fuzz --reader=NAME [libFuzzer's arguments].

#include <cstring>
#include <limits>
#include <span>

#include "support/error.h"
#include "support/log.h"
#include "tests/fuzz/fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer has these names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace nncc::fuzz {
namespace {

struct File {
  const char* name;
  Mutator mutate = nullptr;
};

struct Reader {
  std::string_view name;
  /// Is given the first file.
  void (*read)(const Path&);
  std::vector<File> files;
};

const std::vector<Reader>& readers() {
  static const std::vector<Reader> all = {
      {"onnx", read_model, {{"model", mutate_onnx}}},
      {"onnx_data", read_model, {{"model", mutate_onnx}, {"data"}}},
      {"graph_def", read_model, {{"model", mutate_graph_def}}},
      {"saved_model",
       read_model,
       {{"saved_model.pb", mutate_saved_model},
        {"variables/variables.index", mutate_bundle_index},
        {"variables/variables.data-00000-of-00001"}}},
      {"tflite", read_model, {{"model", mutate_tflite}}},
      {"text", read_model, {{"model"}}},
      {"npy", read_data, {{"data"}}},
      {"npz", read_data, {{"data"}}},
      {"log", read_tuning_log, {{"log"}}},
      {"weights", read_shipped_weights, {{"weights"}}}};
  return all;
}

const Reader* reader = nullptr;

std::vector<std::string> split_files(const uint8_t* data, size_t size) {
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  std::vector<std::string> contents;
  while (contents.size() + 1 < reader->files.size()) {
    contents.emplace_back(rest.substr(0, rest.find(kNextFile)));
    rest.remove_prefix(std::min(rest.size(), contents.back().size() + kNextFile.size()));
  }
  contents.emplace_back(rest);
  return contents;
}

void mutate_bytes(std::string& content, size_t room) {
  const size_t size = content.size();
  content.resize(std::max<size_t>(size + room, 1));
  content.resize(
      LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(content.data()), size, content.size()));
}

}  // namespace

int64_t Dice::integer(int64_t old) {
  const uint64_t nudge = below(3) - 1;
  const size_t kind = below(8);
  if (kind < 4) return static_cast<int64_t>(below(10)) - 2;
  if (kind == 4) return static_cast<int64_t>(static_cast<uint64_t>(old) + nudge);
  constexpr unsigned kEdges[] = {7, 8, 15, 16, 29, 30, 31, 32, 62, 63};
  const uint64_t edge = (uint64_t{1} << (kind == 5 ? below(24) : pick(kEdges))) + nudge;
  return static_cast<int64_t>(one_in(4) ? 0 - edge : edge);
}

double Dice::real() {
  using Limits = std::numeric_limits<float>;
  constexpr double kEdges[] = {
      0.5, 1e-9, Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  return one_in(2) ? static_cast<double>(integer(0)) : pick(kEdges) * (one_in(3) ? -1 : 1);
}

void Dice::change_element(std::string& bytes) {
  const size_t width = std::min<size_t>(one_in(2) ? 4 : 8, bytes.size());
  if (width == 0) return;
  char* const element = &bytes[below(bytes.size() / width) * width];
  int64_t number = 0;
  std::memcpy(&number, element, width);
  number = one_in(4) ? std::bit_cast<int32_t>(static_cast<float>(real())) : integer(number);
  std::memcpy(element, &number, width);
}

}  // namespace nncc::fuzz

using namespace nncc;
using namespace nncc::fuzz;

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  nncc::logging::set_level(nncc::logging::Level::Off);
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const Reader& some : readers()) {
      if (argument == fmt::format("--reader={}", some.name)) reader = &some;
    }
  }
  ensure(reader != nullptr, "--reader=NAME is missing");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const TemporaryDirectory folder;
  const std::vector<std::string> contents = split_files(data, size);
  for (size_t i = 0; i < contents.size(); ++i) {
    const Path path = folder / reader->files[i].name;
    make_directories(path.parent_path());
    write_file(path, contents[i]);
  }
  // Any other exception ends the process, and so is a finding.
  try {
    reader->read(folder / reader->files[0].name);
  } catch (const UserError& error) {
    ensure(*error.what() != '\0', "a refusal says nothing");
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Dice dice(seed);
  std::vector<std::string> contents = split_files(data, size);
  const size_t index = dice.one_in(2) ? 0 : dice.below(contents.size());
  const Mutator mutate = reader->files[index].mutate;
  if (mutate == nullptr || dice.one_in(8) || !mutate(contents[index], dice))
    mutate_bytes(contents[index], room - size);
  const std::string joined = fmt::format("{}", fmt::join(contents, kNextFile));
  return joined.size() <= room ? joined.copy(reinterpret_cast<char*>(data), room) : size;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
