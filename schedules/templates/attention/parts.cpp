#include "schedules/templates/attention/parts.h"

#include <limits>

namespace nncc::attention {
namespace {

constexpr DType kFloat = DType::Float32;
/// Of the stages that op::Softmax is lowered to.
constexpr te::Source kPowersStage{1, true};

bool applies(const te::Expr& node, ScalarOp op) {
  return node->kind == te::Kind::Apply && node->op == op;
}

te::Expr real(double value) { return te::literal(kFloat, value); }

te::Expr is_nan(const te::Expr& x) {
  return te::apply(ScalarOp::Not, {te::apply(ScalarOp::Equal, {x, x})});
}

bool is_softmax_itself(const te::Expr& node) {
  return applies(node, ScalarOp::Multiply) && node->args[0]->is_load() &&
         node->args[0]->source == kPowersStage;
}

/// What is fused after a softmax.
enum class Epilogue : uint8_t { Nothing, Casts, ZeroForNan, Other };

Epilogue epilogue_of(const te::Expr& node) {
  if (is_softmax_itself(node)) return Epilogue::Nothing;
  if (node->kind == te::Kind::Cast && is_float(node->dtype))
    return std::max(epilogue_of(node->args[0]), Epilogue::Casts);
  if (!applies(node, ScalarOp::Select) || !applies(node->args[0], ScalarOp::Not))
    return Epilogue::Other;
  const te::Expr& test = node->args[0]->args[0];
  const te::Expr& instead = node->args[1];
  const te::Expr& x = node->args[2];
  const bool guards = applies(test, ScalarOp::Equal) && test->args[0].get() == x.get() &&
                      test->args[1].get() == x.get() && instead->kind == te::Kind::Literal &&
                      instead->real == 0;
  return guards ? std::max(epilogue_of(x), Epilogue::ZeroForNan) : Epilogue::Other;
}

Epilogue epilogue_of(const Workload& attention) {
  return epilogue_of(attention.links[1].computation.result().value);
}

/// Builds one part, whose tensors are matrices behind some axes of size 1.
class PartBuilder {
 public:
  PartBuilder(int64_t rank, Dim rows) : rank_(rank), rows_(std::move(rows)) {}

  Shape matrix(const Dim& rows, const Dim& columns) const {
    Shape sizes(rank_ - 2, 1);
    sizes.insert(sizes.end(), {rows, columns});
    return sizes;
  }

  /// As float32. Its column is the part's own, or else that of the reduction.
  te::Expr read(const Home& home, DType dtype, const Dim& columns, bool is_reduced = false) {
    te::Exprs at = te::axes(rank_);
    if (is_reduced) at.back() = te::axis(rank_);
    const Layout layout = Layout::dense(dtype, matrix(rows_, columns));
    return te::cast(kFloat, te::load_broadcast(add_operand(layout, home), dtype, layout.sizes, at));
  }
  te::Expr read_one(Kept what, bool is_earlier = false) {
    return read(InScratch{what, is_earlier}, kFloat, 1);
  }

  te::Source add_operand(const Layout& layout, Home home) {
    part_.workload.operands.push_back({layout});
    part_.operands.push_back(std::move(home));
    return te::operand(std::ssize(part_.operands) - 1);
  }

  Workload& workload() { return part_.workload; }

  Part finish(Home home, const Layout& layout, const te::Expr& value,
              std::optional<te::Reduction> reduction = std::nullopt) {
    part_.result = std::move(home);
    part_.workload.result = layout;
    part_.workload.computation = te::single_stage({layout.sizes, value, std::move(reduction)});
    return std::move(part_);
  }
  Part keep(const Home& home, const Dim& columns, const te::Expr& value,
            std::optional<te::Reduction> reduction = std::nullopt) {
    return finish(home, Layout::dense(value->dtype, matrix(rows_, columns)), value,
                  std::move(reduction));
  }

 private:
  int64_t rank_;
  Dim rows_;
  Part part_;
};

class BlockParts {
 public:
  BlockParts(const Workload& attention, KeyBlock block)
      : links_(attention.links), block_(std::move(block)), epilogue_(epilogue_of(attention)) {}

