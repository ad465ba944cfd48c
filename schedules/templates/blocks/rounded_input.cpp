#include "schedules/templates/blocks/rounded_input.h"

#include "schedules/halide/placeholders.h"
#include "schedules/halide/scalar.h"
#include "schedules/parts/costs.h"

namespace nncc {
namespace {

/// The groups whose magnitudes or sums one vector gives. A short row would waste more.
constexpr int64_t kMostLanes = 8;

int64_t pitch_of(const RoundedInput& input) { return round_up(input.groups(), kMostLanes); }

int64_t table_bytes(const RoundedInput& input) {
  return round_up(input.source.sizes[0].highest() * pitch_of(input) * 4, kCacheLine);
}

Region largest_region() { return Region::temporary(); }
Region sums_region(const RoundedInput& input) { return Region::temporary(table_bytes(input)); }
Region bytes_region(const RoundedInput& input) { return Region::temporary(2 * table_bytes(input)); }

Expr element(const RoundedInput& input, Nest& nest, const Expr& k) {
  return nest.load(Region::of_operand(0), DType::Float32,
                   offset_of({nest.task(), k}, input.source.strides));
}

/// Stores `finish` of what `combine` makes of each group's terms, which go by their place in the
/// row.
void reduce_groups(const RoundedInput& input, Nest& nest, Region target,
                   const std::function<Expr(const Expr&)>& term,
                   const std::function<Expr(const Expr&, const Expr&)>& combine,
                   const std::function<Expr(const Expr&)>& finish) {
  const int64_t lanes = std::min(nest.cpu().lanes(DType::Float32), kMostLanes);
  const Halide::RDom r =
      make_loops({Range::upto(lanes), Range::upto(ceil_div(input.groups(), lanes))});
  Exprs vectors;
  for (int64_t i = 0; i < lanes; ++i) {
    const Expr first =
        min(r[1] * number(lanes) + number(i), number(input.groups() - 1)) * number(input.group) +
        r[0];
    Expr& all = vectors.emplace_back(term(first));
    for (int64_t k = lanes; k < input.group; k += lanes)
      all = combine(all, term(first + number(k)));
  }
  nest.store(r, 0, target, nest.task() * number(pitch_of(input)) + r[1] * number(lanes) + r[0],
             finish(combine_lanes(vectors, combine)));
}

/// As integers, magnitudes have the same order, and a NaN is the largest.
void find_largest(const RoundedInput& input, Nest& nest) {
  const auto larger = [](const Expr& a, const Expr& b) { return extreme_of(ScalarOp::Max, a, b); };
  reduce_groups(
      input, nest, largest_region(),
      [&](const Expr& k) { return Halide::reinterpret<int>(element(input, nest, k)) & INT32_MAX; },
      larger,
      [&](const Expr& bits) {
        return Halide::reinterpret<float>(
            larger(bits, std::bit_cast<int>(op::BlockMatMul::kLeastMagnitude)));
      });
}

void round_row(const RoundedInput& input, Nest& nest) {
  const int64_t each = input.group / input.planes;
  const Halide::RDom r =
      make_loops({Range::upto(each), Range::upto(input.planes), Range::upto(input.groups())});
  const Expr first = r[2] * number(input.group);
  const Expr steps = element(input, nest, first + r[0] * number(input.planes) + r[1]) *
                     (float{INT8_MAX} / input.largest(nest, nest.task(), r[2]));
  const Expr nearest =
      emit_scalar_op(ScalarOp::Nearest, DType::Float32, {rounded(steps)}, nest.cpu());
  nest.store(r, 1, bytes_region(input),
             nest.task() * number(input.source.sizes[1]) + first + r[1] * number(each) + r[0],
             saturate(DType::Int8, nearest, nest.cpu()));
}

void add_up(const RoundedInput& input, Nest& nest, const Expr& factor) {
  reduce_groups(
      input, nest, sums_region(input),
      [&](const Expr& k) {
        return Halide::cast<int>(nest.load(bytes_region(input), DType::Int8,
                                           nest.task() * number(input.source.sizes[1]) + k));
      },
      std::plus(), [&](const Expr& sum) { return sum * factor; });
}

}  // namespace

RoundedInput RoundedInput::of(const Workload& workload) {
  const BlockWeights weights = BlockWeights::of(workload);
  return {workload.operands[0].layout,
          op::BlockMatMul::group_in(weights.depth() / weights.blocks()),
          weights.product.codes_per_byte()};
}

int64_t RoundedInput::temporary_bytes() const {
  return 2 * table_bytes(*this) + source.count().highest();
}

Phase RoundedInput::phase(const std::function<Expr(Nest&)>& factor, const CpuModel& cpu) const {
  constexpr double kInstructionsForAVector = 14;
  const std::vector<Step> steps = {
      [input = *this](Nest& nest) { find_largest(input, nest); },
      [input = *this](Nest& nest) { round_row(input, nest); },
      [input = *this, factor](Nest& nest) { add_up(input, nest, factor(nest)); }};
  return {source.sizes[0],
          {{steps}},
          typical(source.count()) * kInstructionsForAVector / cpu.fmas_per_cycle /
              static_cast<double>(std::min(cpu.lanes(DType::Float32), kMostLanes))};
}

Expr RoundedInput::word(Nest& nest, DType dtype, const Expr& row, const Expr& own_group,
                        const Expr& index) const {
  const int64_t each = group / byte_size(dtype);
  return nest.load(bytes_region(*this), dtype,
                   (row * number(groups()) + own_group) * number(each) + index);
}

Expr RoundedInput::largest(Nest& nest, const Expr& row, const Expr& own_group) const {
  return nest.load(largest_region(), DType::Float32, row * number(pitch_of(*this)) + own_group);
}

Expr RoundedInput::sum(Nest& nest, const Expr& row, const Expr& own_group) const {
  return nest.load(sums_region(*this), DType::Int32, row * number(pitch_of(*this)) + own_group);
}

}  // namespace nncc
