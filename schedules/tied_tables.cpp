#include "schedules/tied_tables.h"

#include <cstring>

namespace nncc {
namespace {

/// A smaller table is not worth scattered reads, and might equal a transpose by chance.
constexpr int64_t kLeastTiedBytes = int64_t{16} << 10;

const Tensor& constant_of(const Program& program, const Kernel& kernel, int64_t operand) {
  return program.buffers[kernel.operands[operand].buffer].constant;
}

bool looks_up_rows(const Workload& workload) {
  const auto* gather = workload.anchor_as<op::Gather>();
  if (gather == nullptr || gather->axis != 0 || !workload.operands[TiedTable::kOperand].is_constant)
    return false;
  const Layout& table = workload.operands[TiedTable::kOperand].layout;
  return table.rank() == 2 && table.type().bytes() >= kLeastTiedBytes;
}

/// The values decide, since exporters store a transpose in many ways, and often as a tensor of its
/// own.
bool is_transpose(const Tensor& table, const Tensor& weights, const packing::Matrices& source) {
  const int64_t rows = table.sizes()[0];
  const int64_t depth = table.sizes()[1];
  const bool is_plain = source.batches.count() == 1 &&
                        source.rows.count() == ceil_div(depth, source.words.depth) &&
                        source.columns == rows && source.column_stride == 1;
  if (!is_plain || weights.count() != table.count() || weights.sizes().back() != rows ||
      weights.dtype() != table.dtype() || source.words.part != table.dtype())
    return false;
  const int64_t width = byte_size(table.dtype());
  const char* const table_bytes = table.bytes().data();
  const char* const weight_bytes = weights.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      if (std::memcmp(table_bytes + (row * depth + k) * width,
                      weight_bytes + (k * rows + row) * width, width) != 0)
        return false;
    }
  }
  return true;
}

}  // namespace

Ties find_tied_tables(const Program& program,
                      const std::function<const Plan&(const Workload&)>& plan_of) {
  std::map<ConstantIdentity, std::optional<Tie>> by_table;
  const auto find_tie = [&](const Tensor& table) -> std::optional<Tie> {
    for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
      const Kernel& kernel = program.kernels[i];
      for (const auto& [operand, packing] : plan_of(kernel.workload).packings) {
        const auto* panels = std::get_if<packing::Panels>(&packing);
        if (panels != nullptr &&
            is_transpose(table, constant_of(program, kernel, operand), panels->source))
          return Tie{i, operand, {table.sizes()[1], panels->source.words.depth, panels->order}};
      }
    }
    return std::nullopt;
  };
  Ties ties;
  for (int64_t i = 0; i < std::ssize(program.kernels); ++i) {
    const Kernel& kernel = program.kernels[i];
    if (!looks_up_rows(kernel.workload)) continue;
    const auto [entry, is_new] =
        by_table.try_emplace(program.identity_of(kernel.operands[TiedTable::kOperand].buffer));
    std::optional<Tie>& tie = entry->second;
    if (is_new) tie = find_tie(constant_of(program, kernel, TiedTable::kOperand));
    if (tie) ties[i] = *tie;
  }
  return ties;
}

}  // namespace nncc
