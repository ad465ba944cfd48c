#include "compiler/ops/irregular.h"

#include <cmath>

#include "compiler/irregular/forest.h"
#include "compiler/irregular/fourier.h"
#include "compiler/irregular/random.h"
#include "compiler/irregular/selection.h"
#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

irregular::Element element_of(const TensorType& matrix) {
  using irregular::Element;
  require(matrix.rank() == 2, "expected a matrix, and got {}", to_string(matrix));
  if (matrix.dtype == DType::Int32) return Element::Int32;
  if (matrix.dtype == DType::Int64) return Element::Int64;
  if (matrix.dtype == DType::Float32) return Element::Float32;
  require(matrix.dtype == DType::Float64, "the type {} is not supported", name_of(matrix.dtype));
  return Element::Float64;
}

irregular::Job job_on(irregular::Algorithm algorithm, const TensorType& matrix, const Dim& count) {
  return {{.algorithm = algorithm, .element = element_of(matrix)},
          {matrix.shape[0], matrix.shape[1], count}};
}

double typical(const Formula& size) { return static_cast<double>(size.typical()); }

/// To keep `count` positions in order.
double heap_cycles(const Dim& count) { return 30 * typical(count) * std::log2(typical(count) + 1); }

}  // namespace

TensorType TopK::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  element_of(inputs[0]);
  const Shape& shape = inputs[0].shape;
  require(less(shape[1], count) != 1, "cannot take the {} largest of {}", count, shape[1]);
  return {DType::Int32, {shape[0], count}};
}

std::vector<Requirement> TopK::requirements(TensorTypes inputs) const {
  return {
      {count, inputs[0].shape[1],
       fmt::format("cannot take the {} largest of {}", Requirement::kLeft, Requirement::kRight)}};
}

irregular::Job TopK::job(TensorTypes inputs) const {
  const Shape& shape = inputs[0].shape;
  irregular::Job job = job_on(irregular::Algorithm::TopK, inputs[0], count);
  job.call.is_sorted = is_sorted;
  job.tasks = shape[0];
  job.scratch_bytes = (count.highest() + 1) * byte_size(DType::Int32);
  job.estimated_cycles = typical(shape[0]) * (2 * typical(shape[1]) + heap_cycles(count));
  return job;
}

TensorType Scatter::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 3);
  element_of(inputs[0]);
  check_same_dtype(inputs[0], inputs[2]);
  require(inputs[1].dtype == DType::Int32 && inputs[1].rank() == 1 &&
              inputs[2].shape == Shape{inputs[1].shape[0], inputs[0].shape[1]},
          "cannot scatter {} into {} at {}", to_string(inputs[2]), to_string(inputs[0]),
          to_string(inputs[1]));
  return inputs[0];
}

irregular::Job Scatter::job(TensorTypes inputs) const {
  irregular::Job job = job_on(irregular::Algorithm::Scatter, inputs[0], inputs[1].shape[0]);
  job.call.update = update;
  // All updates may go to one element, and in float32 its error would grow with their number.
  constexpr int64_t kMostPlainUpdates = 256;
  job.call.is_wide = inputs[0].dtype == DType::Float32 &&
                     (update == irregular::Update::Add || update == irregular::Update::Multiply) &&
                     inputs[1].shape[0].highest() > kMostPlainUpdates;
  if (job.call.is_wide) job.scratch_bytes = TensorType{DType::Float64, inputs[0].shape}.bytes();
  job.estimated_cycles = static_cast<double>(inputs[0].bytes() + inputs[2].bytes()) / 8;
  return job;
}

TensorType NonZero::infer(TensorTypes inputs) {
  check_operand_count(inputs, 1);
  require(inputs[0].dtype == DType::Bool && inputs[0].rank() == 1,
          "expected a vector of bools, and got {}", to_string(inputs[0]));
  return {DType::Int32, {inputs[0].shape[0] + 1}};
}

irregular::Job NonZero::job(TensorTypes inputs) {
  const Dim& length = inputs[0].shape[0];
  return {.call = {.algorithm = irregular::Algorithm::NonZero},
          .extents = {1, length},
          .estimated_cycles = 2 * typical(length)};
}

TensorType Sort::infer(TensorTypes inputs) {
  check_operand_count(inputs, 1);
  element_of(inputs[0]);
  return {DType::Int32, {inputs[0].shape[0]}};
}

irregular::Job Sort::job(TensorTypes inputs) {
  irregular::Job job = job_on(irregular::Algorithm::Sort, inputs[0], 0);
  job.estimated_cycles = heap_cycles(inputs[0].shape[0]);
  return job;
}

TensorType Suppress::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 3);
  for (const TensorType& input : inputs) check_same_dtype(input, {DType::Float32});
  const Shape& scores = inputs[0].shape;
  require(scores.size() == 3 && inputs[1].shape == Shape{scores[0], scores[2], 4} &&
              inputs[2].shape == Shape{2},
          "scores of shape {} do not fit boxes of shape {}", scores, inputs[1].shape);
  return {DType::Int32, {scores[0], scores[1], count}};
}

irregular::Job Suppress::job(TensorTypes inputs) const {
  const Shape& scores = inputs[0].shape;
  const Dim rows = scores[0] * scores[1];
  return {.call = {.algorithm = irregular::Algorithm::Suppress},
          .extents = {rows, scores[2], count, scores[1]},
          .tasks = rows,
          .scratch_bytes = scores[2].highest() * byte_size(DType::Int32) +
                           ceil_div(std::min(count.highest(), scores[2].highest()),
                                    irregular::KeptBoxes::kLanes) *
                               int64_t{sizeof(irregular::KeptBoxes)},
          .estimated_cycles = typical(rows) * (2 * typical(scores[2]) + heap_cycles(count))};
}

