#include "compiler/ops/irregular.h"

#include <cmath>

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

}  // namespace nncc::op
