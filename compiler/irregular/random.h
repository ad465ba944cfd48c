#pragma once

#include "compiler/irregular/call.h"

namespace nncc::irregular {

constexpr int kRandomBits = 24;
constexpr intptr_t kDrawsOfATask = 4096;

struct Words {
  uint32_t first;
  uint32_t second;
};

/// Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").
/// It needs no wide multiply, which vectors lack.
[[gnu::always_inline]] inline Words encrypt(Words key, Words counter) {
  constexpr int kTurns[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD11BDA;
  const uint32_t keys[] = {key.first, key.second, key.first ^ key.second ^ kParity};
  uint32_t a = counter.first + keys[0];
  uint32_t b = counter.second + keys[1];
#pragma clang loop unroll(full)
  for (uint32_t round = 0; round < 20; ++round) {
    a += b;
    b = (b << kTurns[round % 8] | b >> (32 - kTurns[round % 8])) ^ a;
    if (round % 4 != 3) continue;
    const uint32_t injection = round / 4 + 1;
    a += keys[injection % 3];
    b += keys[(injection + 1) % 3] + injection;
  }
  return {a, b};
}

/// `state` has the seed and the runs so far. They and each of the `names` change the key.
inline void draw(const Extents& extents, const Words* state, const uint32_t* names, intptr_t task,
                 int32_t* result) {
  Words key = encrypt(state[0], state[1]);
  for (int32_t i = 0; i < extents.count; ++i) key = encrypt(key, {names[i], 1});
  const intptr_t first = task * kDrawsOfATask;
  const intptr_t end =
      extents.columns - first < kDrawsOfATask ? extents.columns : first + kDrawsOfATask;
  for (intptr_t i = first; i < end; ++i)
    result[i] = static_cast<int32_t>(encrypt(key, {static_cast<uint32_t>(i), 0}).first >>
                                     (32 - kRandomBits));
}

}  // namespace nncc::irregular