TensorType Fourier::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 2);
  check_same_dtype(inputs[0], inputs[1]);
  const auto& [dtype, shape] = inputs[0];
  require((dtype == DType::Float32 || dtype == DType::Float64) && shape.size() == 3 &&
              (shape[2] == 1 || shape[2] == 2) && inputs[1].shape == Shape{shape[1], 2} &&
              count >= 1 && count <= shape[1].value(),
          "cannot take {} frequencies of {} with the roots {}", count, to_string(inputs[0]),
          inputs[1].shape);
  return {dtype, {shape[0], count, 2}};
}

irregular::Job Fourier::job(TensorTypes inputs) const {
  const auto& [dtype, shape] = inputs[0];
  const int64_t length = shape[1].value();
  const bool is_wide = shape[0].highest() > 1;
  const int64_t bytes = is_wide ? irregular::kFourierVectorBytes : byte_size(dtype);
  const Dim tasks = ceil_div(shape[0], bytes / byte_size(dtype));
  int64_t factors = 0;
  for (int64_t rest = length, factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) factors += factor;
  }
  return {.call = {.algorithm = irregular::Algorithm::Fourier,
                   .element = element_of(inputs[1]),
                   .is_wide = is_wide},
          .extents = {shape[0], length, count, shape[2]},
          .tasks = tasks,
          .scratch_bytes = 4 * length * bytes,
          .estimated_cycles =
              typical(length) * (typical(tasks) * typical(factors) + 2 * typical(shape[0]))};
}

TensorType Random::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 2);
  require(inputs[0] == state_type() && inputs[1].dtype == DType::Int32 && inputs[1].rank() == 1,
          "expected the state {} and a vector of int32", to_string(state_type()));
  return {DType::Int32, {count}};
}

irregular::Job Random::job(TensorTypes inputs) const {
  constexpr double kCyclesOfADraw = 5;
  return {.call = {.algorithm = irregular::Algorithm::Random},
          .extents = {1, count, inputs[1].shape[0], 1},
          .tasks = ceil_div(count, irregular::kDrawsOfATask),
          .estimated_cycles = kCyclesOfADraw * typical(count)};
}

TensorType Forest::infer(TensorTypes inputs) const {
  using enum irregular::Update;
  check_operand_count(inputs, 4);
  const DType dtype = inputs[0].dtype;
  const auto is_table = [](const TensorType& type, DType of) {
    return type.dtype == of && type.rank() == 2 && type.shape[1] == 4;
  };
  require((dtype == DType::Float32 || dtype == DType::Float64) && inputs[0].rank() == 2 &&
              inputs[0].shape[1].is_constant() && is_table(inputs[1], DType::Int32) &&
              is_table(inputs[2], dtype == DType::Float32 ? DType::UInt32 : DType::UInt64) &&
              inputs[3].dtype == dtype && inputs[3].rank() == 1 && targets >= 1 &&
              (update == Add || update == Min || update == Max),
          "these tables of trees do not fit the features {}", to_string(inputs[0]));
  return {dtype, {inputs[0].shape[0], targets}};
}

irregular::Job Forest::job(TensorTypes inputs) const {
  const Shape& shape = inputs[0].shape;
  const double depth =
      std::log2(typical(inputs[2].shape[0]) / std::max(typical(inputs[1].shape[0]), 1.0) + 1);
  return {.call = {.algorithm = irregular::Algorithm::Forest,
                   .element = element_of(inputs[0]),
                   .update = update},
          .extents = {shape[0], shape[1], inputs[1].shape[0], targets},
          .tasks = ceil_div(shape[0], irregular::kForestRowsOfATask),
          .scratch_bytes = std::min<int64_t>(shape[0].highest(), irregular::kForestRowsOfATask) *
                           shape[1].value() * byte_size(inputs[0].dtype),
          .estimated_cycles = 3 * depth * typical(shape[0]) * typical(inputs[1].shape[0])};
}

void Forest::check_tables(int64_t features, const Tensor& trees, const Tensor& nodes,
                          int64_t values) const {
  const int64_t count = nodes.sizes()[0];
  const auto field = [&](int64_t node, int64_t index) -> uint64_t {
    return nodes.dtype() == DType::UInt32 ? nodes.elements<uint32_t>()[4 * node + index]
                                          : nodes.elements<uint64_t>()[4 * node + index];
  };
  const uint64_t all_keys = nodes.dtype() == DType::UInt32 ? UINT32_MAX : UINT64_MAX;
  const std::span<const int32_t> rows = trees.elements<int32_t>();
  int64_t widest = 1;
  for (size_t i = 0; i < rows.size(); i += 4) {
    require(rows[i] >= 0 && rows[i] < count && rows[i + 2] >= 0 && rows[i + 3] >= 0 &&
                int64_t{rows[i + 2]} + rows[i + 3] <= targets,
            "tree {} is damaged", i / 4);
    widest = std::max<int64_t>(widest, rows[i + 3]);
  }
  for (int64_t node = 0; node < count; ++node) {
    const uint64_t next = field(node, 3);
    const bool is_sound =
        std::cmp_equal(next, node)
            ? field(node, 1) == all_keys && std::cmp_less_equal(field(node, 0), values - widest)
            : std::cmp_greater(next, node) && std::cmp_less(next, count - 1);
    require(is_sound && std::cmp_less(field(node, 2), features), "node {} of the trees is damaged",
            node);
  }
}

}  // namespace nncc::op
