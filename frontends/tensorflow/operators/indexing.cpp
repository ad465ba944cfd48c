#include <algorithm>
#include <bit>

#include "frontends/compose/attention.h"
#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/tensorflow/operators.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// Where a slice starts or ends, or how long it is. All beyond the largest size mean the same.
Formulas places_input(Node& node, size_t index) {
  const Ints sizes = highest_sizes(node.builder().shape(node.input(0)));
  const int64_t reach = sizes.empty() ? 0 : std::ranges::max(sizes) + 1;
  return compose::clamped_integers(node.builder(), node.input(index), -reach, reach);
}

Values slice(Node& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  const Shape starts = compose::checked_sizes(builder, places_input(node, 1));
  Formulas lengths = places_input(node, 2);
  require(starts.size() == sizes.size() && lengths.size() == sizes.size(),
          "begin {} and size {} do not fit the shape {}", starts, lengths, sizes);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const Formula length =
        select(equal(lengths[axis], -1), sizes[axis] - starts[axis], lengths[axis]);
    const Dim size = compose::checked_sizes(builder, {length})[0];
    builder.check(less(size, sizes[axis] + 1),
                  "a slice is longer than its axis" + builder.in_source());
    x = builder.slice(x, axis, starts[axis], min(size, sizes[axis].highest()));
  }
  return {x};
}

Values strided_slice(Node& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  const Formulas begins = places_input(node, 1);
  Formulas ends = places_input(node, 2);
  const Ints steps = node.ints_input(3);
  const size_t count = begins.size();
  require(ends.size() == count && steps.size() == count && count < 64,
          "begin, end and strides differ in length");
  if (node.flag("offset")) std::ranges::transform(begins, ends, ends.begin(), std::plus());
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(node.integer(name, 0)) & ((uint64_t{1} << count) - 1);
  };
  const uint64_t open_begins = mask("begin_mask");
  const uint64_t open_ends = mask("end_mask");
  const uint64_t ellipses = mask("ellipsis_mask");
  const uint64_t new_axes = mask("new_axis_mask") & ~ellipses;
  const uint64_t single_indices = mask("shrink_axis_mask");
  const int64_t skipped =
      std::ssize(sizes) - static_cast<int64_t>(count) + std::popcount(ellipses | new_axes);
  require(std::popcount(ellipses) <= 1 && skipped >= 0, "it has too many indices for shape {}",
          sizes);

  Shape result;
  int64_t axis = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto is_in = [&](uint64_t bits) { return (bits >> i) % 2 == 1; };
    if (is_in(ellipses)) {
      result.insert(result.end(), sizes.begin() + axis, sizes.begin() + axis + skipped);
      axis += skipped;
    } else if (is_in(new_axes)) {
      result.emplace_back(1);
    } else if (is_in(single_indices)) {
      // TFLite heeds the mask here, and TensorFlow does not.
      const Formula index = node.is_lite() && is_in(open_begins) ? 0 : begins[i];
      x = builder.slice(x, axis, index + less(index, 0) * sizes[axis], 1);
      ++axis;
    } else {
      x = compose::slice_between(
          builder, x, axis, is_in(open_begins) ? std::nullopt : std::optional(begins[i]),
          is_in(open_ends) ? std::nullopt : std::optional(ends[i]), steps[i]);
      result.push_back(builder.shape(x)[axis++]);
    }
  }
  result.insert(result.end(), sizes.begin() + axis, sizes.end());
  return {builder.reshape(x, result)};
}

Values gather(Node& node) {
  Builder& builder = node.builder();
  const Value data = node.input(0);
  int64_t batch_axes = node.integer("batch_dims", 0);
  if (batch_axes < 0) batch_axes += builder.rank(node.input(1));
  const int64_t axis =
      normalize_axis(node.optional_input(2) ? node.int_input(2) : node.integer("axis", batch_axes),
                     builder.rank(data));
  return {compose::gather_batched(builder, data, node.indices_input(1, builder.shape(data)[axis]),
                                  axis, batch_axes)};
}

Values look_up(Node& node) {
  const Value table = node.input(1);
  const Dim rows = node.builder().shape(table)[normalize_axis(0, node.builder().rank(table))];
  return {node.builder().gather(table, node.indices_input(0, rows), 0)};
}

Values gather_points(Node& node) {
  Builder& builder = node.builder();
  const auto [data, rows] = read_points(node, node.input(0), node.input(1));
  const Value picked = builder.add(op::Gather{0}, {data, rows});
  if (node.attribute<std::string>("bad_indices_policy") != "IGNORE") return {picked};
  const Value is_outside = compose::insert_axes(builder, builder.apply(Less, rows, 0),
                                                iota(builder.rank(rows), builder.rank(picked)));
  return {builder.apply(Select, {is_outside, builder.scalar(data, 0), picked})};
}

