#include "schedules/halide/tables.h"

#include "schedules/machine/dot_products.h"

namespace nncc {
namespace {

namespace hi = Halide::Internal;
using Halide::Expr;

/// Gives row number `row` of the table's 16, repeated up to `lanes`.
using Rows = std::function<Expr(int row, int lanes)>;

Expr bytes_like(const Expr& vector, int value) { return hi::make_const(vector.type(), value); }

/// tbl picks from four rows, and gives 0 for a number beyond them.
Expr pick_by_quarters(const Rows& rows, const Expr& numbers) {
  Expr picked;
  for (int quarter = 0; quarter < 4; ++quarter) {
    std::vector<Expr> operands;
    for (int row = 0; row < 4; ++row) operands.push_back(rows(4 * quarter + row, 16));
    operands.push_back(numbers ^ bytes_like(numbers, 64 * quarter));
    const Expr part = dot::call_intrinsic("aarch64.neon.tbl4", operands);
    picked = picked.defined() ? picked | part : part;
  }
  return picked;
}

/// pshufb picks from one row, and gives 0 for a number from 128 on.
Expr pick_by_rows(const Rows& rows, const Expr& numbers, std::string_view instruction) {
  Expr picked;
  for (int row = 0; row < 16; ++row) {
    const Expr within =
        saturating_add(numbers ^ bytes_like(numbers, 16 * row), bytes_like(numbers, 128 - 16));
    const Expr part = dot::call_intrinsic(instruction, {rows(row, numbers.type().lanes()), within});
    picked = picked.defined() ? picked | part : part;
  }
  return picked;
}

/// By the start of Halide's name for the instruction set, which is what the code will run on.
struct Shuffle {
  std::string_view target;
  std::string_view extension;
  int lanes;
  /// Empty for tbl.
  std::string_view by_rows;
};

constexpr Shuffle kShuffles[] = {{"arm-64", "", 16, ""},
                                 {"x86-64", "avx512", 64, "x86.avx512.pshuf.b.512"},
                                 {"x86-64", "avx2", 32, "x86.avx2.pshuf.b"}};

class TableLoads : public hi::IRMutator {
 public:
  explicit TableLoads(const Shuffle& shuffle) : shuffle_(shuffle) {}

 protected:
  using IRMutator::visit;

  Expr visit(const hi::Load* load) override {
    const int lanes = load->type.lanes();
    if (!load->name.starts_with(kTablePrefix) || lanes < 4 || !hi::is_const_one(load->predicate))
      return IRMutator::visit(load);
    const Rows rows = [&](int row, int width) {
      const Expr loaded =
          hi::Load::make(load->type.with_lanes(16), load->name, hi::Ramp::make(16 * row, 1, 16), {},
                         load->param, hi::const_true(16), {});
      return dot::parts_of(hi::Shuffle::make_concat(std::vector(width / 16, loaded)),
                           Halide::UInt(8));
    };
    const std::string name = hi::unique_name("numbers");
    const Expr numbers = hi::Variable::make(Halide::UInt(8, lanes), name);
    std::vector<Expr> registers;
    for (int first = 0; first < lanes; first += shuffle_.lanes) {
      const Expr some = dot::lanes_of(numbers, first, shuffle_.lanes);
      registers.push_back(shuffle_.by_rows.empty() ? pick_by_quarters(rows, some)
                                                   : pick_by_rows(rows, some, shuffle_.by_rows));
    }
    const Expr picked = dot::lanes_of(hi::Shuffle::make_concat(registers), 0, lanes);
    return hi::Let::make(name, hi::Cast::make(numbers.type(), mutate(load->index)),
                         dot::parts_of(picked, load->type.element_of()));
  }

 private:
  const Shuffle& shuffle_;
};

}  // namespace

hi::Stmt look_up_in_registers(const hi::Stmt& body, const CpuModel& cpu) {
  for (const Shuffle& shuffle : kShuffles) {
    if (cpu.halide_target.starts_with(shuffle.target) &&
        cpu.halide_target.find(shuffle.extension) != std::string::npos)
      return TableLoads(shuffle).mutate(body);
  }
  return body;
}

}  // namespace nncc
