#include "schedules/halide/placeholders.h"

#include <numeric>
#include <span>

#include "schedules/machine/dot_products.h"
#include "schedules/markers.h"

namespace nncc {
namespace {

namespace hi = Halide::Internal;
using dot::parts_of;
using Halide::Expr;
using Halide::Int;
using Halide::UInt;

constexpr std::string_view kDotPrefix = "nncc_dot";
constexpr std::string_view kMultiplyHigh = "nncc_multiply_high";
constexpr std::string_view kSwapLanes = "nncc_swap_lanes";
constexpr std::string_view kPartners = "nncc_partners";
constexpr std::string_view kLowByte = "nncc_low_byte";
constexpr std::string_view kMaximum = "nncc_maximum";
constexpr std::string_view kMinimum = "nncc_minimum";
constexpr std::string_view kRarelyPrefix = "nncc_rarely.";

/// x86 multiplies the even lanes into 64 bits. Taking the even and the odd ones where they lie
/// saves the shuffles that widening them all would need.
Expr multiply_high_in_place(const Expr& a, const Expr& b) {
  const int lanes = a.type().lanes();
  const Halide::Type wide = Int(64, lanes / 2);
  const Halide::Type bits = UInt(64, lanes / 2);
  const auto amount = [&](uint64_t value) { return hi::make_const(bits, value); };
  const auto product = [&](const auto& half) {
    const Expr nudged = half(a) * half(b) + hi::make_const(wide, int64_t{1} << 30);
    return hi::Reinterpret::make(bits, nudged);
  };
  const Expr even = product([&](const Expr& x) {
    return hi::Reinterpret::make(wide, hi::Reinterpret::make(bits, x) << amount(32)) >> amount(32);
  });
  const Expr odd =
      product([&](const Expr& x) { return hi::Reinterpret::make(wide, x) >> amount(32); });
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) picks.push_back(lane % 2 == 0 ? lane : lanes + lane);
  return hi::Shuffle::make(
      {parts_of(even >> amount(31), Int(32)), parts_of(odd << amount(1), Int(32))}, picks);
}

Expr with_swapped_lanes(const Expr& x, const Expr& bits) {
  std::vector<int> picks;
  for (int lane = 0; lane < x.type().lanes(); ++lane)
    picks.push_back(lane ^ static_cast<int>(hi::as_const_int(bits).value()));
  return hi::Shuffle::make({x}, picks);
}

/// Lanes whose numbers differ in `bit` are partners. This gives one of each pair of `a` and of `b`.
/// Within four lanes it takes the shuffles of a pairwise add, which all CPUs have.
Expr partners_of(const Expr& a, const Expr& b, int bit, int which) {
  const int lanes = a.type().lanes();
  const int quad = std::min(lanes, 4);
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) {
    const int within = 2 * (lane % quad) + which;
    picks.push_back(bit < quad ? lane - lane % quad + within % quad + within / quad * lanes
                               : (lane & ~bit) + which * bit + ((lane & bit) != 0 ? lanes : 0));
  }
  return hi::Shuffle::make({a, b}, picks);
}

/// `args` are those of rarely().
Expr branch_to_call(const std::string& function, const std::vector<Expr>& args) {
  const Expr& condition = args[0];
  const std::string name = hi::unique_name("usual");
  const Expr usual = hi::Variable::make(args[3].type(), name);
  const Expr call =
      hi::Call::make(usual.type(), function, {args[1], args[2]}, hi::Call::PureExtern);
  const Expr in_any_lane = condition.type().is_scalar()
                               ? condition
                               : hi::VectorReduce::make(hi::VectorReduce::Or, condition, 1);
  return hi::Let::make(name, args[3],
                       hi::Call::make(usual.type(), hi::Call::if_then_else,
                                      {in_any_lane, select(condition, call, usual), usual},
                                      hi::Call::PureIntrinsic));
}

