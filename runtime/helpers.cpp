// What LLVM calls where a target lacks an instruction. A toolchain would bring these, but not every
// one does, and the runner has none. They get the library's name, as do the calls to them.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): there is no C++ library here.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#if defined(_WIN32)

/// Touches each page of a new frame of `rax` bytes, so that Windows grows the stack.
extern "C" [[gnu::naked]] void ___chkstk_ms() {
  __asm__(R"(
    push %rax
    push %rcx
    lea 24(%rsp), %rcx
  1:
    cmp $4096, %rax
    jb 2f
    sub $4096, %rcx
    sub $4096, %rax
    test %eax, (%rcx)
    jmp 1b
  2:
    sub %rax, %rcx
    test %eax, (%rcx)
    pop %rcx
    pop %rax
    ret
  )");
}

#elif defined(__arm__)

namespace {

/// These come back in r0 and r1, and in r0 to r3: the quotient, then the remainder.
using Pair32 = uint32_t __attribute__((vector_size(8)));
using Pair64 = uint64_t __attribute__((vector_size(16)));

constexpr double kTwoTo32 = 4294967296.0;

template <typename Pair, typename T>
Pair divide(T dividend, T divisor) {
  T quotient = 0;
  if (divisor == 0 || dividend < divisor) return Pair{quotient, dividend};
  for (int shift = __builtin_clzg(divisor) - __builtin_clzg(dividend); shift >= 0; --shift) {
    if (dividend < divisor << shift) continue;
    dividend -= divisor << shift;
    quotient |= T{1} << shift;
  }
  return Pair{quotient, dividend};
}

template <typename Pair, typename Unsigned, typename Signed>
Pair divide_signed(Signed dividend, Signed divisor) {
  const auto negated_if = [](bool negates, Unsigned x) -> Unsigned { return negates ? 0 - x : x; };
  const Pair result =
      divide<Pair>(negated_if(dividend < 0, dividend), negated_if(divisor < 0, divisor));
  return Pair{negated_if((dividend < 0) != (divisor < 0), result[0]),
              negated_if(dividend < 0, result[1])};
}

double to_double(uint64_t x) {
  return static_cast<uint32_t>(x >> 32U) * kTwoTo32 + static_cast<uint32_t>(x);
}

float to_float(uint64_t x) {
  // The bits that a double would round away become one sticky bit, so that there is one rounding.
  constexpr uint64_t kLost = 0x7ff;
  if (x >> 53U != 0 && (x & kLost) != 0) x = (x & ~kLost) | (kLost + 1);
  return static_cast<float>(to_double(x));
}

uint64_t to_unsigned(double x) {
  const auto high = static_cast<uint32_t>(x / kTwoTo32);
  return uint64_t{high} << 32U | static_cast<uint32_t>(x - high * kTwoTo32);
}

uint64_t to_signed(double x) { return x < 0 ? 0 - to_unsigned(-x) : to_unsigned(x); }
uint64_t magnitude(int64_t x) { return x < 0 ? 0 - static_cast<uint64_t>(x) : x; }

}  // namespace

// The run-time ABI passes everything in core registers, also where the platform does not.
#define NNCC_AEABI extern "C" __attribute__((pcs("aapcs")))

NNCC_AEABI Pair32 __aeabi_uidivmod(uint32_t a, uint32_t b) { return divide<Pair32>(a, b); }
NNCC_AEABI Pair64 __aeabi_uldivmod(uint64_t a, uint64_t b) { return divide<Pair64>(a, b); }
NNCC_AEABI Pair32 __aeabi_idivmod(int32_t a, int32_t b) {
  return divide_signed<Pair32, uint32_t>(a, b);
}
NNCC_AEABI Pair64 __aeabi_ldivmod(int64_t a, int64_t b) {
  return divide_signed<Pair64, uint64_t>(a, b);
}
NNCC_AEABI uint32_t __aeabi_uidiv(uint32_t a, uint32_t b) { return __aeabi_uidivmod(a, b)[0]; }
NNCC_AEABI uint32_t __aeabi_idiv(int32_t a, int32_t b) { return __aeabi_idivmod(a, b)[0]; }

// Unwind tables refer to these only to have an unwinder linked, which a program need not have. One
// that does calls its own, by the number in the table.
extern "C" void __aeabi_unwind_cpp_pr0() {}
extern "C" void __aeabi_unwind_cpp_pr1() {}

NNCC_AEABI double __aeabi_ul2d(uint64_t x) { return to_double(x); }
NNCC_AEABI float __aeabi_ul2f(uint64_t x) { return to_float(x); }
NNCC_AEABI double __aeabi_l2d(int64_t x) { return (x < 0 ? -1 : 1) * to_double(magnitude(x)); }
NNCC_AEABI float __aeabi_l2f(int64_t x) { return (x < 0 ? -1.0F : 1.0F) * to_float(magnitude(x)); }
NNCC_AEABI uint64_t __aeabi_d2ulz(double x) { return to_unsigned(x); }
NNCC_AEABI uint64_t __aeabi_f2ulz(float x) { return to_unsigned(x); }
NNCC_AEABI uint64_t __aeabi_d2lz(double x) { return to_signed(x); }
NNCC_AEABI uint64_t __aeabi_f2lz(float x) { return to_signed(x); }

#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
