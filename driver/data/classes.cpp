#include "driver/data/classes.h"

#include <cmath>

#include "driver/table.h"
#include "support/text.h"

namespace nncc {
namespace {

constexpr int64_t kShownClasses = 5;

/// Of the first of a batch; empty unless there is one further axis longer than 1.
std::vector<double> scores_of(const Tensor& output) {
  Ints sizes = output.sizes();
  if (sizes.size() > 1) sizes.erase(sizes.begin());
  std::erase(sizes, 1);
  if (sizes.size() != 1 || output.count() == 0) return {};
  std::vector<double> scores = output.reals();
  scores.resize(sizes[0]);
  return scores;
}

/// [1, N, 1] beside [1, N, K] has a score for each of a detector's anchors.
bool rates_rows_of_another(const Tensor& output, const NamedTensors& outputs) {
  const Ints& own = output.sizes();
  return own.size() == 3 && std::ranges::any_of(outputs, [&](const auto& other) {
           const Ints& sizes = other.second.sizes();
           return sizes.size() == 3 && own[1] > 1 && sizes[1] == own[1] && sizes[2] > 1;
         });
}

}  // namespace

std::vector<std::string> read_labels(const Path& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string text = read_file(path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::erase(text, '\r');
  text.erase(text.find_last_not_of(" \n") + 1);
  require(!text.empty(), "{} has no labels", in_quotes(path.string()));
  return split(text, "\n");
}

void print_top_classes(const NamedTensors& outputs, const std::vector<std::string>& labels) {
  bool has_used_labels = false;
  for (const auto& [name, output] : outputs) {
    if (labels.empty() && rates_rows_of_another(output, outputs)) continue;
    const std::vector<double> scores = scores_of(output);
    std::vector<std::string> names = labels;
    if (names.size() + 1 == scores.size()) names.insert(names.begin(), "background");
    if (labels.empty()) names.resize(scores.size());
    if (scores.empty() || names.size() != scores.size()) continue;
    has_used_labels = true;

    Ints order = iota(0, std::ssize(scores));
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t i) { return std::fmax(scores[i], -HUGE_VAL); });
    order.resize(std::min(kShownClasses, std::ssize(order)));
    Rows rows;
    for (const int64_t i : order)
      rows.push_back({fmt::format("{:.4f}", scores[i]), std::to_string(i), printable(names[i])});
    fmt::print("\ntop classes of {}:\n", in_quotes(name));
    print_table(rows, ">><", "  ");
  }
  require(labels.empty() || has_used_labels,
          "there are {} labels, and no output has as many scores", labels.size());
}

}  // namespace nncc