/// Halide cuts a masked access into registers, and fails if the last of them has one lane. Such an
/// access gets another lane, which is masked off.
class WidenMaskedAccesses : public hi::IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const hi::Load* original) override {
    Expr whole = IRMutator::visit(original);
    const auto* load = whole.as<hi::Load>();
    if (!leaves_one_lane(load->type, load->index, load->predicate)) return whole;
    const int lanes = load->type.lanes();
    return hi::Shuffle::make_slice(
        hi::Load::make(load->type.with_lanes(lanes + 1), load->name, longer(load->index),
                       load->image, load->param, with_zero(load->predicate), load->alignment),
        0, 1, lanes);
  }

  hi::Stmt visit(const hi::Store* original) override {
    hi::Stmt whole = IRMutator::visit(original);
    const auto* store = whole.as<hi::Store>();
    if (!leaves_one_lane(store->value.type(), store->index, store->predicate)) return whole;
    return hi::Store::make(store->name, with_zero(store->value), longer(store->index), store->param,
                           with_zero(store->predicate), store->alignment);
  }

 private:
  static bool leaves_one_lane(Halide::Type type, const Expr& index, const Expr& mask) {
    constexpr int kNarrowestRegister = 128;
    const auto* ramp = index.as<hi::Ramp>();
    return !hi::is_const_one(mask) && ramp != nullptr && ramp->base.type().is_scalar() &&
           (type.lanes() - 1) * type.bits() % kNarrowestRegister == 0;
  }

  static Expr longer(const Expr& index) {
    const auto* ramp = index.as<hi::Ramp>();
    return hi::Ramp::make(ramp->base, ramp->stride, ramp->lanes + 1);
  }

  static Expr with_zero(const Expr& vector) {
    std::vector<int> picks(vector.type().lanes() + 1);
    std::iota(picks.begin(), picks.end(), 0);
    return hi::Shuffle::make({vector, hi::make_zero(vector.type())}, picks);
  }
};

class ExpandPlaceholders : public hi::IRMutator {
 public:
  explicit ExpandPlaceholders(const CpuModel& cpu) : cpu_(cpu) {}

 protected:
  using IRMutator::visit;

  Expr visit(const hi::Call* call) override {
    if (call->name == kSwapLanes) return with_swapped_lanes(mutate(call->args[0]), call->args[1]);
    if (call->name == kPartners) {
      const auto known = [&](size_t i) {
        return static_cast<int>(hi::as_const_int(call->args[i]).value());
      };
      return partners_of(mutate(call->args[0]), mutate(call->args[1]), known(2), known(3));
    }
    if (call->name == kLowByte) {
      return hi::Shuffle::make_slice(parts_of(mutate(call->args[0]), call->type.element_of()), 0, 4,
                                     call->type.lanes());
    }
    const bool is_rare = call->name.starts_with(kRarelyPrefix);
    if (!is_rare && !call->name.starts_with(kDotPrefix) && call->name != kMultiplyHigh &&
        call->name != kMaximum && call->name != kMinimum)
      return IRMutator::visit(call);
    const int lanes = call->type.lanes();
    std::vector<Expr> args;
    for (const Expr& arg : call->args)
      args.push_back(arg.type().lanes() == lanes ? mutate(arg)
                                                 : hi::Broadcast::make(mutate(arg), lanes));
    if (call->name == kMaximum) return hi::Max::make(args[0], args[1]);
    if (call->name == kMinimum) return hi::Min::make(args[0], args[1]);
    if (is_rare) return branch_to_call(call->name.substr(kRarelyPrefix.size()), args);
    if (call->name != kMultiplyHigh) {
      const MultiplyUnit& unit = multiply_units()[std::stoul(call->name.substr(kDotPrefix.size()))];
      const std::span left = std::span(args).subspan(1, args.size() - 2);
      return (left.empty() ? unit.add_partial : unit.emit)(args[0], left, args.back());
    }
    if (!cpu_.multiplies_even_lanes || lanes % 2 != 0)
      return rounding_mul_shift_right(args[0], args[1], 31);
    const std::string name = hi::unique_name("factor");
    return hi::Let::make(name, args[0],
                         multiply_high_in_place(hi::Variable::make(call->type, name), args[1]));
  }

