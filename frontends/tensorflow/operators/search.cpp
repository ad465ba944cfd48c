// Operators that pick elements by their values.
#include "frontends/compose/search.h"
#include <limits>
#include "frontends/compose/loop.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/compose/term.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using compose::Term;

constexpr double kNoScore = -std::numeric_limits<double>::infinity();

Value single(Builder& builder, double value) {
  return builder.constant(Tensor::scalar(DType::Float32, value));
}

/// Where `rows` is -1, the result is `absent`.
Value pick_or(Builder& builder, Value x, Value rows, double absent) {
  const Value picked = builder.add(op::Gather{0}, {x, rows});
  const Value is_absent = compose::insert_axes(builder, builder.apply(Less, rows, 0),
                                               iota(builder.rank(rows), builder.rank(picked)));
  return builder.apply(Select, {is_absent, builder.scalar(x, absent), picked});
}

/// Of a vector in which -1 follows the boxes.
Value count_boxes(Builder& builder, Value kept) {
  const Value is_box = builder.apply(Less, {builder.scalar(kept, -1), kept});
  return builder.reshape(builder.reduce(Add, builder.cast(is_box, DType::Int32), {0}), {});
}

Values where(Node& node) {
  return {node.builder().cast(compose::non_zero_coordinates(node.builder(), node.input(0)),
                              DType::Int64)};
}

Values unique(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const bool has_axis = node.optional_input(1) && !builder.type(node.input(1)).is_empty();
  const int64_t axis = has_axis ? node.axis_input(1, x) : normalize_axis(0, builder.rank(x));
  const compose::Distinct distinct =
      compose::distinct_rows(builder, compose::move_axis(builder, x, axis, 0), false);
  const DType dtype = node.result_type("out_idx", DType::Int32, 1);
  return {compose::move_axis(builder, distinct.values, 0, axis),
          builder.cast(distinct.inverse, dtype), builder.cast(distinct.counts, dtype)};
}

/// Of each of the `boxes` [count, 4] with one, whichever corners they start with.
Term overlaps(Builder& builder, Value boxes, Value one) {
  const auto corner = [&](Value x, ScalarOp which) {
    return Term{&builder, builder.apply(which, compose::split(builder, x, 1, {2, 2}))};
  };
  const auto area = [&](const Term& sides) {
    return Term{&builder, builder.reduce(Multiply, sides.apply(Max, sides.of(0)).value, {1})};
  };
  const auto own_area = [&](Value x) { return area(corner(x, Max) - corner(x, Min)); };
  const Term shared = area(corner(boxes, Max).apply(Min, corner(one, Max)) -
                           corner(boxes, Min).apply(Max, corner(one, Min)));
  const Term share =
      shared.of(0).below(shared).picks(shared / (own_area(boxes) + own_area(one) - shared), shared);
  return {&builder, compose::drop_axes(builder, share.value, {1})};
}

/// A box that is taken lowers the scores of those that it overlaps. Only TFLite still drops them at
/// its threshold.
Values suppress_softly(Node& node, const Dim& most, double sigma) {
  Builder& builder = node.builder();
  const auto term = [&](Value x) { return Term{&builder, x}; };
  const Value boxes = builder.expect(node.input(0), {builder.shape(node.input(1))[0], 4});
  const Term least = term(builder.reshape(node.input(4), {}));
  const Term threshold = term(builder.reshape(node.input(3), {}));
  const Term none = least.of(kNoScore);
  const auto best_of = [&](Value scores) {
    return term(builder.reshape(builder.reduce(Max, scores, {0}), {}));
  };
  const auto take_one = [&](const Formula&, const Values& carried) -> Values {
    const Value best = compose::position_of_extreme(builder, carried[0], Max, 0, false);
    const Term overlap = overlaps(builder, boxes, builder.add(op::Gather{0}, {boxes, best}));
    const Term lowered = term(carried[0]) * (overlap * overlap * (-0.5 / sigma)).apply(Exp);
    Term stays = least.below(lowered).apply(
        And, term(compose::positions(builder, builder.shape(boxes)[0], 0, 1))
                 .equals(term(best))
                 .apply(Not));
    if (node.is_lite()) stays = stays.apply(And, overlap.below(threshold));
    return {stays.picks(lowered, none).value, builder.reshape(best, {}), best_of(carried[0]).value};
  };
  const Values results = compose::loop(
      builder,
      {.count = most,
       .initial = {least.below(term(node.input(1))).picks(term(node.input(1)), none).value},
       .body = take_one,
       .continues = [&](const Formula&, const Values& carried) {
         return least.below(best_of(carried[0])).value;
       }});
  return {results[1], results[2],
          builder.integers(DType::Int32, {}, {builder.shape(results[1])[0]})};
}

