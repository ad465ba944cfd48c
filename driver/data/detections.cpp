#include "driver/data/detections.h"

#include <cmath>

#include "driver/table.h"
#include "support/text.h"

namespace nncc {
namespace {

/// An output without its batch, as rows of numbers.
struct OutputTable {
  std::string name;
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> values;

  double at(int64_t row, int64_t column) const { return values[row * columns + column]; }
  std::span<const double> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
  bool is_named(std::string_view part) const { return name.find(part) != std::string::npos; }

  /// Whether these columns hold only such values.
  bool holds(int64_t first, int64_t end, bool (*is_right)(double)) const {
    for (int64_t i = 0; i < rows; ++i) {
      if (!std::ranges::all_of(row(i).subspan(first, end - first), is_right)) return false;
    }
    return true;
  }

  OutputTable transposed() const {
    OutputTable result{name, columns, rows};
    for (int64_t i = 0; i < rows * columns; ++i) result.values.push_back(at(i % rows, i / rows));
    return result;
  }
};

bool is_score(double value) { return value >= 0 && value <= 1; }
bool is_label(double value) {
  return value >= 0 && value < INT32_MAX && value == std::floor(value);
}

/// `rank` is that of the model's table of boxes, which has a batch if it has three axes.
std::optional<OutputTable> table_of(const std::string& name, const Tensor& tensor, size_t rank) {
  Ints sizes = tensor.sizes();
  if (rank == 3 && sizes.size() > 1 && sizes[0] > 0) sizes.erase(sizes.begin());
  if (sizes.size() == 1) sizes.push_back(1);
  if (sizes.size() != 2) return std::nullopt;
  OutputTable table{name, sizes[0], sizes[1], tensor.reals()};
  table.values.resize(product(sizes));
  return table;
}

enum class BoxForm : uint8_t { Corners, CornersYFirst, Centre };

Detection detection_of(std::span<const double> numbers, BoxForm form, double score, int64_t label) {
  std::array<double, 4> box = {numbers[0], numbers[1], numbers[2], numbers[3]};
  if (form == BoxForm::CornersYFirst) box = {box[1], box[0], box[3], box[2]};
  if (form == BoxForm::Centre)
    box = {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
  Detection detection{{}, score, label};
  std::ranges::copy(box, detection.box.begin());
  return detection;
}

/// The best of `scores` names the class.
Detection best_of(std::span<const double> numbers, BoxForm form, std::span<const double> scores) {
  const auto best = std::ranges::max_element(scores);
  return detection_of(numbers, form, *best, best - scores.begin());
}

/// All that a model gives, whatever their scores.
struct Candidates {
  Detections all;
  bool overlap = false;
};

/// Rows of corners, a score and a class, as YOLO gives after its own suppression.
std::optional<Candidates> read_finished_table(const OutputTable& table) {
  if (table.columns != 6 || !table.holds(4, 5, is_score) || !table.holds(5, 6, is_label))
    return std::nullopt;
  Candidates found{{{}, "rows of corners, a score and a class"}};
  for (int64_t i = 0; i < table.rows; ++i) {
    found.all.objects.push_back(
        detection_of(table.row(i), BoxForm::Corners, table.at(i, 4), std::llround(table.at(i, 5))));
  }
  return found;
}

/// YOLO's many candidates. Since version 8 they are columns. Before, they were rows, with a score
/// for being an object at all.
std::optional<Candidates> read_raw_table(const OutputTable& given) {
  constexpr int64_t kLeastCandidates = 64;
  const bool has_objectness = given.rows > given.columns;
  const OutputTable table = has_objectness ? given : given.transposed();
  const int64_t first_class = has_objectness ? 5 : 4;
  if (table.rows < kLeastCandidates || table.columns <= first_class ||
      !table.holds(4, table.columns, is_score))
    return std::nullopt;
  Candidates found{{{}, "YOLO's centres, sizes and scores"}, true};
  for (int64_t i = 0; i < table.rows; ++i) {
    found.all.objects.push_back(
        best_of(table.row(i), BoxForm::Centre, table.row(i).subspan(first_class)));
    if (has_objectness) found.all.objects.back().score *= table.at(i, 4);
  }
  return found;
}

/// DETR has a softmax whose last class, that of no object, wins for most boxes. Its successors
/// have a sigmoid for each class.
Candidates read_logits(const OutputTable& boxes, const OutputTable& logits) {
  int64_t empty = 0;
  for (int64_t i = 0; i < logits.rows; ++i)
    empty += std::ranges::max(logits.row(i)) == logits.row(i).back() ? 1 : 0;
  const bool is_softmax = logits.columns > 1 && 2 * empty > logits.rows;
  Candidates found{{{}, "DETR's centres, sizes and logits"}};
  for (int64_t i = 0; i < boxes.rows; ++i) {
    const std::span<const double> row = logits.row(i);
    Detection best =
        best_of(boxes.row(i), BoxForm::Centre, row.first(row.size() - (is_softmax ? 1 : 0)));
    double sum = is_softmax ? 0 : 1 + std::exp(-best.score);
    if (is_softmax) {
      for (const double logit : row) sum += std::exp(logit - best.score);
    }
    best.score = 1 / sum;
    found.all.objects.push_back(best);
  }
  return found;
}

/// Boxes, scores and perhaps classes, each in an output of its own. TensorFlow's detectors have y
/// first, and an output that counts the boxes.
std::optional<Candidates> read_separate_tables(const std::vector<OutputTable>& tables) {
  const auto boxes = std::ranges::find(tables, 4, &OutputTable::columns);
  if (boxes == tables.end()) return std::nullopt;
  const OutputTable* scores = nullptr;
  const OutputTable* labels = nullptr;
  std::optional<double> count;
  for (const OutputTable& table : tables) {
    const bool has_row_for_each = &table != &*boxes && table.rows == boxes->rows;
    if (has_row_for_each && table.is_named("logits") && table.columns > 0)
      return read_logits(*boxes, table);
    if (table.values.size() == 1 && (!has_row_for_each || table.is_named("num"))) {
      count = table.values[0];
    } else if (has_row_for_each && table.columns == 1 && labels == nullptr &&
               !table.is_named("score") && table.holds(0, 1, is_label)) {
      labels = &table;
    } else if (has_row_for_each && table.columns > 0 && scores == nullptr &&
               table.holds(0, table.columns, is_score)) {
      scores = &table;
    }
  }
  if (scores == nullptr) return std::nullopt;
  const BoxForm form = count ? BoxForm::CornersYFirst : BoxForm::Corners;
  // Scores for each class come before any suppression, and SSD's start with the background's.
  const int64_t first_class = scores->columns > 1 ? 1 : 0;
  Candidates found{{{}, count ? "corners with y first, and scores" : "corners and scores"},
                   first_class > 0};
  for (int64_t i = 0; i < boxes->rows && static_cast<double>(i) < count.value_or(HUGE_VAL); ++i) {
    Detection best = best_of(boxes->row(i), form, scores->row(i).subspan(first_class));
    best.label = labels != nullptr ? std::llround(labels->values[i]) : best.label + first_class;
    found.all.objects.push_back(best);
  }
  return found;
}

std::optional<Candidates> read_candidates(const OrderedOutputs& outputs) {
  const bool has_batch = std::ranges::any_of(
      outputs, [](const auto& output) { return output.second.sizes().size() == 3; });
  std::vector<OutputTable> tables;
  for (const auto& [name, tensor] : outputs) {
    if (auto table = table_of(name, tensor, has_batch ? 3 : 2)) tables.push_back(std::move(*table));
  }
  if (outputs.size() > 1) return read_separate_tables(tables);
  // Without a batch, it may as well be a classifier's.
  if (tables.empty() || !has_batch) return std::nullopt;
  const std::optional<Candidates> finished = read_finished_table(tables[0]);
  return finished ? finished : read_raw_table(tables[0]);
}

bool are_one_object(const Detection& a, const Detection& b) {
  constexpr float kLeastOverlap = 0.5F;
  const auto area = [](const std::array<float, 4>& box) {
    return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F);
  };
  const float shared = area({std::max(a.box[0], b.box[0]), std::max(a.box[1], b.box[1]),
                             std::min(a.box[2], b.box[2]), std::min(a.box[3], b.box[3])});
  return a.label == b.label && shared > kLeastOverlap * (area(a.box) + area(b.box) - shared);
}

}  // namespace

std::optional<Detections> find_detections(const OrderedOutputs& outputs, const FedPhoto& photo,
                                          double least_score) {
  std::optional<Candidates> candidates = read_candidates(outputs);
  if (!candidates) return std::nullopt;
  std::vector<Detection>& all = candidates->all.objects;
  std::erase_if(all, [&](const Detection& each) {
    const auto is_finite = [](float value) { return std::isfinite(value); };
    return !(each.score >= least_score) || !std::ranges::all_of(each.box, is_finite);
  });
  std::ranges::stable_sort(all, std::greater(), &Detection::score);
  Detections kept{{}, candidates->all.method};
  for (const Detection& each : all) {
    if (!candidates->overlap ||
        std::ranges::none_of(kept.objects, std::bind_front(are_one_object, each)))
      kept.objects.push_back(each);
  }
  // Fractions of the picture may overshoot a little.
  const bool are_fractions = std::ranges::all_of(
      kept.objects, [](const Detection& each) { return std::ranges::max(each.box) < 2; });
  for (Detection& each : kept.objects) {
    for (size_t i = 0; are_fractions && i < each.box.size(); ++i)
      each.box[i] *= static_cast<float>(i % 2 == 0 ? photo.width : photo.height);
    runtime::box_to_frame(photo.placement, each.box.data());
  }
  return kept;
}

void print_detections(const Detections& detections, const std::vector<std::string>& labels) {
  const size_t count = detections.objects.size();
  fmt::print("\n{} object{}, from {}{}\n", count, count == 1 ? "" : "s", detections.method,
             count > 0 ? ":" : "");
  if (count == 0) return;
  Rows rows = {{"score", "class", "left", "top", "right", "bottom", ""}};
  for (const auto& [box, score, label] : detections.objects) {
    rows.push_back({fmt::format("{:.4f}", score), std::to_string(label)});
    for (const float edge : box) rows.back().push_back(fmt::format("{:.0f}", edge));
    rows.back().push_back(label < std::ssize(labels) ? printable(labels[label]) : "");
  }
  print_table(rows, ">>>>>><", "  ");
}

Picture with_boxes(Picture picture, const Detections& detections) {
  const int64_t thickness = 1 + std::max(picture.height, picture.width) / 400;
  for (const auto& [box, score, label] : detections.objects) {
    const Colour colour = colour_of_class(label + 1);
    const auto [left, top, right, bottom] = std::array{std::lround(box[0]), std::lround(box[1]),
                                                       std::lround(box[2]), std::lround(box[3])};
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        if (std::min({x - left, y - top, right - 1 - x, bottom - 1 - y}) >= thickness) continue;
        for (int64_t i = 0; i < Picture::kChannels; ++i) {
          picture.samples[(y * picture.width + x) * Picture::kChannels + i] =
              static_cast<uint16_t>(std::round(colour[i]) * Picture::kSamplesPerLevel);
        }
      }
    }
  }
  return picture;
}

}  // namespace nncc
