#include "driver/data/named_files.h"

#include <algorithm>

#include "driver/data/picture_files.h"
#include "frontends/declared.h"

namespace nncc {

std::pair<std::string, Path> name_and_path(const std::string& feed) {
  std::error_code ignored;
  const size_t first = feed.find('=');
  if (first == std::string::npos || std::filesystem::exists(feed, ignored)) return {"", feed};
  size_t cut = first;
  while (cut != std::string::npos && !std::filesystem::exists(feed.substr(cut + 1), ignored))
    cut = feed.find('=', cut + 1);
  if (cut == std::string::npos) cut = first;
  return {feed.substr(0, cut), feed.substr(cut + 1)};
}

bool names_input(const std::string& given, const std::string& input) {
  return given.empty() || without_port_zero(given) == without_port_zero(input);
}

bool feeds_photo(const std::vector<std::string>& feeds) {
  return std::ranges::any_of(
      feeds, [](const std::string& feed) { return is_photo(name_and_path(feed).second); });
}

}  // namespace nncc