 private:
  const CpuModel& cpu_;
};

}  // namespace

Expr add_dot(const MultiplyUnit& unit, const Expr& sum, const std::vector<Expr>& left,
             const Expr& right) {
  std::vector<Expr> args = {sum};
  args.insert(args.end(), left.begin(), left.end());
  args.push_back(right);
  return hi::Call::make(sum.type(),
                        std::string(kDotPrefix) + std::to_string(&unit - multiply_units().data()),
                        args, hi::Call::PureExtern);
}

Expr multiply_high(const Expr& a, const Expr& b) {
  return hi::Call::make(Int(32), std::string(kMultiplyHigh), {a, b}, hi::Call::PureExtern);
}

Expr swap_lanes(const Expr& x, const Expr& bits) {
  return hi::Call::make(x.type(), std::string(kSwapLanes), {x, bits}, hi::Call::PureExtern);
}

Expr combine_lanes(std::vector<Expr> vectors,
                   const std::function<Expr(const Expr&, const Expr&)>& combine) {
  for (int bit = 1; vectors.size() > 1; bit *= 2) {
    for (size_t i = 0; i < vectors.size(); i += 2) {
      const auto partners = [&](int which) {
        return hi::Call::make(vectors[i].type(), std::string(kPartners),
                              {vectors[i], vectors[i + 1], bit, which}, hi::Call::PureExtern);
      };
      vectors[i / 2] = combine(partners(0), partners(1));
    }
    vectors.resize(vectors.size() / 2);
  }
  return hi::common_subexpression_elimination(vectors[0]);
}

Expr low_byte(Halide::Type type, const Expr& word) {
  return hi::Call::make(type, std::string(kLowByte), {word}, hi::Call::PureExtern);
}

Expr extreme_of(ScalarOp op, const Expr& a, const Expr& b) {
  return hi::Call::make(a.type(), std::string(op == ScalarOp::Max ? kMaximum : kMinimum), {a, b},
                        hi::Call::PureExtern);
}

Expr largest_of(const std::vector<Expr>& values, const CpuModel& cpu) {
  Expr largest = values[0];
  if (cpu.maximum_passes_nan) {
    for (const Expr& value : std::span(values).subspan(1))
      largest = extreme_of(ScalarOp::Max, largest, value);
    return largest;
  }
  // That of x86 passes on only the first. LLVM tests the others two at a time.
  Expr has_nan = hi::const_false();
  for (const Expr& value : std::span(values).subspan(1)) {
    largest = select(largest < value, value, largest);
    has_nan = has_nan || is_nan(value);
  }
  const Halide::Type bits = Int(largest.type().bits());
  return reinterpret(largest.type(),
                     reinterpret(bits, largest) | cast(bits, select(has_nan, -1, 0)));
}

Expr rounded(const Expr& x) {
  const bool rounds = x.as<hi::Mul>() != nullptr || x.as<hi::Cast>() != nullptr;
  if (!x.type().is_float() || x.type().bits() == 16 || !rounds) return x;
  const Halide::Type bits = UInt(x.type().bits());
  const Expr zero = hi::Call::make(UInt(32), std::string(kHiddenZero), {}, hi::Call::PureExtern);
  return reinterpret(x.type(), reinterpret(bits, x) ^ cast(bits, zero));
}

Expr rarely(const Expr& condition, std::string_view function, const Expr& first, const Expr& second,
            const Expr& usual) {
  return hi::Call::make(usual.type(), std::string(kRarelyPrefix).append(function),
                        {condition, first, second, usual}, hi::Call::PureExtern);
}

hi::Stmt expand_placeholders(const hi::Stmt& body, const CpuModel& cpu) {
  return WidenMaskedAccesses().mutate(ExpandPlaceholders(cpu).mutate(body));
}

}  // namespace nncc
