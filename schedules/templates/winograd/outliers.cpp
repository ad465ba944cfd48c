// Winograd's method mixes all the pixels of a tile, so the rounding error of the largest reaches
// every output, and so does a NaN. A tile is therefore rough if it is far larger than one of its
// windows, and is then convolved directly, with the original weights.

#include <limits>
#include <set>

#include "schedules/halide/emitter.h"
#include "schedules/halide/scalar.h"
#include "schedules/parts/tile_sum.h"
#include "schedules/templates/winograd/convolution.h"

namespace nncc {
namespace {

using Halide::RDom;
using Halide::Var;

/// Of root mean squares. An output's error is at most about this many times the usual one.
constexpr float kRoughRatio = 8;
/// Fewer would often all be small by chance.
constexpr int64_t kLeastProbeElements = 32;

/// On one axis, a few outputs in a row have some pixels in all their windows. Those are a probe,
/// and no window is smaller than its probe.
struct Probes {
  WinogradAxis axis;
  int64_t outputs = std::min(ceil_div(axis.kernel, axis.stride), axis.tiles.factor());

  int64_t count() const { return ceil_div(axis.tiles.factor(), outputs); }
  int64_t length() const { return axis.kernel - (outputs - 1) * axis.stride; }
  /// A window that has padding in its probe has the nearest pixel too.
  Expr pixel(const Expr& tile, const Expr& probe, const Expr& within) const {
    const Expr last_output = min((probe + 1) * number(outputs), number(axis.tiles.factor())) - 1;
    const Expr last = number(axis.input_size - 1);
    Expr own = axis.under(axis.position(tile, last_output), within);
    if (const Expr combs = number(axis.dilation); axis.dilation > 1)
      own = min(max(own, own % combs), last - (last - own) % combs);
    return clamp(own, 0, last);
  }
};

/// An axis of a padded copy, with the pixels of one stride taken as one. The kernel has those that
/// are wholly in a window, and the input those that are not wholly on the padding.
WinogradAxis in_strides(const WinogradAxis& axis) {
  const int64_t before = axis.pad_before / axis.stride;
  return {{1, axis.kernel / axis.stride, axis.outputs},
          ceil_div(axis.input_size + axis.pad_before, axis.stride) - before,
          before,
          axis.tiles};
}

/// Three points of an axis tell how large all are: the first and the last see every pixel between
/// them, and the second sees what is flat. Each comes with what the transform multiplies the mean
/// square of noise by.
std::map<int64_t, double> watched_points(const Winograd& winograd, const WinogradAxis& axis) {
  const Matrix transform = winograd.matrices_of(axis).input;
  std::map<int64_t, double> gains;
  for (const int64_t point : std::set<int64_t>{0, axis.points() > 1 ? 1 : 0, axis.points() - 1}) {
    for (const double coefficient : transform[point]) gains[point] += coefficient * coefficient;
  }
  return gains;
}

/// Mean squares of a pixel, in which each channel counts as much as its weights do.
class Watch {
 public:
  Watch(Nest& nest, const Winograd& winograd, Winograd::Position at)
      : nest_(nest), winograd_(winograd), at_(std::move(at)) {}

  /// Of the whole tile, by lane.
  Tile of_tile() const {
    const int64_t phases = winograd_.phases();
    const RDom r = make_loops({Range::upto(vectors_.tiles()), Range::upto(phases / joined_)});
    const auto rows = watched_points(winograd_, winograd_.y);
    const auto columns = watched_points(winograd_, winograd_.x);
    std::map<double, Expr> by_gain;
    for (const auto& [i, row_gain] : rows) {
      for (const auto& [j, column_gain] : columns) {
        const Expr value = nest_.load_as(
            Halide::Float(32), winograd_.input_region(), winograd_.transformed_type(),
            winograd_.input_vector(at_, row_, number(i * winograd_.x.points() + j),
                                   r[1] * number(joined_), tile_start(vectors_, r[0])) +
                lane_);
        Expr& squares = by_gain[row_gain * column_gain];
        squares = squares.defined() ? squares + value * value : value * value;
      }
    }
    const auto count = static_cast<double>(std::ssize(rows) * std::ssize(columns) * phases);
    Expr mean;
    for (const auto& [gain, squares] : by_gain) {
      const Expr share = squares * static_cast<float>(1 / (gain * count));
      mean = mean.defined() ? mean + share : share;
    }
    Tile whole("whole", {lanes()}, {row_});
    whole.define(0.0F);
    unroll_if_joined(whole.update(r, whole.own() + mean * importance(r[0])), r[0]);
    return whole;
  }

