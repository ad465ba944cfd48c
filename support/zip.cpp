#include "support/zip.h"

#include <zip.h>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

using Archive = std::unique_ptr<zip, void (*)(zip*)>;

/// Deflate's greatest ratio. Members that overlap, or other methods, could go far beyond it.
constexpr int64_t kMostRatio = 1032;

Archive open_archive(const Path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("{}", reason);
}

}  // namespace

ZipReader::ZipReader(const Path& path) : archive_(open_archive(path, ZIP_RDONLY)) {
  // Not size_of_file, which would count a mere look at the names as a read of the file.
  std::error_code error;
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (!error) room_ = kMostRatio * bytes;
}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> all;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    const char* const name = zip_get_name(archive_.get(), i, 0);
    all.emplace_back(name != nullptr ? name : "");
  }
  return all;
}

std::string ZipReader::read(size_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive_.get()));
  // This grows with what is really there, not with the size that the archive claims.
  std::string bytes;
  for (char buffer[1U << 16U];;) {
    const zip_int64_t count = zip_fread(file.get(), buffer, sizeof(buffer));
    if (count < 0) fail("{}", zip_file_strerror(file.get()));
    if (count == 0) return bytes;
    room_ -= count;
    require(room_ >= 0, "it unpacks to more than a deflated file of this size can hold");
    bytes.append(buffer, count);
  }
}

std::optional<std::vector<std::string>> names_in_zip(const Path& path) try {
  return ZipReader(path).names();
} catch (const UserError&) {
  return std::nullopt;
}

void write_zip(const Path& path, const std::vector<std::pair<std::string, std::string>>& members) {
  constexpr zip_uint16_t kFirstDosDate = 33;
  Archive archive = open_archive(path, ZIP_CREATE);
  for (const auto& [name, bytes] : members) {
    zip_source_t* const source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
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

}  // namespace nncc