  std::vector<Part> all() const {
    std::vector<Part> parts = {scores(), largest(), powers()};
    if (block_.carries) parts.push_back(carried());
    parts.push_back(sum());
    if (!scales_output()) parts.push_back(weights());
    parts.push_back(output());
    return parts;
  }

  std::vector<Part> merging() const {
    const auto of_block = [](PartBuilder& part, Kept what, const Dim& columns = 1) {
      return part.read(OfBlock{what}, kFloat, columns);
    };
    const auto added = [&](PartBuilder& part) {
      const te::Expr sum = of_block(part, Kept::Sum);
      return sum * power_below_largest(part, of_block(part, Kept::Largest));
    };
    PartBuilder largest = for_softmax();
    const te::Expr before = largest.read_one(Kept::Largest, true);
    const te::Expr most = te::max(before, of_block(largest, Kept::Largest));
    PartBuilder sum = for_softmax();
    const te::Expr carried_sum = sum.read_one(Kept::Carried);
    const te::Expr total = carried_sum + added(sum);
    PartBuilder output = for_softmax();
    const Dim& columns = links_[2].result.sizes.back();
    const te::Expr inverse = inverse_of_sum(output);
    const te::Expr earlier = earlier_share(output, inverse, columns);
    const te::Expr share = guarded(added(output) * inverse);
    const te::Expr mean = earlier + of_block(output, Kept::Output, columns) * share;
    return {largest.keep(InScratch{Kept::Largest}, 1, most), carried(),
            sum.keep(InScratch{Kept::Sum}, 1, total),
            output.keep(InScratch{Kept::Output}, columns, mean)};
  }

 private:
  /// Which of a tensor's last two axes has the keys.
  enum class Keys : uint8_t { Nowhere, InColumns, InRows };

  /// Dividing the few outputs by the sum saves a pass over the many weights. In float16 their sums
  /// could overflow before that.
  bool scales_output() const {
    return epilogue_ == Epilogue::Nothing && term_type(links_[2]) == kFloat &&
           links_[1].result.dtype == kFloat;
  }
  DType score_type() const { return links_[0].result.dtype; }
  PartBuilder for_link(int64_t link) const {
    PartBuilder part(links_[link].result.rank(), block_.queries);
    part.workload().can_overflow = links_[link].can_overflow;
    return part;
  }
  PartBuilder for_softmax() const { return {2, block_.queries}; }

  /// The block's part of a tensor of `link`, and where that is.
  std::pair<Layout, InKernel> cut(int64_t link, const Layout& whole, Keys keys,
                                  bool has_queries = true) const {
    const Shape& result = links_[link].result.sizes;
    InKernel home{.layout = whole, .heads = {result.begin(), result.end() - 2}};
    Shape sizes = whole.sizes;
    std::fill(sizes.begin(), sizes.end() - 2, 1);
    const auto narrow = [&](int64_t axis, const Dim& size, Dim& stride) {
      stride = whole.strides.end()[axis];
      if (sizes.end()[axis] != 1) sizes.end()[axis] = size;
    };
    if (has_queries) narrow(-2, block_.queries, home.query_stride);
    if (keys != Keys::Nowhere) narrow(keys == Keys::InRows ? -2 : -1, block_.keys, home.key_stride);
    return {Layout::strided(whole.dtype, sizes, whole.strides), home};
  }

  void add_operand(PartBuilder& part, int64_t link, int64_t operand, Keys keys) const {
    const bool is_right_matrix = link != 1 && operand == 1;
    auto [layout, home] = cut(link, links_[link].operands[operand].layout, keys, !is_right_matrix);
    home.operand = operand;
    for (int64_t before = 0; before < link; ++before)
      *home.operand += std::ssize(links_[before].operands) - 1;
    part.add_operand(layout, home);
  }