/// The indices, their scores if `kHasScores`, and how many of them count.
template <bool kHasScores>
Values non_max_suppression(Node& node) {
  Builder& builder = node.builder();
  const Value scores = node.input(1);
  require(builder.rank(scores) == 1, "its scores are no vector");
  const bool pads = node.is_lite() || node.flag("pad_to_max_output_size");
  const Dim most = pads ? node.size_input(2)
                        : Dim(compose::clamped_integers(builder, builder.reshape(node.input(2), {}),
                                                        0, builder.shape(scores)[0].highest())[0]);
  if (const std::vector sigma = kHasScores ? node.constant_input(5).reals() : std::vector{0.0};
      sigma != std::vector{0.0}) {
    require(sigma.size() == 1 && sigma[0] > 0, "its sigma is {}", sigma);
    Values results = suppress_softly(node, most, sigma[0]);
    for (size_t i = 0; i < 2 && pads; ++i)
      results[i] = builder.pad_by(results[i], {0}, {most - builder.shape(results[i])[0]});
    return results;
  }
  Value overlap = node.optional_input(3).value_or(single(builder, node.real("iou_threshold", 0.5)));
  if (node.is_lite()) overlap = compose::just_below(builder, overlap);
  Value kept = builder.reshape(
      compose::suppress(builder,
                        {builder.raise_rank(scores, 3), builder.raise_rank(node.input(0), 3), most,
                         node.optional_input(4).value_or(single(builder, kNoScore)), overlap}),
      {most});
  const Value count = count_boxes(builder, kept);
  if (!pads)
    kept = builder.slice(kept, 0, 0, compose::measure_count(builder, count, most.highest()));
  Values results = {builder.apply(Max, kept, 0), count};
  if (kHasScores) results.insert(results.begin() + 1, pick_or(builder, scores, kept, 0));
  return results;
}

