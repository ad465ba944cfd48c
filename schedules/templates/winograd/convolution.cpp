// Where a Winograd convolution has everything.

#include "schedules/templates/winograd/convolution.h"

namespace nncc {
namespace {

/// An odd number of cache lines: rows at such a stride do not compete for one cache set.
int64_t spread_stride(int64_t elements, DType dtype) {
  const int64_t per_line = kCacheLine / byte_size(dtype);
  const int64_t lines = ceil_div(elements, per_line);
  return (lines % 2 == 0 ? lines + 1 : lines) * per_line;
}

Reach reach_into_input(const WinogradAxis& axis) {
  const int64_t last_start = axis.start_of(axis.phases() - 1);
  return {axis.tiles.tiles(), axis.tiles.factor() * axis.stride, -axis.pad_before,
          (axis.points() - 1) * axis.stride + last_start + 1};
}

Reach reach_into_copy(const WinogradAxis& axis) {
  Reach reach = reach_into_input(axis);
  reach.offset = 0;
  return reach;
}

Reach reach_into_result(const WinogradAxis& axis) {
  return {axis.tiles.tiles(), axis.tiles.factor(), 0, axis.tiles.factor()};
}

}  // namespace

Expr WinogradAxis::position(const Expr& tile, const Expr& output) const {
  if (dilation == 1) return tile * number(tiles.factor()) + output;
  const Expr combs = number(dilation);
  return (tile / combs * number(tiles.factor()) + output) * combs + tile % combs;
}

Expr WinogradAxis::under(const Expr& position, const Expr& tap) const {
  return position * number(stride) + tap * number(dilation) - number(pad_before);
}

WinogradMatrices Winograd::matrices_of(const WinogradAxis& axis) const {
  WinogradMatrices matrices = axis.matrices(weight_type());
  if (weights != WinogradWeights::ByTask || weight_type() != DType::Float32) return matrices;
  // There are far fewer outputs to scale than weights.
  for (int64_t point = 0; point + 1 < axis.points(); ++point) {
    const double scale = matrices.weights[point][0];
    for (double& coefficient : matrices.weights[point]) coefficient /= scale;
    for (std::vector<double>& row : matrices.output) row[point] *= scale;
  }
  return matrices;
}

packing::Winograd Winograd::transformed_packing() const {
  return {y,
          x,
          groups,
          channels(),
          {elements_per_word(), weight_type()},
          workload.operands[1].layout.dtype,
          planes.kernel,
          tiling.panel_order(),
          blocks.panels.factor()};
}

packing::WinogradOriginals Winograd::original_packing() const {
  const int64_t columns = tiling.shape.columns.value();
  const int64_t words = channels() / elements_per_word();
  packing::Matrices matrices{.words = {elements_per_word(), workload.operands[1].layout.dtype},
                             .columns = columns};
  matrices.batches.append(groups, columns);
  matrices.rows.append(words, groups * columns);
  matrices.rows.append(kernel_taps(), words * groups * columns);
  return {
      {matrices, {words * kernel_taps(), columns, tiling.vectors.factor(), tiling.panels.factor()}},
      channels()};
}

Packing Winograd::packing() const {
  if (weights == WinogradWeights::Stored) return transformed_packing();
  return original_packing();
}

Expr Winograd::original_weight(Nest& nest, Halide::Type type, const Expr& group, const Expr& tap,
                               const Expr& channel, const Expr& vector, const Expr& lane) const {
  const DType dtype = workload.operands[1].layout.dtype;
  Expr position;
  if (weights == WinogradWeights::Stored) {
    const Expr row = tap * number(channels()) + channel;
    position = number(transformed_packing().originals_start() / byte_size(dtype)) +
               (row * number(groups) + group) * number(tiling.shape.columns) +
               tile_start(tiling.vectors, vector);
  } else {
    const packing::PanelOrder order = original_packing().panels.order;
    const Expr row = channel * number(kernel_taps()) + tap;
    const Expr panel = group * number(order.panels()) + vector / number(order.vectors);
    position = panel * number(order.panel_elements()) + row * number(order.width()) +
               vector % number(order.vectors) * number(order.lanes);
  }
  return nest.load_as(type, Region::of_operand(1), dtype, position + lane);
}

int64_t Winograd::panel_stride() const {
  const int64_t words = tiling.panel_elements().value();
  return weights == WinogradWeights::Stored ? words : spread_stride(words, tiling.shape.right);
}

Expr Winograd::panel_start(const Position& at, const Expr& point, const Expr& panel) const {
  const Range panels = Range::of_tile(blocks.panels, at.panel_group);
  const Expr first =
      weights == WinogradWeights::ByTask
          ? 0
          : (at.group * number(tiling.panels.tiles()) + panels.begin) * number(points());
  return (first + point * (panels.end - panels.begin) + panel - panels.begin) *
         number(panel_stride());
}

int64_t Winograd::transformed_weight_bytes() const {
  if (weights == WinogradWeights::Stored) return 0;
  const int64_t panels = weights == WinogradWeights::Once ? groups * tiling.panels.tiles().value()
                                                          : blocks.panels.factor();
  return panels * points() * panel_stride() * byte_size(tiling.shape.right);
}

Region Winograd::weight_region() const {
  if (weights == WinogradWeights::Stored) return Region::of_operand(1);
  return weights == WinogradWeights::Once ? Region::temporary() : Region::scratch(product_bytes());
}

int64_t Winograd::input_row_stride() const {
  const int64_t depth = tiling.shape.depth.value();
  return depth * word_bytes() % (16 * kCacheLine) == 0 ? spread_stride(depth, tiling.shape.left)
                                                       : depth;
}

int64_t Winograd::input_point_stride() const {
  return spread_stride(
      (blocks.shares_input ? tiling.shape.rows.highest() : block_rows()) * input_row_stride(),
      tiling.shape.left);
}

int64_t Winograd::product_point_stride() const {
  return spread_stride(block_rows() * group_width(), tiling.shape.sum);
}

Region Winograd::input_region() const {
  const auto weights_if = [&](WinogradWeights when) {
    return weights == when ? transformed_weight_bytes() : 0;
  };
  return blocks.shares_input
             ? Region::temporary(weights_if(WinogradWeights::Once))
             : Region::scratch(product_bytes() + weights_if(WinogradWeights::ByTask));
}

Region Winograd::padded_region() const {
  const int64_t before = (weights == WinogradWeights::Once ? transformed_weight_bytes() : 0) +
                         (blocks.shares_input ? groups * input_elements() * word_bytes() : 0);
  return Region::temporary(before);
}

Expr Winograd::input_row(const Position& at, const Expr& row) const {
  if (blocks.shares_input)
    return at.group * number(input_elements()) + row * number(input_row_stride());
  return (row - first_row(at.block)) * number(input_row_stride());
}

Expr Winograd::input_vector(const Position& at, const Expr& row, const Expr& point,
                            const Expr& phase, const Expr& channel) const {
  const Expr chunk = chunk_count() > 1 ? channel / number(chunks.factor()) : 0;
  return (input_row(at, row) + (chunk * number(points()) + point) * number(input_point_stride())) *
             number(elements_per_word()) +
         (phase - chunk) * number(chunks.factor()) + channel;
}

Winograd::Position Winograd::position_of(const Nest& nest) const {
  Exprs task(4, 0);
  const Dim tasks_per_block = blocks.shares_input ? blocks.panels.tiles() : 1;
  unflatten(nest.task(),
            {{{0, groups}, {1, courses}, {2, blocks.tiles.tiles()}, {3, tasks_per_block}}}, task);
  const Expr count = number(chunk_count());
  return {task[0], task[1], task[2], blocks.shares_input ? task[3] : nest.round() / count,
          nest.round() % count};
}

Exprs Winograd::tile_coordinates(const Position& at, const Expr& row) const {
  Exprs coordinates = {0, 0, row};
  const std::array<LoopAxis, 3> loops = {{{0, pictures()}, {1, y.all_tiles()}, {2, x.all_tiles()}}};
  if (courses == 1) {
    unflatten(row, loops, coordinates);
  } else {
    unflatten(at.course, std::span(loops).first(2), coordinates);
  }
  return coordinates;
}

Range Winograd::rows_of(const Expr& block) const {
  return Range::of_tile(Split::of(tiling.shape.rows, block_rows()), block);
}

Sweep Winograd::sweep() const {
  const bool counts_tiles = courses == 1;
  const auto over = [&](Region region, const Layout& layout, bool is_input) {
    const auto of_input = padded ? reach_into_copy : reach_into_input;
    const auto reach = is_input ? of_input : reach_into_result;
    std::vector<Reach> reaches = {reach(y)};
    if (counts_tiles) reaches.push_back(reach(x));
    return Passage::over(region, layout, planes.in_front_of(reaches, is_input));
  };
  return {counts_tiles ? tiling.shape.rows : courses, counts_tiles ? block_rows() : 1,
          counts_tiles ? 1 : blocks.tiles.tiles(),
          padded ? over(padded_region(), *padded, true)
                 : over(Region::of_operand(0), workload.operands[0].layout, true),
          over(Region::result(), workload.result, false)};
}

}  // namespace nncc
