#pragma once

#include <stddef.h>
#include <stdint.h>

namespace nncc::runtime {

/// XXH64 with a seed of 0, of one or more whole stripes. Its four lanes keep a core's multiplier
/// busy, and it needs no instruction beyond any target's baseline.
class Checksum {
 public:
  static constexpr size_t kStripeBytes = 32;

  /// `bytes` may have any alignment.
  void add(const char* bytes, size_t count) {
    // In registers, since the bytes might be the members for all that a compiler knows.
    auto [a, b, c, d] = lanes_;
    for (const char* const end = bytes + count; bytes < end; bytes += kStripeBytes) {
      a = mix(a, word_at(bytes));
      b = mix(b, word_at(bytes + 8));
      c = mix(c, word_at(bytes + 16));
      d = mix(d, word_at(bytes + 24));
    }
    lanes_ = {a, b, c, d};
    length_ += count;
  }

  uint64_t value() const {
    const auto [a, b, c, d] = lanes_;
    uint64_t hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
    hash = merge(merge(merge(merge(hash, a), b), c), d) + length_;
    hash = (hash ^ (hash >> 33U)) * kPrime2;
    hash = (hash ^ (hash >> 29U)) * kPrime3;
    return hash ^ (hash >> 32U);
  }

  /// All targets are little-endian.
  [[gnu::always_inline]] static uint64_t word_at(const char* bytes) {
    uint64_t word = 0;
    __builtin_memcpy(&word, bytes, sizeof(word));
    return word;
  }

 private:
  static constexpr uint64_t kPrime1 = 0x9e3779b185ebca87;
  static constexpr uint64_t kPrime2 = 0xc2b2ae3d27d4eb4f;
  static constexpr uint64_t kPrime3 = 0x165667b19e3779f9;
  static constexpr uint64_t kPrime4 = 0x85ebca77c2b2ae63;

  [[gnu::always_inline]] static uint64_t rotated(uint64_t word, unsigned bits) {
    return (word << bits) | (word >> (64U - bits));
  }
  [[gnu::always_inline]] static uint64_t mix(uint64_t lane, uint64_t word) {
    return rotated(lane + word * kPrime2, 31) * kPrime1;
  }
  static uint64_t merge(uint64_t hash, uint64_t lane) {
    return (hash ^ mix(0, lane)) * kPrime1 + kPrime4;
  }

  struct Lanes {
    uint64_t a, b, c, d;
  };
  Lanes lanes_ = {kPrime1 + kPrime2, kPrime2, 0, 0 - kPrime1};
  uint64_t length_ = 0;
};

}  // namespace nncc::runtime
