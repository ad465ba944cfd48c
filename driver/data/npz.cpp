#include <zip.h>

#include <list>
#include <memory>

#include "driver/data/numpy.h"
#include "support/text.h"

namespace nncc {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
constexpr std::string_view kSuffix = ".npy";

Archive open_archive(const Path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open it as a .npz file: {}", reason);
}

/// Grows with what is really there, not with the size that the archive claims. Takes what it
/// reads from `room`.
std::string read_member(zip_t* archive, zip_uint64_t index, int64_t& room) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  std::string bytes;
  for (char buffer[1U << 16U];;) {
    const zip_int64_t count = zip_fread(file.get(), buffer, sizeof(buffer));
    if (count < 0) fail("{}", zip_file_strerror(file.get()));
    if (count == 0) return bytes;
    room -= count;
    require(room >= 0, "it unpacks to more than any .npz file of this size can hold");
    bytes.append(buffer, count);
  }
}

NamedTensors read_npz(const Path& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  // Deflate's greatest ratio. Members that overlap, or other methods, could go far beyond it.
  constexpr int64_t kMostRatio = 1032;
  int64_t room = kMostRatio * size_of_file(path);
  NamedTensors tensors;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* const member = zip_get_name(archive.get(), i, 0);
    std::string name = member != nullptr ? member : "";
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    tensors[name] = in_context("array " + in_quotes(name),
                               [&] { return decode_npy(read_member(archive.get(), i, room)); });
  }
  return tensors;
}

void write_npz(const Path& path, const NamedTensors& tensors) {
  // The first date that ZIP can hold, so that equal outputs give equal files.
  constexpr zip_uint16_t kFirstDosDate = 33;
  std::list<std::string> contents;
  Archive archive = open_archive(path, ZIP_CREATE);
  for (const auto& [name, tensor] : tensors) {
    const std::string& bytes = contents.emplace_back(encode_npy(tensor));
    zip_source_t* const source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + std::string(kSuffix)).c_str(),
                                           source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(source);
      fail("cannot store {}: {}", in_quotes(name), zip_strerror(archive.get()));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, kFirstDosDate, 0);
  }
  if (zip_close(archive.get()) != 0) fail("{}", zip_strerror(archive.get()));
  static_cast<void>(archive.release());  // NOLINT(bugprone-unused-return-value): closing freed it.
}

/// PyTorch's and Keras' models are ZIP files too.
bool is_npz(const Path& path) {
  const Archive archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) return false;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* const member = zip_get_name(archive.get(), i, 0);
    if (member == nullptr || !std::string_view(member).ends_with(kSuffix)) return false;
  }
  return true;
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
