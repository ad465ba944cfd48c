// A frame that is decoded, turned or resized. A task makes one row of the result in two steps. It
// decodes the two lines of the frame that the row lies between, and blends them into scratch in 16
// bits. Then it resamples that line. Turning only changes the addresses of a line's pixels.

#include "schedules/halide/nest.h"
#include "schedules/parts/costs.h"
#include "schedules/parts/row_stride.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

using FrameAxis = runtime::AxisPlacement<Formula>;

/// The frame's pixels for each of the result's, if that is a whole number. Otherwise 0.
int64_t whole_ratio(const FrameAxis& axis) {
  const std::optional<Formula> ratio = divide_exactly(axis.frame_size, axis.model_size);
  return ratio && ratio->is_constant() ? ratio->value() : 0;
}

Expr unit_of(const FrameAxis& axis) { return divisor(axis.model_size * 2); }

/// Where the centre of the result's pixel lies among those that the frame gives, in `unit_of`.
Expr centre_of(const FrameAxis& axis, const Expr& pixel) {
  return clamp((pixel * 2 + 1) * number(axis.frame_size) - number(axis.model_size), 0,
               number(axis.frame_size - 1) * unit_of(axis));
}

/// The first of the pixels that the frame gives, counted in its own direction.
Formula first_given(const FrameAxis& axis) {
  return max(
      axis.is_reversed ? axis.frame_extent - axis.frame_start - axis.frame_size : axis.frame_start,
      0);
}

/// From a pixel of the turned frame to one in the frame's direction, both counted among those
/// given.
Expr unturned(const FrameAxis& axis, const Expr& pixel) {
  return axis.is_reversed ? number(axis.frame_size - 1) - pixel : pixel;
}

Expr times_factor(const Expr& value, const Expr& factor) {
  return Halide::rounding_mul_shift_right(value, factor, op::FromPixels::kFactorBits);
}

Expr short_constant(int64_t value) { return Halide::Internal::make_const(Halide::Int(16), value); }

class FrameRows {
 public:
  explicit FrameRows(const Workload& workload)
      : conversion_(workload.pixels.value()),
        layout_(conversion_.layout()),
        operands_(workload.operands),
        result_(workload.result.sizes),
        placement_(conversion_.placement(operands_[0].layout.sizes, result_)) {}

  Dim rows() const { return result_[0] * result_[1]; }
  Dim row_elements() const { return result_[2] * result_[3]; }
  int64_t scratch_bytes() const { return line_start(colours()) * byte_size(DType::Int16); }

  void blend_lines(Nest& nest) const {
    const FrameAxis& x = placement_.x;
    const Formula end = first_given(x) + x.frame_size;
    const Dim whole = max(end / group() - first_group(), 0);
    if (whole != 0) {
      const Split vectors = Split::of(whole, nest.cpu().lanes(DType::Int16), Tail::Overlap);
      for (const Piece& piece : vectors.pieces()) {
        const Halide::RDom r = make_loops({Range::upto(piece.size()),
                                           Range::upto(group()),
                                           Range::upto(colours()),
                                           Range::of_piece(piece),
                                           {0, select(is_inside(nest), 1, 0)}});
        store_blend(nest, r, tile_start(vectors, piece, r[3]) + r[0], r[1], r[2]);
      }
    }
    if (end % group() == 0) return;
    // The last pixel has no partner.
    const Halide::RDom r =
        make_loops({Range::upto(1),
                    Range::upto(1),
                    Range::upto(colours()),
                    {0, select(is_inside(nest), clamp(number(end % group()), 0, 1), 0)}});
    store_blend(nest, r, number(whole) + r[0], r[1], r[2]);
  }

  void resample(Nest& nest) const {
    const FrameAxis& x = placement_.x;
    const Formula end = x.model_start + x.model_size;
    const auto bar = [&](const Expr&, int64_t) {
      return Expr(static_cast<float>(conversion_.framing.fill << op::FromPixels::kColourBits));
    };
    const FrameAxis& y = placement_.y;
    if (y.model_size != result_[1]) store_pixels(nest, 0, result_[2], !is_inside(nest), bar);
    store_pixels(nest, 0, x.model_start, is_inside(nest), bar);
    store_pixels(nest, x.model_start, x.model_size, is_inside(nest),
                 [&](const Expr& pixel, int64_t colour) { return resampled(nest, pixel, colour); });
    store_pixels(nest, end, result_[2] - end, is_inside(nest), bar);
  }

