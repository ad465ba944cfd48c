#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

struct zip;

namespace nncc {

/// NumPy's, PyTorch's and Keras' files are all ZIP archives.
class ZipReader {
 public:
  /// Throws a UserError if the file is no archive, or a damaged one.
  explicit ZipReader(const Path& path);

  std::vector<std::string> names() const;
  /// Throws a UserError once the members have given more bytes than deflate could hold.
  std::string read(size_t index);

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  int64_t room_ = 0;
};

/// None if the file is no archive.
std::optional<std::vector<std::string>> names_in_zip(const Path& path);

/// Uncompressed, and with fixed dates, so that equal members give equal files.
void write_zip(const Path& path, const std::vector<std::pair<std::string, std::string>>& members);

}  // namespace nncc
