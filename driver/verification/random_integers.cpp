#include "driver/verification/random_integers.h"

#include <cmath>
#include <random>

#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

using enum ScalarOp;

struct IntegerRange {
  int64_t lowest = 0;
  int64_t highest = 0;

  bool operator==(const IntegerRange&) const = default;
};

constexpr IntegerRange kMask = {0, 1};
/// For numbers of which nothing is known. Larger ones would drown the floats that they meet.
constexpr IntegerRange kGuesses[] = {{-100, 100}, {1, 100}, {1, 9}, {0, 3}, {1, 2}, kMask, {1, 1}};

/// What the nodes that read an input's values, as they are, suggest for it.
struct Clues {
  std::optional<IntegerRange> index;
  std::optional<IntegerRange> size;
  std::optional<IntegerRange> compared;
  bool is_mask = false;
};

bool passes_on(const Node& node, Value operand) {
  if (node.applies(Select)) return node.inputs[0] != operand;
  if (node.as<op::Concat>() != nullptr) return true;
  if (node.as<op::Cast>() != nullptr) return node.type.dtype != DType::Bool;
  return node.inputs[0] == operand &&
         (node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
          node.as<op::Slice>() != nullptr || node.as<op::Broadcast>() != nullptr ||
          node.as<op::Expect>() != nullptr || node.as<op::Pad>() != nullptr ||
          node.as<op::Gather>() != nullptr);
}

void narrow(std::optional<IntegerRange>& range, IntegerRange to) {
  const IntegerRange old = range.value_or(to);
  range = {std::max(old.lowest, to.lowest), std::min(old.highest, to.highest)};
}

void note_constant(const Node& node, const Tensor& constant, Clues& clues) {
  constexpr double kLargest = 1 << 24;
  if (constant.count() == 0) return;
  const auto [least, most] = std::ranges::minmax(constant.reals());
  const bool compares = node.applies(Equal) || node.applies(Less) || node.applies(LessEqual);
  if (least == most) {
    clues.is_mask |= (node.applies(Equal) && least == 0) ||
                     ((node.applies(Equal) || node.applies(Subtract)) && least == 1);
  } else if (compares && least > -kLargest && most < kLargest) {
    // Such as a length against the positions in a sequence.
    narrow(clues.compared, {std::llround(least), std::llround(most)});
  }
}

Clues clues_for(const Graph& graph, const Uses& uses, Value input) {
  Clues clues;
  std::set<Value> seen = {input};
  for (Values waiting = {input}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    for (const Value reader : uses.consumers(value)) {
      const Node& node = graph[reader];
      const auto* const gather = node.as<op::Gather>();
      if (passes_on(node, value)) {
        if (seen.insert(reader).second) waiting.push_back(reader);
      } else if (gather != nullptr) {
        narrow(clues.index, {0, graph[node.inputs[0]].type.shape[gather->axis].typical() - 1});
      } else if (const auto* measure = node.as<op::Measure>()) {
        constexpr int64_t kLargestSize = 100;
        const int64_t lowest = std::max<int64_t>(measure->symbol.lowest, 1);
        narrow(clues.size, {lowest, std::min(measure->symbol.highest, lowest + kLargestSize)});
      } else if (node.as<op::Cast>() != nullptr) {
        clues.is_mask = true;
      } else if (node.as<op::Elementwise>() != nullptr && node.inputs.size() == 2) {
        if (const Tensor* other = graph.constant(node.inputs[node.inputs[0] == value ? 1 : 0]))
          note_constant(node, *other, clues);
      }
    }
  }
  return clues;
}

