#include "schedules/parts/block_weights.h"

#include "schedules/halide/scalar.h"

namespace nncc {
namespace {

enum OperandIndex : uint8_t { kCodes = 1, kScales, kZeros };

Expr as_float(Nest& nest, int64_t operand, DType dtype, const Expr& index) {
  const Region region = Region::of_operand(operand);
  if (dtype == DType::Float16) return nest.load_as(Halide::Float(32), region, dtype, index);
  return emit_cast(dtype, DType::Float32, nest.load(region, dtype, index), nest.cpu());
}

Expr position_in(const packing::PanelOrder& order, int64_t rows, const Expr& panel, const Expr& row,
                 const Expr& within_panel) {
  return (panel * number(rows) + row) * number(order.width()) + within_panel;
}

}  // namespace

bool BlockWeights::are_in(const Workload& workload) {
  return workload.anchor_as<op::BlockMatMul>() != nullptr &&
         std::ranges::all_of(std::span(workload.operands).subspan(kCodes, 3),
                             &Operand::is_constant);
}

BlockWeights BlockWeights::of(const Workload& workload) {
  return {*workload.anchor_as<op::BlockMatMul>(), workload.operands[kCodes].layout,
          workload.operands[kScales].layout, workload.operands[kZeros].layout};
}

Expr BlockWeights::word_index(const Expr& panel, const Expr& word, const Expr& within_panel) const {
  return position_in(order, words(), panel, word, within_panel);
}

Expr BlockWeights::word(Nest& nest, const Expr& panel, const Expr& word,
                        const Expr& within_panel) const {
  return nest.load(Region::of_operand(kCodes), DType::UInt32,
                   word_index(panel, word, within_panel));
}

Expr BlockWeights::scale(Nest& nest, const Expr& panel, const Expr& block,
                         const Expr& within_panel) const {
  return as_float(nest, kScales, scales.dtype,
                  position_in(order, blocks(), panel, block, within_panel));
}

Expr BlockWeights::zero(Nest& nest, const Expr& panel, const Expr& block,
                        const Expr& within_panel) const {
  return as_float(nest, kZeros, zeros.dtype,
                  has_one_zero() ? 0 : position_in(order, blocks(), panel, block, within_panel));
}

std::map<int64_t, Packing> BlockWeights::packings() const {
  const auto panels = [&](const packing::Words& kind, int64_t rows) {
    packing::Panels packing{packing::Matrices::plain(kind.part, rows, order.columns), order};
    packing.source.words = kind;
    packing.order.rows = rows;
    return packing;
  };
  std::map<int64_t, Packing> all = {{kCodes, panels({kWordBytes, DType::UInt8}, words())},
                                    {kScales, panels({1, scales.dtype}, blocks())}};
  if (!has_one_zero()) all[kZeros] = panels({1, zeros.dtype}, blocks());
  return all;
}

}  // namespace nncc
