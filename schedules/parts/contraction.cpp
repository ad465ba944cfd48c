#include "schedules/parts/contraction.h"

#include "schedules/parts/padded_copy.h"

namespace nncc {
namespace {

/// Returns the number of batch axes.
int64_t describe_matmul(const Workload& workload, Contraction& contraction) {
  const Layout& left = workload.operands[0].layout;
  const Layout& right = workload.operands[1].layout;
  const int64_t rank = left.rank();
  contraction.shape.depth = left.sizes.back();
  contraction.left_layout = left;
  contraction.left = {.outer = {left.strides.begin(), left.strides.end() - 1},
                      .depth = left.strides.back()};
  contraction.right = {.outer = {right.strides.begin(), right.strides.end() - 2},
                       .depth = right.strides[rank - 2]};
  // Trailing batch axes that share their right matrix are just more rows.
  int64_t batch_axes = rank - 2;
  while (batch_axes > 0 && right.strides[batch_axes - 1] == 0) --batch_axes;
  return batch_axes;
}

void describe_conv(const Workload& workload, const op::Conv& conv, const CpuModel& cpu,
                   Contraction& contraction) {
  const op::Window& window = conv.window;
  const Layout& weights = workload.operands[1].layout;
  const Ints kernel = op::kernel_of(weights.type());
  Layout input = workload.operands[0].layout;
  DType& left = contraction.shape.left;
  if (contraction.shape.sum == DType::Float16) left = DType::Float16;
  if (workload.pixels || window.has_padding() || left != input.dtype ||
      (product(kernel) > 1 && input.strides.back().highest() > 1)) {
    const PaddedCopy copy = plan_padded_copy(workload, window, cpu, Region::temporary(), left,
                                             input.sizes.back().value());
    input = copy.padded;
    contraction.preparation = {.phases = {copy.phase}, .temporary_bytes = input.type().bytes()};
    contraction.left_region = Region::temporary();
  }
  const Dim& depth = weights.sizes[window.rank()];
  contraction.groups = conv.groups;
  contraction.shape.taps = kernel;
  contraction.shape.depth = depth;
  contraction.left = {.outer = {input.strides[0]},
                      .group = depth * input.strides.back(),
                      .depth = input.strides.back()};
  std::vector<Reach> reaches;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    reaches.push_back({workload.result.sizes[axis + 1], window.strides[axis], 0,
                       window.span(axis, kernel[axis])});
    contraction.left.outer.emplace_back(input.strides[axis + 1] * window.strides[axis]);
    contraction.left.taps.emplace_back(input.strides[axis + 1] * window.dilations[axis]);
  }
  if (product(kernel) > 1 || product(window.strides) > 1)
    contraction.windows = Passage::over(contraction.left_region, input, reaches);
  contraction.left_layout = input;
  contraction.right = {.group = weights.sizes.back() / conv.groups * weights.strides.back(),
                       .taps = {weights.strides.begin(), weights.strides.end() - 2},
                       .depth = weights.strides[window.rank()]};
}

/// Makes the innermost loop as long as it can be: taps that continue it in both matrices join it.
void absorb_taps(Contraction& contraction) {
  ProductShape& shape = contraction.shape;
  MatrixStrides& left = contraction.left;
  MatrixStrides& right = contraction.right;
  for (; !shape.taps.empty(); shape.taps.pop_back(), left.taps.pop_back(), right.taps.pop_back()) {
    if (shape.depth == 1) {
      left.depth = left.taps.back();
      right.depth = right.taps.back();
    }
    const bool continues = left.taps.back() == left.depth * shape.depth &&
                           right.taps.back() == right.depth * shape.depth;
    if (shape.taps.back() > 1 && !continues) break;
    shape.depth = shape.depth * shape.taps.back();
  }
}

}  // namespace