Values one_hot(Node& node) {
  Builder& builder = node.builder();
  const int64_t rank = builder.rank(node.input(0)) + 1;
  const int64_t axis = normalize_axis(node.integer("axis", -1), rank);
  const Value indices =
      builder.cast(compose::insert_axes(builder, node.input(0), {axis}), DType::Int64);
  const Value all = compose::positions(builder, node.size_input(1), axis, rank, DType::Int64);
  return {builder.apply(Select,
                        {builder.apply(Equal, {indices, all}), builder.reshape(node.input(2), {}),
                         builder.reshape(node.input(3), {})})};
}

Values invert_permutation(Node& node) {
  Builder& builder = node.builder();
  const Value order = node.input(0);
  require(builder.rank(order) == 1, "expected a vector, and got rank {}", builder.rank(order));
  const Value places =
      compose::positions(builder, builder.shape(order)[0], 0, 1, builder.dtype(order));
  const Value unset = builder.broadcast(builder.scalar(order, -1), builder.shape(order));
  const Value inverse = compose::scatter_points(
      builder, unset, compose::insert_axes(builder, order, {1}), places, compose::Update::Replace);
  const Value is_taken = builder.apply(Less, {unset, builder.apply(Min, {inverse, order})});
  builder.check(builder.reshape(builder.reduce(Min, is_taken, {0}), {}),
                fmt::format("the input of {} is no permutation", in_quotes(node.name())));
  return {inverse};
}

/// `x` with its `leading` sizes as one axis.
Value as_rows(Builder& builder, Value x, const Ints& leading) {
  const Ints sizes = builder.sizes(x);
  require(
      sizes.size() >= leading.size() && std::equal(leading.begin(), leading.end(), sizes.begin()),
      "data of shape {} does not start with the shape of its indices, {}", sizes, leading);
  return compose::merge_leading_axes(builder, x, std::ssize(leading));
}

Value pick_rows(Builder& builder, Value rows, const Ints& wanted) {
  return builder.gather(rows, builder.constant(Tensor::list(wanted)), 0);
}

Values partition(Node& node) {
  const Tensor groups = node.constant_input(1);
  const Value rows = as_rows(node.builder(), node.input(0), groups.sizes());
  const auto count = node.required<int64_t>("num_partitions");
  require(count >= 1 && count <= 65536, "cannot make {} partitions", count);
  std::vector<Ints> members(count);
  int64_t row = 0;
  for (const int64_t group : groups.integers()) {
    require(group >= 0 && group < count, "there is no partition {}", group);
    members[group].push_back(row++);
  }
  Values parts;
  for (const Ints& wanted : members) parts.push_back(pick_rows(node.builder(), rows, wanted));
  return parts;
}

Values stitch(Node& node) {
  Builder& builder = node.builder();
  const size_t count = node.all_inputs().size() / 2;
  Values parts;
  // The last row for a place wins.
  std::map<int64_t, int64_t> sources;
  int64_t row = 0;
  for (size_t i = 0; i < count; ++i) {
    const Tensor places = node.constant_input(i);
    parts.push_back(as_rows(builder, node.input(count + i), places.sizes()));
    for (const int64_t place : places.integers()) sources[place] = row++;
  }
  Ints wanted;
  for (const auto& [place, source] : sources) {
    require(place == std::ssize(wanted), "its indices leave row {} without a value", wanted.size());
    wanted.push_back(source);
  }
  return {pick_rows(builder, builder.concat(parts, 0), wanted)};
}

/// Zeroes all of each matrix but `below` diagonals under the main one and `above` over it.
Value keep_band(Builder& builder, Value x, int64_t below, int64_t above) {
  const Shape sizes = builder.shape(x);
  require(sizes.size() >= 2, "expected matrices, and got shape {}", sizes);
  const Value offset = compose::key_distances(builder, sizes.end()[-2], sizes.back());
  const auto within = [&](Value distance, int64_t bound) {
    return builder.apply(
        LessEqual, distance,
        static_cast<double>(bound < 0 ? kMaxElements : std::min(bound, kMaxElements)));
  };
  const Value is_kept =
      builder.apply(And, {within(offset, above), within(builder.apply(Negate, {offset}), below)});
  return builder.apply(Select, {is_kept, x, builder.scalar(x, 0)});
}

Values band_part(Node& node) {
  return {keep_band(node.builder(), node.input(0), node.int_input(1), node.int_input(2))};
}

Value diagonal_matrices(Builder& builder, Value x) {
  Shape shape = builder.shape(x);
  require(!shape.empty(), "expected a vector, and got a scalar");
  shape.push_back(shape.back());
  return keep_band(builder, builder.broadcast(compose::insert_axes(builder, x, {-1}), shape), 0, 0);
}

