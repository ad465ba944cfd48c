#include <algorithm>

#include "driver/data/numpy.h"
#include "support/text.h"
#include "support/zip.h"

namespace nncc {
namespace {

constexpr std::string_view kSuffix = ".npy";

NamedTensors read_npz(const Path& path) {
  ZipReader archive = in_context("cannot open it as a .npz file", [&] { return ZipReader(path); });
  NamedTensors tensors;
  size_t index = 0;
  for (std::string name : archive.names()) {
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    tensors[name] =
        in_context("array " + in_quotes(name), [&] { return decode_npy(archive.read(index++)); });
  }
  return tensors;
}

void write_npz(const Path& path, const NamedTensors& tensors) {
  std::vector<std::pair<std::string, std::string>> members;
  for (const auto& [name, tensor] : tensors)
    members.emplace_back(name + std::string(kSuffix), encode_npy(tensor));
  write_zip(path, members);
}

bool is_npz(const Path& path) {
  const auto names = names_in_zip(path);
  return names && std::ranges::all_of(
                      *names, [](const std::string& name) { return name.ends_with(kSuffix); });
}

}  // namespace

NamedTensors read_arrays(const Path& path) {
  if (size_of_file(path) < 2 || read_file_part(path, 0, 2) != "PK") return {{"", read_npy(path)}};
  return in_context(printable(path.string()), [&] { return read_npz(path); });
}

FileKind kind_of_arrays(const Path& path) {
  if (path.extension() == kSuffix) return FileKind::starting_with("\x93NUMPY", "a .npy file");
  return {"a .npz file", is_npz};
}

std::string encode_arrays(const Path& path, const NamedTensors& tensors) {
  if (path.extension() == kSuffix) {
    if (tensors.size() != 1)
      throw UserError(fmt::format("a .npy file holds one array, and there are {}", tensors.size()),
                      "--save out.npz");
    return encode_npy(tensors.begin()->second);
  }
  const TemporaryDirectory staging;
  in_context(printable(path.string()), [&] { write_npz(staging / "arrays", tensors); });
  return read_file(staging / "arrays");
}

}  // namespace nncc