Contraction describe_contraction(const Workload& workload, const CpuModel& cpu) {
  Contraction contraction{.left_region = Region::of_operand(0)};
  const DType terms = term_type(workload);
  contraction.shape.left = workload.operands[0].layout.dtype;
  contraction.shape.right = workload.operands[1].layout.dtype;
  contraction.shape.sum = is_float(terms) ? float_unit(cpu, terms).sum : terms;
  int64_t batch_axes = 0;
  if (const auto* conv = workload.anchor_as<op::Conv>()) {
    describe_conv(workload, *conv, cpu, contraction);
  } else {
    batch_axes = describe_matmul(workload, contraction);
  }
  absorb_taps(contraction);

  const te::Stage& stage = workload.computation.result();
  AxisUses uses(stage.extents());
  uses.add_expression(stage.value,
                      [&](te::Source source) { return workload.operands[source.index].layout; });
  for (const Shape& strides :
       {workload.result.strides, contraction.left.outer, contraction.right.outer}) {
    uses.add_strides(strides);
  }
  contraction.batch_loops = uses.loops(0, batch_axes);
  contraction.row_loops = uses.loops(batch_axes, stage.rank() - 1);
  contraction.right_column_stride = workload.operands[1].layout.strides.back();

  ProductShape& shape = contraction.shape;
  const Shape& sizes = stage.sizes;
  shape.batches = element_count(sizes, 0, batch_axes) * contraction.groups;
  shape.rows = element_count(sizes, batch_axes, stage.rank() - 1);
  shape.columns = sizes.back() / contraction.groups;
  shape.left_step = contraction.left.depth;
  shape.has_even_rows = contraction.row_loops.empty() ||
                        (contraction.row_loops.size() == 1 &&
                         contraction.left.outer[contraction.row_loops[0].axis].is_constant());
  if (!contraction.row_loops.empty())
    shape.row_pitch =
        contraction.left.outer[contraction.row_loops.back().axis].typical() * byte_size(shape.left);
  shape.is_right_packed = workload.operands[1].is_constant && shape.batches.is_constant();
  return contraction;
}

Exprs Contraction::coordinates(int64_t rank, const Expr& batch, const TileRow& row,
                               int64_t tile_rows) const {
  Exprs result(rank, 0);
  unflatten(batch, batch_loops, result);
  // Where no tile wraps around, one division serves all its rows.
  if (!row_loops.empty() && divide_exactly(row_loops.back().extent, tile_rows)) {
    unflatten(row.first, row_loops, result);
    result[row_loops.back().axis] += row.within;
  } else {
    unflatten(row.index(), row_loops, result);
  }
  return result;
}

Expr Contraction::start(const MatrixStrides& strides, const Expr& batch, const Exprs& coordinates,
                        const Exprs& taps) const {
  return offset_of(coordinates, strides.outer) + group_of(batch) * number(strides.group) +
         offset_of(taps, strides.taps);
}

std::optional<Sweep> Contraction::sweep(const Workload& workload, int64_t block_rows,
                                        const Dim& block_tasks) const {
  if (groups > 1) return std::nullopt;
  // No block reaches from one product into the next, so several of those count in blocks.
  const int64_t item_rows = shape.batches == 1 ? 1 : block_rows;
  const auto over = [&](Region region, const Layout& layout) {
    return Passage::over_rows(region, layout, shape.batches, shape.rows, item_rows);
  };
  Sweep sweep{shape.batches * ceil_div(shape.rows, item_rows), block_rows / item_rows, block_tasks,
              windows ? windows : over(left_region, left_layout),
              over(Region::result(), workload.result)};
  if (sweep.read) sweep.read->region = left_region;
  return sweep;
}

packing::Matrices Contraction::right_matrices() const {
  packing::Matrices matrices{.words = {1, shape.right},
                             .columns = shape.columns.value(),
                             .column_stride = right_column_stride.value()};
  for (const LoopAxis& loop : batch_loops)
    matrices.batches.append(loop.extent.value(), right.outer[loop.axis].value());
  matrices.batches.append(groups, right.group.value());
  for (size_t i = 0; i < shape.taps.size(); ++i)
    matrices.rows.append(shape.taps[i], right.taps[i].value());
  matrices.rows.append(shape.depth.value(), right.depth.value());
  return matrices;
}

}  // namespace nncc
