#include "driver/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace nncc {
namespace {

/// In UTF-8 characters.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

}  // namespace

void print_table(const Rows& rows, std::string_view alignments, std::string_view indent) {
  std::vector<size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      line += (alignments[i] == '>' ? gap + row[i] : row[i] + gap) + "  ";
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string format_operations(double count) {
  for (const char* prefix : {"", "k", "M", "G"}) {
    if (count < 999.5) return fmt::format("{:.3g} {}FLOP", count, prefix);
    count /= 1000;
  }
  return fmt::format("{:.3g} TFLOP", count);
}

std::string format_duration(double seconds) {
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", 1e3 * seconds)
                          : fmt::format("{:.1f} s", seconds);
}

std::string format_threads(int64_t count) {
  return fmt::format("{} thread{}", count, count == 1 ? "" : "s");
}

std::string format_sources(const std::vector<std::string>& sources) {
  constexpr size_t kMostShown = 4;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(sources.size(), kMostShown); ++i)
    shown.push_back(printable(sources[i]));
  if (sources.size() > kMostShown) shown.push_back(fmt::format("+{}", sources.size() - kMostShown));
  return fmt::format("{}", fmt::join(shown, ", "));
}

}  // namespace nncc
