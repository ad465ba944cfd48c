#pragma once

#include <functional>
#include "compiler/ir/builder.h"

/// Conditions are formulas that are 1 or 0, as Builder::condition gives them.
namespace nncc::compose {

/// While it lives, new checks count only where `when` is 1.
class Guard {
 public:
  Guard(Builder& builder, const Formula& when) : builder_(builder), outer_(builder.guard()) {
    builder.set_guard(min(outer_, when));
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { builder_.set_guard(outer_); }

 private:
  Builder& builder_;
  Formula outer_;
};

/// The two may differ in their sizes.
Value choose(Builder& builder, const Formula& when, Value yes, Value no);

/// Calls only the one that is taken, if that is known.
Values branch(Builder& builder, const Formula& when, const std::function<Values()>& yes,
              const std::function<Values()>& no);

}  // namespace nncc::compose
