#include <algorithm>
#include <limits>

#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using compose::Update;

Values scatter(Node& node, Value data, Value points, Value updates, Update update) {
  Builder& builder = node.builder();
  const auto [flat, rows] = read_points(node, data, points);
  return {builder.reshape(compose::scatter_rows(builder, flat, rows, updates, update),
                          builder.shape(data))};
}

template <Update kUpdate>
Values scatter_into(Node& node) {
  return scatter(node, node.input(0), node.input(1), node.input(2), kUpdate);
}

Values scatter_into_zeros(Node& node) {
  Builder& builder = node.builder();
  const Value updates = node.input(1);
  const Value zeros = builder.broadcast(builder.scalar(updates, 0), to_shape(node.ints_input(2)));
  return scatter(node, zeros, node.input(0), updates, Update::Add);
}

Values sparse_to_dense(Node& node) {
  Builder& builder = node.builder();
  Value points = node.input(0);
  if (builder.rank(points) < 2) points = compose::reshape_inferring(builder, points, {-1, 1});
  const Value background = builder.broadcast(node.input(3), to_shape(node.ints_input(1)));
  const Value values = builder.broadcast(node.input(2), {builder.shape(points)[0]});
  return scatter(node, background, points, values, Update::Replace);
}

Values update_slice(Node& node) {
  return {compose::overwrite_block(node.builder(), node.input(0), node.input(1), node.input(2))};
}

/// What a segment with no members gets.
Tensor empty_segment(Update update, DType dtype) {
  if (update == Update::Add || update == Update::Multiply)
    return Tensor::scalar(dtype, update == Update::Add ? 0 : 1);
  if (!is_float(dtype)) {
    const int64_t bound = update == Update::Min ? highest_integer(dtype) : lowest_integer(dtype);
    return Tensor::of_integers(dtype, {}, {&bound, 1});
  }
  const double largest = dtype == DType::Float64 ? std::numeric_limits<double>::max()
                                                 : std::numeric_limits<float>::max();
  return Tensor::scalar(dtype, update == Update::Min ? largest : -largest);
}

/// A negative number is no segment.
Value reduce_segments(Node& node, int64_t count, Update update) {
  Builder& builder = node.builder();
  const Value data = node.input(0);
  const Value segments = node.input(1);
  Shape shape = builder.shape(data);
  require(builder.rank(segments) <= builder.rank(data),
          "its segments have more axes than its data");
  shape.erase(shape.begin(), shape.begin() + builder.rank(segments));
  shape.insert(shape.begin(), count);
  builder.check_indices(builder.apply(ScalarOp::Less, segments, static_cast<double>(count)), count);
  return compose::scatter_rows(
      builder,
      builder.broadcast(builder.constant(empty_segment(update, builder.dtype(data))), shape),
      builder.cast(builder.apply(ScalarOp::Max, segments, -1), DType::Int32), data, update);
}

template <Update kUpdate>
Values unsorted_segments(Node& node) {
  node.ignore("Tnumsegments");
  return {reduce_segments(node, node.int_input(2), kUpdate)};
}

Values segment_sum(Node& node) {
  const Ints segments = node.ints_input(1);
  require(std::ranges::is_sorted(segments) && (segments.empty() || segments[0] >= 0),
          "its segments are negative or out of order");
  const int64_t count = segments.empty() ? 0 : checked_add(std::ranges::max(segments), 1);
  return {reduce_segments(node, count, Update::Add)};
}

constexpr Operator kScatterOperators[] = {
    {"ScatterNd", "SCATTER_ND", scatter_into_zeros},
    {"SegmentSum", "SEGMENT_SUM", segment_sum},
    {"SparseToDense", "SPARSE_TO_DENSE", sparse_to_dense},
    {"TensorScatterAdd", "", scatter_into<Update::Add>},
    {"TensorScatterMax", "", scatter_into<Update::Max>},
    {"TensorScatterMin", "", scatter_into<Update::Min>},
    {"TensorScatterUpdate", "", scatter_into<Update::Replace>},
    {"UnsortedSegmentMax", "UNSORTED_SEGMENT_MAX", unsorted_segments<Update::Max>},
    {"UnsortedSegmentMin", "UNSORTED_SEGMENT_MIN", unsorted_segments<Update::Min>},
    {"UnsortedSegmentProd", "UNSORTED_SEGMENT_PROD", unsorted_segments<Update::Multiply>},
    {"UnsortedSegmentSum", "UNSORTED_SEGMENT_SUM", unsorted_segments<Update::Add>},
    {"XlaDynamicUpdateSlice", "DYNAMIC_UPDATE_SLICE", update_slice},
};

}  // namespace

std::span<const Operator> scatter_operators() { return kScatterOperators; }

}  // namespace nncc::tensorflow