/// Each class is suppressed on its own, and the best of all are kept. Classes may have boxes of
/// their own.
Values suppress_classes(Node& node) {
  Builder& builder = node.builder();
  const auto term = [&](Value x) { return Term{&builder, x}; };
  const Shape sizes = builder.shape(node.input(1));
  require(sizes.size() == 3 && builder.rank(node.input(0)) == 4,
          "expected boxes of rank 4 and scores of rank 3");
  const auto& [images, count, classes] = std::tie(sizes[0], sizes[1], sizes[2]);
  const Dim sets = builder.shape(node.input(0))[2];
  require(sets == 1 || sets == classes, "it has {} boxes for {} classes", sets, classes);
  const int64_t given = node.int_input(2);
  int64_t total = node.int_input(3);
  require(given > 0 && total > 0, "it would keep no box");
  if (node.flag("pad_per_class")) total = std::min(total, checked_multiply(given, classes.value()));
  const int64_t each = std::min(given, count.highest());

  const Value boxes =
      builder.transpose(builder.expect(node.input(0), {images, count, sets, 4}), {0, 2, 1, 3});
  const Value scores = builder.transpose(node.input(1), {0, 2, 1});
  const Value found = compose::suppress(
      builder,
      {builder.reshape(scores, {images * sets, sets == 1 ? classes : 1, count}),
       builder.reshape(boxes, {images * sets, count, 4}), each, node.input(5), node.input(4)});
  // As rows of the scores of all images. There are places for at least as many as are wanted.
  const Term kept = term(builder.reshape(found, {images * classes, each}));
  const Term cells = kept.below(0).picks(
      kept, term(compose::positions(builder, images * classes, 0, 2)) * kept.of(count) + kept);
  const Value all =
      builder.pad_by(builder.reshape(cells.value, {images, classes * each}), {0, 0},
                     {0, max(total - classes * each, 0)}, op::PadMode::Constant, kept.of(-1).value);
  const Value flat = builder.reshape(scores, {images * classes * count});
  const Term best = term(compose::gather_batched(
      builder, all,
      compose::positions_of_largest(builder, pick_or(builder, flat, all, kNoScore), total, true), 1,
      1));
  const Term is_box = best.of(-1).below(best);
  const Term row = best / best.of(count);
  const Term box =
      sets == 1 ? row / best.of(classes) * best.of(count) + (best - row * best.of(count)) : best;
  Term corners = term(pick_or(builder, builder.reshape(boxes, {images * sets * count, 4}),
                              is_box.picks(box, best).value, 0));
  if (node.flag("clip_boxes", true))
    corners = corners.apply(Max, corners.of(0)).apply(Min, corners.of(1));
  return {
      corners.value, pick_or(builder, flat, best.value, 0),
      is_box.picks(row.apply(Remainder, best.of(classes)), best.of(0)).cast(DType::Float32).value,
      builder.reshape(builder.reduce(Add, is_box.cast(DType::Int32).value, {1}), {images})};
}

/// The end of an SSD. Its options are all reals.
class Detector {
 public:
  explicit Detector(Node& node)
      : node_(node), builder_(node.builder()), most_(count("max_detections", 0)) {
    const int64_t classes = count("num_classes", 0);
    const Ints sizes = builder_.sizes(node.input(1));
    require(sizes.size() == 3 && sizes[0] == 1 && sizes[2] >= classes && sizes[2] <= classes + 1,
            "its scores have the shape {}, for one image and {} classes", sizes, classes);
    // The first may be the background.
    scores_ = builder_.slice(compose::drop_axes(builder_, node.input(1), {0}), 1,
                             sizes[2] - classes, classes);
    boxes_ = decode_boxes();
  }

  Values run() {
    const int64_t per_box = count("max_classes_per_detection", 1);
    const int64_t per_class = count("detections_per_class", 100);
    const Detections found =
        node_.real("use_regular_nms", 0) != 0 ? by_class(per_class) : by_box(per_box);
    Values results = {pick_or(builder_, boxes_, found.boxes, 0),
                      builder_.cast(found.classes, DType::Float32), found.scores};
    for (Value& result : results) {
      Ints after(builder_.rank(result), 0);
      after[0] = most_ * per_box - builder_.sizes(result)[0];
      result =
          compose::insert_axes(builder_, builder_.pad(result, Ints(after.size(), 0), after), {0});
    }
    results.push_back(builder_.reshape(builder_.cast(found.count, DType::Float32), {1}));
    return results;
  }

 private:
  /// Three vectors, with -1, 0 and 0 after the last.
  struct Detections {
    Value boxes;
    Value classes;
    Value scores;
    Value count;
  };

  int64_t count(std::string_view name, double absent) const {
    const double value = node_.real(name, absent);
    require(value >= 1 && value <= 1 << 20, "{} is {}", name, value);
    return static_cast<int64_t>(value);
  }

  Value flat(Value x) const { return compose::reshape_inferring(builder_, x, {-1}); }