  Part scores() const {
    const Workload& link = links_[0];
    PartBuilder part = for_link(0);
    part.workload().set_anchor(link.anchor.value(), link.anchor_operands);
    for (int64_t i = 0; i < std::ssize(link.operands); ++i)
      add_operand(part, 0, i, i == 0 ? Keys::Nowhere : Keys::InColumns);
    const te::Stage& stage = link.computation.result();
    const Layout& values = links_[2].operands[1].layout;
    const bool can_fetch = block_.has_few_queries && values.sizes.back().is_constant() &&
                           values.strides.back() == 1 &&
                           values.strides.end()[-2] == values.sizes.back();
    if (can_fetch) add_operand(part, 2, 1, Keys::InRows);
    Part scores = part.keep(InScratch{Kept::Scores}, block_.keys, stage.value, stage.reduction);
    scores.fetches_values = can_fetch;
    return scores;
  }

  /// A NaN spoils its row through the sum.
  Part largest() const {
    PartBuilder part = for_softmax();
    const te::Reduction of_row{ScalarOp::Max,
                               {block_.keys},
                               part.read(InScratch{Kept::Scores}, score_type(), block_.keys, true),
                               /*keeps_nan=*/false};
    te::Expr value = te::reduced(kFloat);
    if (block_.carries) value = te::max(value, part.read_one(Kept::Largest, true));
    return part.keep(InScratch{Kept::Largest}, 1, value, of_row);
  }

  static te::Expr power_below_largest(PartBuilder& part, const te::Expr& x) {
    return te::apply(ScalarOp::ExpOfNegative, {x - part.read_one(Kept::Largest)});
  }

  /// They take the place of the scores if that is large enough.
  InScratch powers_home() const { return {score_type() == kFloat ? Kept::Scores : Kept::Powers}; }
  InScratch weights_home() const {
    return links_[1].result.dtype == kFloat ? powers_home() : InScratch{Kept::Weights};
  }

  Part powers() const {
    PartBuilder part = for_softmax();
    // They finish the product of the scores, and need be no more exact than that.
    part.workload().anchor = links_[0].anchor;
    const te::Expr score = part.read(InScratch{Kept::Scores}, score_type(), block_.keys);
    return part.keep(powers_home(), block_.keys, power_below_largest(part, score));
  }

  Part carried() const {
    PartBuilder part = for_softmax();
    const te::Expr sum = part.read_one(Kept::Sum, true);
    const te::Expr before = part.read_one(Kept::Largest, true);
    return part.keep(InScratch{Kept::Carried}, 1, sum * power_below_largest(part, before));
  }

  Part sum() const {
    PartBuilder part = for_softmax();
    const te::Reduction of_row{
        ScalarOp::Add, {block_.keys}, part.read(powers_home(), kFloat, block_.keys, true)};
    te::Expr value = te::reduced(kFloat);
    if (block_.carries) value = value + part.read_one(Kept::Carried);
    return part.keep(InScratch{Kept::Sum}, 1, value, of_row);
  }

  /// A row that is wholly masked is NaN, but a later block may still have a key for it. Without any
  /// keys the output is an empty sum.
  te::Expr inverse_of_sum(PartBuilder& part) const {
    const te::Expr sum = part.read_one(Kept::Sum);
    te::Expr inverse = real(1) / sum;
    if (!block_.is_last)
      return te::select(te::apply(ScalarOp::Equal, {sum, real(0)}), real(0), inverse);
    const Dim& keys = links_[0].result.sizes.back();
    if (keys.lowest() > 0) return inverse;
    return te::select(te::less(0, keys), inverse, real(0));
  }

  Part weights() const {
    const Workload& link = links_[1];
    PartBuilder part = for_link(1);
    const te::Expr power = part.read(powers_home(), kFloat, block_.keys);
    for (int64_t i = 1; i < std::ssize(link.operands); ++i)
      add_operand(part, 1, i, Keys::InColumns);
    const te::Expr share = power * inverse_of_sum(part);
    const auto replace = [&](const te::Expr& node) -> std::optional<te::Expr> {
      return is_softmax_itself(node) ? std::optional(te::cast(node->dtype, share)) : std::nullopt;
    };
    return part.keep(weights_home(), block_.keys,
                     te::rewrite(link.computation.result().value, replace));
  }