Values matrix_diagonal(Node& node) { return {diagonal_matrices(node.builder(), node.input(0))}; }

Values set_diagonal(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  require(sizes.size() >= 2, "expected matrices, and got shape {}", sizes);
  node.ignore("align");
  require(!node.optional_input(2) || std::ranges::all_of(node.ints_input(2), std::logical_not()),
          "only the main diagonal is supported");
  const Value everywhere = builder.constant(Tensor::scalar(DType::Bool, 1));
  const Value is_diagonal =
      keep_band(builder, builder.broadcast(everywhere, {sizes.end()[-2], sizes.back()}), 0, 0);
  // Each row gets one of the values, as far as they last.
  Formulas after(builder.rank(node.input(1)));
  require(!after.empty(), "its diagonal is a scalar");
  after.back() = sizes.end()[-2] - builder.shape(node.input(1)).back();
  builder.check(equal(builder.shape(node.input(1)).back(), min(sizes.end()[-2], sizes.back())),
                "a diagonal does not fit its matrix" + builder.in_source());
  const Value values = compose::insert_axes(
      builder, builder.pad_by(node.input(1), Formulas(after.size()), after), {-1});
  return {builder.apply(Select, {is_diagonal, values, x})};
}

Values reverse_sequences(Node& node) {
  const int64_t rank = node.builder().rank(node.input(0));
  return {compose::reverse_sequences(node.builder(), node.input(0), node.input(1),
                                     normalize_axis(node.integer("batch_dim", 0), rank),
                                     normalize_axis(node.required<int64_t>("seq_dim"), rank))};
}

Values bucketize(Node& node) {
  Builder& builder = node.builder();
  const auto bounds =
      node.attribute<std::vector<double>>("boundaries").value_or(std::vector<double>());
  const DType dtype =
      builder.dtype(node.input(0)) == DType::Float64 ? DType::Float64 : DType::Float32;
  const Value x = compose::insert_axes(builder, builder.cast(node.input(0), dtype), {-1});
  const Value is_below = builder.apply(
      Less, {x, builder.constant(Tensor::of_reals(dtype, {std::ssize(bounds)}, bounds))});
  const Value passed = builder.cast(builder.apply(Not, {is_below}), DType::Int32);
  return {builder.reshape(builder.reduce(Add, passed, {builder.rank(x) - 1}),
                          builder.shape(node.input(0)))};
}

Values diagonal(Node& node) {
  Builder& builder = node.builder();
  const Shape half = builder.shape(node.input(0));
  Shape shape = half;
  shape.insert(shape.end(), half.begin(), half.end());
  const Value flat = builder.reshape(node.input(0), {element_count(half)});
  return {builder.reshape(diagonal_matrices(builder, flat), shape)};
}

Values diagonal_part(Node& node) {
  Builder& builder = node.builder();
  const Shape sizes = builder.shape(node.input(0));
  const Shape half(sizes.begin(), sizes.begin() + std::ssize(sizes) / 2);
  Shape both = half;
  both.insert(both.end(), half.begin(), half.end());
  require(
      std::ranges::equal(both, sizes, [](const Dim& a, const Dim& b) { return may_equal(a, b); }),
      "the two halves of shape {} differ", sizes);
  const Dim count = element_count(half);
  const Value flat = builder.reshape(builder.expect(node.input(0), both), {count * count});
  const Value places = builder.apply(Multiply, compose::positions(builder, count, 0, 1), count + 1);
  return {builder.reshape(builder.add(op::Gather{0}, {flat, places}), half)};
}

constexpr Operator kIndexingOperators[] = {
    {"Bucketize", "BUCKETIZE", bucketize},
    {"Diag", "", diagonal},
    {"DiagPart", "", diagonal_part},
    {"DynamicPartition", "", partition},
    {"DynamicStitch ParallelDynamicStitch", "", stitch},
    {"", "EMBEDDING_LOOKUP", look_up},
    {"Gather GatherV2 ResourceGather", "GATHER", gather},
    {"GatherNd ResourceGatherNd", "GATHER_ND", gather_points},
    {"InvertPermutation", "", invert_permutation},
    {"MatrixBandPart", "", band_part},
    {"MatrixDiag", "MATRIX_DIAG", matrix_diagonal},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "MATRIX_SET_DIAG", set_diagonal},
    {"OneHot", "ONE_HOT", one_hot},
    {"ReverseSequence", "REVERSE_SEQUENCE", reverse_sequences},
    {"Slice", "SLICE", slice},
    {"StridedSlice", "STRIDED_SLICE", strided_slice},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace nncc::tensorflow