  /// The least of any probe.
  Tile of_smallest_probe() const {
    const Planes& planes = winograd_.planes;
    Probes y{winograd_.y};
    Probes x{winograd_.padded ? in_strides(winograd_.x) : winograd_.x};
    for (Probes* probes : {&x, &y}) {
      while (probes->outputs > 1 &&
             planes.kernel * y.length() * x.length() * winograd_.joined_channels() <
                 kLeastProbeElements)
        --probes->outputs;
    }
    const Var across("across"), down("down");
    const RDom r = make_loops({Range::upto(vectors_.tiles()), Range::upto(x.length()),
                               Range::upto(y.length()), Range::upto(planes.kernel)});
    const Exprs tile = winograd_.tile_coordinates(at_, row_);
    const Expr value = element(tile[0], r[3],
                               {y.pixel(tile[1], down, r[2]), x.pixel(tile[2], across, r[1]),
                                at_.group * number(winograd_.channels()) + channel(r[0])});
    Tile probe("probe", {lanes()}, {across, down, row_});
    probe.define(0.0F);
    unroll_if_joined(probe.update(r, probe.own() + value * value * importance(r[0])), r[0]);

    const RDom each = make_loops({Range::upto(x.count()), Range::upto(y.count())});
    const Expr mean = sum_of_lanes(probe, {each[0], each[1], row_}) *
                      (1 / static_cast<float>(planes.kernel * y.length() * x.length() * joined_));
    Tile smallest("smallest", {}, {row_});
    smallest.define(std::numeric_limits<float>::infinity());
    smallest.update(each, select(mean < smallest.own(), mean, smallest.own()));
    probe.compute_at(smallest, each[0]);
    return smallest;
  }

  Expr sum_of_lanes(const Tile& tile, const Tile::Position& position) const {
    Exprs parts;
    for (int lane = 0; lane < vectors_.factor(); ++lane) parts.push_back(tile.at({lane}, position));
    for (size_t next = 0; next + 1 < parts.size(); next += 2)
      parts.push_back(parts[next] + parts[next + 1]);
    return parts.back();
  }

 private:
  Tile::Axis lanes() const { return {lane_, vectors_.factor(), Tile::Loop::Vectorized}; }
  Expr channel(const Expr& vector) const { return tile_start(vectors_, vector) + lane_; }
  /// The importances of joined pixels have to be gathered, which is then done only once.
  void unroll_if_joined(Halide::Stage update, const Halide::RVar& vectors) const {
    if (joined_ > 1) update.unroll(vectors);
  }
  /// `within` has the row and the column of a probe, and the channel.
  Expr element(const Expr& picture, const Expr& plane_tap, Exprs within) const {
    if (winograd_.padded) {
      const WinogradAxis& x = winograd_.x;
      within[1] = within[1] * number(x.stride) - number(x.pad_before % x.stride);
      return winograd_.load_padded(nest_, picture, plane_tap, within, Halide::Float(32));
    }
    const Planes& planes = winograd_.planes;
    const Layout& input = winograd_.workload.operands[0].layout;
    const Expr plane = planes.under(picture, plane_tap);
    const Expr nearest = clamp(plane, 0, number(planes.input_size - 1));
    return select(
        plane == nearest,
        nest_.load_as(Halide::Float(32), Region::of_operand(0), input.dtype,
                      offset_of(planes.in_input(picture, nearest, within), input.strides)),
        0.0F);
  }
  Expr importance(const Expr& vector) const {
    const int64_t start = winograd_.weights == WinogradWeights::Stored
                              ? winograd_.transformed_packing().importances_start()
                              : winograd_.original_packing().importances_start();
    return nest_.load(
        Region::of_operand(1), DType::Float32,
        number(start / byte_size(DType::Float32)) + at_.group * number(winograd_.channels()) +
            (joined_ > 1 ? channel(vector) % number(winograd_.channels()) : channel(vector)));
  }

