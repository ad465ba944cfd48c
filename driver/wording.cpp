#include "driver/wording.h"

#include <regex>

namespace nncc {

std::string without_own_names(const std::string& message) {
  static const std::regex kSize(
      R"(\b_[a-z]{0,8}\d{1,9}<(-?\d{1,10}\.\.-?\d{1,10})(:-?\d{1,10})?>)");
  return std::regex_replace(message, kSize, "($1)");
}

}  // namespace nncc