  /// Rough rates: a vector of one colour takes a few operations, and a gathered lane takes a cycle.
  double cycles(const CpuModel& cpu) const {
    const auto& [x, y, is_transposed] = placement_;
    const auto shorts = static_cast<double>(cpu.lanes(DType::Int16));
    const double decoding = (is_transposed ? 0.6 : 3 / shorts) * (blends() ? 2 : 1);
    const double resampling = whole_ratio(x) > 0 ? 4 / shorts : 1.5;
    const double row = decoding * typical(x.frame_size) + resampling * typical(x.model_size);
    return typical(result_[0] * y.model_size * colours()) * row;
  }

 private:
  int64_t colours() const { return std::ssize(layout_.components); }
  /// Pixels that share their chroma are decoded together.
  int64_t group() const { return layout_.is_yuv() ? 2 : 1; }
  Formula first_group() const { return first_given(placement_.x) / group(); }
  int64_t line_length() const {
    return round_up(placement_.x.frame_size.highest() + 2, kCacheLine);
  }
  /// A line of one pixel has a neighbour on either side, which gets no weight.
  int64_t line_start(int64_t colour) const { return kCacheLine + colour * line_length(); }
  /// At an odd ratio, each row of the result lies on one line.
  bool blends() const { return whole_ratio(placement_.y) % 2 == 0; }

  Expr row(const Nest& nest) const {
    return nest.task() % divisor(result_[1]) - number(placement_.y.model_start);
  }
  Expr is_inside(const Nest& nest) const {
    return row(nest) >= 0 && row(nest) < number(placement_.y.model_size);
  }

  /// Of pixel number `member` of a group along `line`.
  Expr load_sample(Nest& nest, int64_t index, const Expr& line, const Expr& number_of_group,
                   const Expr& member) const {
    const op::Component& component = layout_.components[index];
    const int64_t plane_pixels = layout_.planes[component.plane].pixels;
    const Shape& sizes = operands_[component.plane].layout.sizes;
    const auto along = [&](int64_t pixels) {
      return pixels == group() ? number_of_group : number_of_group * number(group()) + member;
    };
    const Expr y = placement_.is_transposed ? along(plane_pixels) : line / number(plane_pixels);
    const Expr x =
        placement_.is_transposed ? line / number(component.pixels) : along(component.pixels);
    const Region padding = Region::of_operand(std::ssize(layout_.planes) + component.plane);
    const Expr row_bytes = load_row_stride(nest, padding, sizes);
    const Expr frame = clamp(nest.task() / divisor(result_[1]), 0, number(sizes[0] - 1));
    return nest.load(Region::of_operand(component.plane), DType::UInt8,
                     (frame * number(sizes[1]) + y) * row_bytes +
                         x * number(sizes[3] * component.columns) + number(component.first_byte));
  }

  Expr decode(const Exprs& samples, int64_t colour) const {
    const auto widened = [](const Expr& byte, int64_t zero, int bits) {
      return (Halide::cast<int16_t>(byte) - short_constant(zero)) * short_constant(1 << bits);
    };
    if (!layout_.is_yuv()) return widened(samples[colour], 0, op::FromPixels::kColourBits);
    constexpr int kBits = op::FromPixels::kSampleBits;
    const std::array<int16_t, 3> gains = conversion_.fixed_gains_of(colour);
    Expr chroma = short_constant(0);
    for (const int64_t i : {1, 2}) {
      if (gains[i] != 0)
        chroma += times_factor(widened(samples[i], op::YuvMatrix::kNeutral, kBits), Expr(gains[i]));
    }
    const int64_t black = op::YuvMatrix::of(conversion_.coding).black;
    const Expr luma = max(widened(samples[0], black, kBits), short_constant(0));
    return clamp(times_factor(luma, Expr(gains[0])) + chroma, short_constant(0),
                 short_constant(255 << op::FromPixels::kColourBits));
  }

  void store_blend(Nest& nest, const Halide::RDom& r, const Expr& group_in_line, const Expr& member,
                   const Expr& colour) const {
    const FrameAxis& y = placement_.y;
    const Expr centre = centre_of(y, clamp(row(nest), 0, number(y.model_size - 1)));
    std::vector<Exprs> lines;
    for (int tap = 0; tap < (blends() ? 2 : 1); ++tap) {
      const Expr given = clamp(centre / unit_of(y) + tap, 0, number(y.frame_size - 1));
      const Expr line = number(first_given(y)) + unturned(y, given);
      lines.emplace_back();
      for (int64_t i = 0; i < colours(); ++i) {
        lines.back().push_back(
            load_sample(nest, i, line, number(first_group()) + group_in_line, member));
      }
    }
    const Expr weight = Halide::cast<int16_t>(centre % unit_of(y) *
                                              (1 << op::FromPixels::kFactorBits) / unit_of(y));
    Expr value;
    for (int64_t each = 0; each < colours(); ++each) {
      Expr blend = decode(lines[0], each);
      if (blends()) blend += times_factor(decode(lines[1], each) - blend, weight);
      value = value.defined() ? select(colour == number(each), blend, value) : blend;
    }
    nest.store(r, 2, Region::scratch(line_start(0) * byte_size(DType::Int16)),
               colour * number(line_length()) + group_in_line * number(group()) + member, value);
  }