  Nest& nest_;
  const Winograd& winograd_;
  Winograd::Position at_;
  int64_t joined_ = winograd_.joined_phases();
  Split vectors_ =
      Split::of(winograd_.joined_channels(), nest_.cpu().lanes(DType::Float32), Tail::Overlap);
  Var lane_{"lane"}, row_{"row"};
};

}  // namespace

void mark_rough_winograd_tiles(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                               const Range& rows) {
  const Watch watch(nest, winograd, at);
  Tile whole = watch.of_tile();
  Tile smallest = watch.of_smallest_probe();
  const RDom r = make_loops({Range::upto(1), rows});
  const Expr size = watch.sum_of_lanes(whole, {r[1]});
  // Halide's <= holds for a NaN, and its < does not.
  const Expr is_smooth = size <= smallest.at({}, {r[1]}) * (kRoughRatio * kRoughRatio) &&
                         size < std::numeric_limits<float>::infinity();
  // A rough tile gets -1, since an estimate takes every integer in memory to be 1.
  nest.store(
      r, 0, winograd.input_region(), winograd.mark_of(at, r[1]),
      cast(Halide::Int(static_cast<int>(8 * winograd.word_bytes())), select(is_smooth, 0, -1)));
  nest.compute_in_registers(whole, r[1]);
  nest.compute_in_registers(smallest, r[1]);
}

void convolve_rough_winograd_tiles(Nest& nest, const Winograd& winograd) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const WinogradOutputs outputs(nest, winograd, /*are_rough=*/true);
  const Halide::Type type = arithmetic_type(winograd.tiling.shape.sum, nest.cpu());
  const Ints kernel = {winograd.planes.kernel, y.kernel, x.kernel};

  const Var lane("lane"), j("j"), i("i"), vector("vector"), row("row");
  const Exprs output = outputs.coordinates({lane, j, i, vector, row});
  TileSum sums(
      {{lane, winograd.tiling.vectors.factor(), Tile::Loop::Vectorized}, {j, x.tiles.factor()}},
      {i, vector, row}, Halide::Internal::make_zero(type), product(kernel) * winograd.channels(),
      kProductBlocking);
  sums.add({winograd.channels(), kernel[2], kernel[1], kernel[0]}, [&](Tile& tile,
                                                                       const Terms& terms) {
    const Exprs tap = terms.coordinates();
    const Expr at_y = y.under(output[1], tap[2]);
    const Expr at_x = x.under(output[2], tap[1]);
    const Expr& group = outputs.task.group;
    const Expr element = winograd.load_padded(
        nest, output[0], tap[3], {at_y, at_x, group * number(winograd.channels()) + tap[0]}, type);
    const Expr weight =
        winograd.original_weight(nest, type, group, flat_index({tap[3], tap[2], tap[1]}, kernel),
                                 tap[0], outputs.first_vector + vector, lane);
    tile.update(terms.loops, tile.own() + element * weight);
  });
  const RDom& r = outputs.loops;
  outputs.store(nest, sums.at({r[0], r[1]}, {r[2], r[3], r[4]}));
  nest.compute_in_registers(sums.totals(), r[2]);
}

}  // namespace nncc