  te::Expr guarded(const te::Expr& share) const {
    return epilogue_ == Epilogue::ZeroForNan ? te::select(is_nan(share), real(0), share) : share;
  }

  /// What the earlier blocks add to the output.
  te::Expr earlier_share(PartBuilder& part, const te::Expr& inverse, const Dim& columns) const {
    const te::Expr share = guarded(part.read_one(Kept::Carried) * inverse);
    const te::Expr earlier = part.read(InScratch{Kept::Output, true}, kFloat, columns);
    return te::apply(ScalarOp::MultiplyLoosely, {earlier, share});
  }

  /// Of all keys so far.
  te::Expr mean_of_values(PartBuilder& part, const Dim& columns) const {
    te::Expr mean = te::cast(kFloat, te::reduced(term_type(links_[2])));
    if (!scales_output() && !block_.carries) return mean;
    const te::Expr inverse = inverse_of_sum(part);
    if (scales_output()) mean = mean * inverse;
    if (!block_.carries) return mean;
    return mean + earlier_share(part, inverse, columns);
  }

  Part output() const {
    const Workload& link = links_[2];
    PartBuilder part = for_link(2);
    part.workload().set_anchor(link.anchor.value(), link.anchor_operands);
    part.add_operand(
        Layout::dense(link.operands[0].layout.dtype, part.matrix(block_.queries, block_.keys)),
        weights_home());
    for (int64_t i = 1; i < (block_.is_last ? std::ssize(link.operands) : 2); ++i)
      add_operand(part, 2, i, i == 1 ? Keys::InRows : Keys::Nowhere);
    const te::Stage& stage = link.computation.result();
    te::Reduction reduction = stage.reduction.value();
    reduction.extents = {block_.keys};
    const Dim& columns = link.result.sizes.back();
    const te::Expr mean = mean_of_values(part, columns);
    if (!block_.is_last) return part.keep(InScratch{Kept::Output}, columns, mean, reduction);

    const auto replace = [&](const te::Expr& node) -> std::optional<te::Expr> {
      if (node->kind != te::Kind::Reduced) return std::nullopt;
      return scales_output() || block_.carries ? te::cast(node->dtype, mean) : node;
    };
    const auto [layout, home] = cut(2, link.result, Keys::Nowhere);
    return part.finish(home, layout, te::rewrite(stage.value, replace), reduction);
  }

  const std::vector<Workload>& links_;
  KeyBlock block_;
  Epilogue epilogue_;
};

}  // namespace

bool has_running_softmax(const Workload& attention) {
  return epilogue_of(attention) != Epilogue::Other;
}

std::vector<Part> starting_parts(const Workload& attention, const Dim& queries) {
  const auto filled = [&](Kept what, const Dim& columns, double value) {
    return PartBuilder(2, queries).keep(InScratch{what, /*is_earlier=*/true}, columns, real(value));
  };
  // Below a finite number, the powers of masked scores are 0 and not NaN.
  return {filled(Kept::Largest, 1, std::numeric_limits<float>::lowest()), filled(Kept::Sum, 1, 0),
          filled(Kept::Output, attention.result.sizes.back(), 0)};
}

std::vector<Part> parts_of(const Workload& attention, const KeyBlock& block) {
  return BlockParts(attention, block).all();
}

std::vector<Part> handing_parts(const Workload& attention, const Dim& queries) {
  const auto copied = [&](Kept what, const Dim& columns) {
    PartBuilder part(2, queries);
    const te::Expr value = part.read(InScratch{what}, kFloat, columns);
    return part.keep(OfBlock{what}, columns, value);
  };
  return {copied(Kept::Largest, 1), copied(Kept::Sum, 1),
          copied(Kept::Output, attention.result.sizes.back())};
}

std::vector<Part> merging_parts(const Workload& attention, const Dim& queries) {
  return BlockParts(attention, {queries, 1, false, true}).merging();
}

}  // namespace nncc::attention