/// The most telling first.
std::vector<IntegerRange> ranges_for(const op::Input& input, const Clues& clues) {
  const DType dtype = input.type.dtype;
  if (dtype == DType::Bool) return {kMask, {1, 1}};
  std::vector<IntegerRange> ranges;
  for (const std::optional<IntegerRange>& range : {clues.index, clues.size, clues.compared}) {
    if (range) ranges.push_back(*range);
  }
  if (clues.is_mask && !input.quantization) ranges.push_back(kMask);
  if (is_byte(dtype) || (input.quantization && byte_size(dtype) == 2))
    ranges.push_back({lowest_integer(dtype), highest_integer(dtype)});
  ranges.insert(ranges.end(), std::begin(kGuesses), std::end(kGuesses));
  for (IntegerRange& range : ranges) {
    range.lowest = std::max(range.lowest, lowest_integer(dtype));
    if (byte_size(dtype) < 8) range.highest = std::min(range.highest, highest_integer(dtype));
  }
  std::erase_if(ranges, [](IntegerRange range) { return range.lowest > range.highest; });
  return ranges;
}

Tensor random_in(IntegerRange range, const Tensor& like, uint64_t seed) {
  std::mt19937_64 random(seed);
  Ints values(like.count());
  const uint64_t count = range.highest - range.lowest + 1;
  for (int64_t& value : values) value = range.lowest + static_cast<int64_t>(random() % count);
  // So that no row of a mask hides everything, and a table's last entry is read.
  const int64_t row = like.sizes().empty() ? 1 : like.sizes().back();
  for (int64_t i = 0; i < like.count(); i += row > 1 ? row : like.count())
    values[i] = range.highest;
  return Tensor::of_integers(like.dtype(), like.sizes(), values);
}

/// How many outputs are empty or not all finite. Nothing, if the model refuses the inputs.
std::optional<int64_t> count_void_outputs(ModelRunner& runner, std::span<const Tensor> inputs) {
  runner.set_inputs(inputs);
  try {
    runner.run();
  } catch (const UserError&) {
    return std::nullopt;
  }
  return std::ranges::count_if(runner.outputs(), [](const Tensor& output) {
    return output.count() == 0 ||
           !std::ranges::all_of(output.reals(), [](double x) { return std::isfinite(x); });
  });
}

struct Unknown {
  size_t index;
  std::string name;
  std::vector<IntegerRange> ranges;
  IntegerRange taken;
};

/// Sets all of them at once to values with which the model runs.
int64_t find_start(std::vector<Unknown>& unknowns, ModelRunner& runner,
                   std::vector<Tensor>& inputs) {
  for (const std::optional<IntegerRange>& plain :
       {std::optional<IntegerRange>(), {{1, 1}}, {{0, 0}}}) {
    for (Unknown& unknown : unknowns) {
      unknown.taken = plain.value_or(unknown.ranges[0]);
      inputs[unknown.index] = random_in(unknown.taken, inputs[unknown.index], unknown.index);
    }
    const std::optional<int64_t> voids = count_void_outputs(runner, inputs);
    if (voids && (plain || voids == 0)) return *voids;
  }
  return INT64_MAX;
}

}  // namespace

void make_up_integers(const Graph& graph, ModelRunner& runner, std::vector<Tensor>& inputs) {
  const Uses uses(graph);
  std::vector<Unknown> unknowns;
  size_t index = 0;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const auto* const input = graph[value].as<op::Input>();
    if (input == nullptr) continue;
    if (!is_float(input->type.dtype))
      unknowns.push_back({index, input->name, ranges_for(*input, clues_for(graph, uses, value))});
    ++index;
  }
  if (unknowns.empty()) return;
  int64_t voids = find_start(unknowns, runner, inputs);
  for (Unknown& unknown : unknowns) {
    for (const IntegerRange range : unknown.ranges) {
      if (range == unknown.taken && voids == 0) break;
      std::vector<Tensor> tried = inputs;
      tried[unknown.index] = random_in(range, inputs[unknown.index], unknown.index);
      const std::optional<int64_t> now = count_void_outputs(runner, tried);
      if (!now || *now > voids) continue;
      voids = *now;
      inputs = std::move(tried);
      unknown.taken = range;
      break;
    }
  }
  if (voids == INT64_MAX)
    throw UserError("the model runs on none of the integers that nncc made up", "--feed in.npz");
  for (const Unknown& unknown : unknowns) {
    logging::info("note: input {} gets random values from {} to {}", in_quotes(unknown.name),
                  unknown.taken.lowest, unknown.taken.highest);
  }
}

}  // namespace nncc
