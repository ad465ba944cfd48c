#pragma once

#include <string>
#include <string_view>

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

/// Control flow has no graphs of its own. A node is in a loop if it depends on that loop's
/// iteration or carried values, and in a branch if nothing else needs it: ir/regions.h works that
/// out.
namespace nncc::op {

/// A small tensor whose elements are formulas over one denominator, such as a shape.
struct Sizes {
  static constexpr std::string_view kName = "sizes";
  TensorType type;
  Formulas numerators;
  int64_t denominator = 1;

  static void fields(auto& self, auto&& visit) {
    visit("type", self.type);
    visit("numerators", self.numerators);
    visit("denominator", self.denominator);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Gives a symbol the value of its operand, a rank-0 bool, int32 or int64. The run fails with
/// `message` if that is out of the symbol's range. No node reads its result.
struct Measure {
  static constexpr std::string_view kName = "measure";
  Symbol symbol;
  std::string message;

  static void fields(auto& self, auto&& visit) {
    visit("symbol", self.symbol);
    visit("message", self.message);
  }
  TensorType infer(TensorTypes inputs) const;
};

/// Its first operand if `when` is 1, and its second if that is 0. Only that one is computed.
struct Choose {
  static constexpr std::string_view kName = "choose";
  Formula when;

  static void fields(auto& self, auto&& visit) { visit("when", self.when); }
  TensorType infer(TensorTypes inputs) const;
};

/// Starts a loop of at most `count` iterations, which `symbol` numbers from 0.
struct Loop {
  static constexpr std::string_view kName = "loop";
  Symbol symbol;
  Dim count;

  static void fields(auto& self, auto&& visit) {
    visit("symbol", self.symbol);
    visit("count", self.count);
  }
  TensorType infer(TensorTypes inputs) const;
};

/// A value at the start of an iteration. Operands: the Loop, and the value before the first. Where
/// its sizes change from one iteration to the next, `type` has symbols that follow them.
struct Carried {
  static constexpr std::string_view kName = "carried";
  int64_t index = 0;
  TensorType type;

  static void fields(auto& self, auto&& visit) {
    visit("index", self.index);
    visit("type", self.type);
  }
  TensorType infer(TensorTypes inputs) const;
};

/// Operands: the Loop, its `carried` Carried nodes, their next values, and values to stack. The
/// Loop stands in for any that nothing needs. An iteration in which `when` is 0 ends the loop and
/// counts for nothing.
struct EndLoop {
  static constexpr std::string_view kName = "end_loop";
  Formula when = 1;
  int64_t carried = 0;

  static void fields(auto& self, auto&& visit) {
    visit("when", self.when);
    visit("carried", self.carried);
  }
  TensorType infer(TensorTypes inputs) const;

  /// Which operand becomes result number `index`.
  int64_t operand_of(int64_t index) const { return 1 + carried + index; }
};

/// Of an EndLoop: the last values of what it carries, and then its stacks. A stack has room for all
/// `count` iterations on its first axis, and the rows of those that did not run hold anything.
struct LoopResult {
  static constexpr std::string_view kName = "loop_result";
  int64_t index = 0;
  TensorType type;

  static void fields(auto& self, auto&& visit) { Carried::fields(self, visit); }
  TensorType infer(TensorTypes inputs) const;
};

}  // namespace nncc::op
