#pragma once

#include "runtime/arguments.h"
#include "runtime/executor.h"

namespace nncc::runtime {

/// Follows a program's instructions: arithmetic on sizes, jumps, checks and calls of kernels.
struct Interpreter {
  Executor executor;
  const Variant* variant = nullptr;
  intptr_t position = 0;
  Message error;

  int64_t* sizes() const { return reinterpret_cast<int64_t*>(executor.bases[kSizesBase]); }

  nncc_status run(intptr_t first, intptr_t end) {
    nncc_status status = NNCC_OK;
    for (position = first; position < end && status == NNCC_OK;) status = step();
    return status;
  }

  nncc_status step() {
    const auto& [opcode, target, left, right, message] = variant->instructions[position++];
    char** const bases = executor.bases;
    switch (opcode) {
      case kCall:
        executor.execute(variant->calls[target]);
        break;
      case kCallSized:
        call_with(variant->calls[target], static_cast<intptr_t>(sizes()[left]));
        break;
      case kSet:
        sizes()[target] = left;
        break;
      case kLoadByte:
        sizes()[target] = static_cast<unsigned char>(bases[left][right]);
        break;
      case kLoadInt32:
        sizes()[target] = load<int32_t>(bases[left] + right);
        break;
      case kLoadInt64:
        sizes()[target] = load<int64_t>(bases[left] + right);
        break;
      case kPoint:
        bases[target] = bases[left] + sizes()[right];
        break;
      case kJumpUnless:
        if (sizes()[left] >= sizes()[right]) position = target;
        break;
      case kRequire:
        if (sizes()[left] <= sizes()[right]) break;
        explain(message, sizes()[left], sizes()[right]);
        return static_cast<nncc_status>(target);
      case kClear:
      case kRestore:
        fill(bases[kArenaBase] + target, opcode == kClear ? nullptr : bases[kWeightsBase] + left,
             right);
        break;
      default:
        sizes()[target] = combine(opcode, sizes()[left], sizes()[right]);
    }
    return NNCC_OK;
  }

 private:
  template <typename T>
  static T load(const char* address) {
    T value = 0;
    __builtin_memcpy_inline(&value, address, sizeof(T));
    return value;
  }

  /// Formulas are computed before it is known whether they count, so nothing here may trap.
  static int64_t combine(intptr_t opcode, int64_t a, int64_t b) {
    if (opcode == kAdd) return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
    if (opcode == kMultiply) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    if (opcode != kDivide) return (a < b) == (opcode == kMin) ? a : b;
    return b <= 1 ? a : a / b - (a % b < 0 ? 1 : 0);
  }

  static void fill(char* target, const char* source, intptr_t bytes) {
    for (intptr_t i = 0; i < bytes; ++i) target[i] = source != nullptr ? source[i] : '\0';
  }

  void call_with(const Call& call, intptr_t tasks) {
    const bool is_short = tasks / kLeastSharedGrains < call.grain;
    if (tasks > 0)
      executor.execute({call.function, call.operands, tasks, is_short ? tasks : call.grain});
  }

  void explain(const char* message, int64_t left, int64_t right) {
    for (const char* c = message; c != nullptr && *c != '\0'; ++c) {
      if (*c == kLeftValue || *c == kRightValue) {
        error << (*c == kLeftValue ? left : right);
      } else {
        error << *c;
      }
    }
  }
};

}  // namespace nncc::runtime