  /// They are given as the shift of an anchor's centre, and the logarithm of its growth.
  Value decode_boxes() const {
    const auto pair = [&](size_t input, int64_t start) {
      const Value matrix = compose::reshape_inferring(builder_, node_.input(input),
                                                      {builder_.shape(scores_)[0], -1});
      return Term{&builder_, builder_.slice(matrix, 1, start, 2)};
    };
    const auto scales = [&](std::string_view down, std::string_view across) {
      const std::vector values = {node_.required<double>(down), node_.required<double>(across)};
      return Term{&builder_, builder_.constant(Tensor::of_reals(DType::Float32, {2}, values))};
    };
    const Term centre = pair(0, 0) / scales("y_scale", "x_scale") * pair(2, 2) + pair(2, 0);
    const Term half = (pair(0, 2) / scales("h_scale", "w_scale")).apply(Exp) * 0.5 * pair(2, 2);
    return builder_.concat({(centre - half).value, (centre + half).value}, 1);
  }

  /// `scores` is [classes, boxes].
  Value suppress(Value scores, int64_t most) const {
    const Value least = single(builder_, node_.required<double>("nms_score_threshold"));
    return flat(compose::suppress(
        builder_, {builder_.raise_rank(scores, 3), builder_.raise_rank(boxes_, 3), most,
                   compose::just_below(builder_, least),
                   single(builder_, node_.required<double>("nms_iou_threshold"))}));
  }

  /// Boxes compete by their best scores.
  Detections by_box(int64_t per_box) const {
    const int64_t classes = builder_.sizes(scores_)[1];
    require(per_box <= classes, "it has fewer classes than max_classes_per_detection");
    const Value kept = suppress(flat(builder_.reduce(Max, scores_, {1})), most_);
    const Value rows = pick_or(builder_, scores_, kept, 0);
    const Value best = compose::positions_of_largest(builder_, rows, per_box, true);
    const Value boxes =
        builder_.broadcast(compose::insert_axes(builder_, kept, {1}), {most_, per_box});
    return {flat(boxes),
            flat(builder_.apply(Select,
                                {builder_.apply(Less, boxes, 0), builder_.scalar(best, 0), best})),
            flat(compose::gather_batched(builder_, rows, best, 1, 1)), count_boxes(builder_, kept)};
  }

  Detections by_class(int64_t per_class) const {
    const Ints sizes = builder_.sizes(scores_);
    const Value across = builder_.transpose(scores_, {1, 0});
    const Term kept{&builder_, suppress(across, per_class)};
    const Term classes = Term{&builder_, compose::positions(builder_, sizes[1] * per_class, 0, 1)} /
                         kept.of(Formula(per_class));
    const Term cells = kept.below(0).picks(kept, classes * kept.of(Formula(sizes[0])) + kept);
    const Value best = compose::positions_of_largest(
        builder_, pick_or(builder_, flat(across), cells.value, kNoScore),
        std::min(most_, sizes[1] * per_class), true);
    const auto of_best = [&](const Term& x) {
      return builder_.add(op::Gather{0}, {x.value, best});
    };
    return {of_best(kept), of_best(kept.below(0).picks(kept.of(0), classes)),
            pick_or(builder_, flat(across), of_best(cells), 0),
            count_boxes(builder_, of_best(kept))};
  }

  Node& node_;
  Builder& builder_;
  int64_t most_;
  /// [boxes, classes] and [boxes, 4].
  Value scores_;
  Value boxes_;
};

Values detect(Node& node) { return Detector(node).run(); }

constexpr Operator kSearchOperators[] = {
    {"CombinedNonMaxSuppression", "", suppress_classes},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4",
     "NON_MAX_SUPPRESSION_V4", non_max_suppression<false>},
    {"NonMaxSuppressionV5", "NON_MAX_SUPPRESSION_V5", non_max_suppression<true>},
    {"", "TFLite_Detection_PostProcess", detect},
    {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "UNIQUE", unique},
    {"Where", "WHERE", where},
};

}  // namespace

std::span<const Operator> search_operators() { return kSearchOperators; }

}  // namespace nncc::tensorflow
