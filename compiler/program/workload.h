#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/op.h"
#include "compiler/program/view.h"

namespace nncc {

/// What the values of integer weights prove, so that a schedule may use narrow arithmetic.
struct WeightBounds {
  /// No weight's magnitude is larger. One of 64, 127 and INT16_MAX.
  int64_t magnitude = INT16_MAX;
  /// For any input, the magnitude of a sum is below 2 to this power. One of 25, 29 and 32.
  int64_t sum_bits = 32;

  /// The last axis is that of the sums.
  static WeightBounds of(const Tensor& weights);
  bool operator==(const WeightBounds&) const = default;
};

struct Operand {
  Layout layout;
  /// Known at compile time and dense, so a schedule may pack it.
  bool is_constant = false;
  WeightBounds bounds;
  /// Weights of a convolution whose sums may be exact, and must stay so.
  bool is_hand_made = false;
};

/// Whether weights may be stored in a form that is several times as large.
enum class Enlarging : uint8_t {
  Allowed,
  IfLogged,  ///< The library has no room for that, but a schedule from a tuning log still counts.
  Never,
};

/// All that decides a kernel's code, and nothing else: no names, addresses or weight values.
struct Workload {
  enum class Kind : uint8_t {
    Pointwise,       ///< Only pointwise operators, or a copy.
    Pixels,          ///< Only the conversion of an image.
    Anchored,        ///< A tensor expression around an anchor.
    IntegerProduct,  ///< The same around a convolution of 8-bit integers, whose third operand is
                     ///< its zero point.
    Irregular,       ///< An anchor that is no tensor expression.
    Attention,       ///< Three links: a matmul, a softmax and a matmul.
    Pipeline,        ///< Links through which rows pass a few at a time.
  };

  Kind kind = Kind::Pointwise;
  /// The operator that the kernel is built around, in the kinds that have one. Its operands come
  /// first. What is fused after it is in the value of the last stage.
  std::optional<Op> anchor;
  int64_t anchor_operands = 0;
  std::vector<Operand> operands;
  Layout result;
  /// If set, the first operands are its planes, and the last ones the int32 counts of bytes between
  /// their rows. If it is direct, the plane claims the layout of the floats that it stands for.
  std::optional<op::FromPixels> pixels;
  /// Of the kinds that have an expression.
  te::Computation computation;
  /// Each link takes the result of the one before as its first operand, and the operands are all
  /// their others.
  std::vector<Workload> links;
  /// Taking denormals as zero would cause more than a tiny error; see denormals.h.
  bool needs_denormals = false;
  /// It computes in float16 or narrows to it, and must report a value that does not fit.
  bool can_overflow = false;

  // The rest limits its schedules, and is no part of its text.

  /// Those that this build has seen fail on it.
  std::vector<std::string> failed_templates;
  Enlarging enlarging = Enlarging::Allowed;
  /// If above 0, it is a link of a pipeline, which makes its result in about this many strips.
  int64_t strips = 0;

  /// Sets the kind too.
  void set_anchor(const Op& op, int64_t operand_count);

  bool is_irregular() const { return kind == Kind::Irregular; }
  bool is_integer_product() const { return kind == Kind::IntegerProduct; }
  bool is_attention() const { return kind == Kind::Attention; }
  bool is_pipeline() const { return kind == Kind::Pipeline; }
  bool has_expression() const { return !is_irregular() && links.empty(); }
  template <typename Operator>
  const Operator* anchor_as() const {
    return anchor ? std::get_if<Operator>(&*anchor) : nullptr;
  }
};

/// Exact and complete: workloads with the same text are the same.
std::string to_string(const Workload& workload);

/// The sizes that its code is given at run time.
Symbols symbols_of(const Workload& workload);

/// The same work, where some of those sizes have narrower ranges.
Workload narrowed(Workload workload, const Symbols& ranges);

double count_operations(const Workload& workload);

/// Whether its arithmetic is a quantized model's: it reads integers and makes integers, or
/// multiplies them.
bool computes_on_integers(const Workload& workload);
/// Whether it rounds to integers what another order or precision of float arithmetic would change.
bool rounds_inexact_floats(const Workload& workload);

/// Whether it has arithmetic that may be in float16, as opposed to only tensors of that type.
bool allows_half_arithmetic(const Workload& workload);
/// The type of the terms of its last stage's reduction.
DType term_type(const Workload& workload);

/// A few words for a table, such as "conv 3x3/2 64->128 on 56x56".
std::string summarize(const Workload& workload);

}  // namespace nncc