  /// In the fixed point of the line.
  Expr resampled(Nest& nest, const Expr& pixel, int64_t colour) const {
    const FrameAxis& x = placement_.x;
    // The neighbour has an address of its own, so that all gathers share one vector of indices.
    const auto at = [&](const Expr& given, int64_t neighbour) {
      const int64_t start = line_start(colour) + (x.is_reversed ? -neighbour : neighbour);
      const Expr skipped = clamp(number(first_given(x) % group()), 0, 1);
      return Halide::cast<int32_t>(nest.load(Region::scratch(start * byte_size(DType::Int16)),
                                             DType::Int16, skipped + unturned(x, given)));
    };
    if (const int64_t ratio = whole_ratio(x)) {
      const Expr left = pixel * number(ratio) + number((ratio - 1) / 2);
      return ratio % 2 == 1 ? Halide::cast<float>(at(left, 0))
                            : Halide::cast<float>(at(left, 0) + at(left + 1, 0)) * 0.5F;
    }
    // Vectors have no integer division. If this quotient is one off, the distance makes up for it.
    const Expr centre = centre_of(x, pixel);
    const Expr per_unit = 1.0F / Halide::cast<float>(unit_of(x));
    const Expr last = number(max(x.frame_size - 2, 0));
    const Expr left = clamp(Halide::cast<int32_t>(Halide::cast<float>(centre) * per_unit), 0, last);
    const Expr distance = Halide::cast<float>(centre - left * unit_of(x)) * per_unit;
    return Halide::cast<float>(at(left, 0)) +
           Halide::cast<float>(at(left, 1) - at(left, 0)) * distance;
  }

  void store_pixels(Nest& nest, const Formula& first, const Formula& count, const Expr& condition,
                    const std::function<Expr(const Expr&, int64_t)>& colour_at) const {
    if (count.highest() <= 0) return;
    const int64_t channels = result_[3].value();
    const Split vectors = Split::of(max(count, 0), nest.cpu().lanes(DType::Float32), Tail::Overlap);
    for (const Piece& piece : vectors.pieces()) {
      const Halide::RDom r = make_loops({Range::upto(piece.size()),
                                         Range::upto(channels),
                                         Range::of_piece(piece),
                                         {0, select(condition, 1, 0)}});
      const Expr pixel = tile_start(vectors, piece, r[2]) + r[0];
      Expr value;
      for (int64_t channel = 0; channel < channels; ++channel) {
        const op::FromPixels::Mix mix = conversion_.mix_of(channel);
        Expr sum = static_cast<float>(mix.offset);
        for (const auto& [colour, weight] : mix.weights)
          sum += colour_at(pixel, colour) *
                 static_cast<float>(weight / (1 << op::FromPixels::kColourBits));
        value = value.defined() ? select(r[1] == number(channel), sum, value) : sum;
      }
      nest.store(
          r, 1, Region::result(),
          nest.task() * number(row_elements()) + (number(first) + pixel) * number(channels) + r[1],
          value);
    }
  }

  op::FromPixels conversion_;
  op::PixelLayout layout_;
  std::vector<Operand> operands_;
  Shape result_;
  runtime::Placement<Formula> placement_;
};

}  // namespace

bool frames_applies(const Workload& workload, const CpuModel&) {
  return workload.kind == Workload::Kind::Pixels && !workload.pixels.value().is_direct();
}

Plan plan_frames(const Workload& workload, const CpuModel& cpu, Chooser&) {
  const FrameRows frame(workload);
  const Dim rows = frame.rows();
  const double storing = typical(workload.result.span_bytes()) / cpu.l2_bytes_per_cycle;
  Phase phase{rows,
              {{{std::bind_front(&FrameRows::blend_lines, frame),
                 std::bind_front(&FrameRows::resample, frame)}}},
              frame.cycles(cpu) + storing};
  const Layout all_rows = Layout::dense(DType::Float32, {rows, frame.row_elements()});
  phase.sweep = {.items = rows,
                 .written = Passage::over_rows(Region::result(), all_rows, 1, rows, 1)};
  return {.phases = {phase}, .scratch_bytes = frame.scratch_bytes(), .writes_once = false};
}

}  // namespace nncc
