#pragma once

#include <cstdint>
#include <string>

namespace nncc {

/// What schedules know of a CPU. Rates are per core and per cycle.
struct CpuModel {
  /// Halide's name for the instruction set, such as "x86-64-linux-avx2-fma".
  std::string halide_target;
  /// float32 elements in a vector register.
  int64_t lanes = 8;
  int64_t registers = 16;
  bool has_fma = true;
  /// An FMA can multiply by one lane of a register, as on NEON.
  bool has_lane_fma = false;
  /// False where LLVM would load for all unrolled steps at once, and spill.
  bool unrolls_products = true;
  /// There are vector instructions for floor, ceil and round.
  bool has_rounding = true;
  /// And for float16 to float32.
  bool widens_float16 = false;
  /// Instructions for a Dot: pmaddwd, pmaddubsw, vpdpbusd and sdot.
  bool has_pair_dots = false;
  bool has_saturating_dots = false;
  bool has_unsigned_dots = false;
  bool has_signed_dots = false;
  /// Intel's AMX, which multiplies whole tiles of 8-bit integers.
  bool has_tile_dots = false;
  /// A non-temporal prefetch fills L2 too, as on AMD's cores.
  bool streams_through_l2 = false;

  double fmas_per_cycle = 2;
  double fma_latency = 4;
  double loads_per_cycle = 2;
  int64_t l1_bytes = int64_t{32} << 10;
  /// The share of one core.
  int64_t l2_bytes = int64_t{512} << 10;
  /// What a layer may read and write in all, and still find in the last cache.
  int64_t cached_bytes = int64_t{6} << 20;
  double l2_bytes_per_cycle = 24;
  double l3_bytes_per_cycle = 14;
  double memory_bytes_per_cycle = 6;

  /// Of 512 bits, as with AVX-512. This follows `lanes` and not the instruction set, so it also
  /// holds where a vector is several narrower registers.
  bool has_wide_vectors() const { return lanes >= 16; }
  /// As on Arm's little cores, where a load holds up the FMAs around it.
  bool loads_stall() const { return has_lane_fma && loads_per_cycle < 1; }
  int64_t vector_bytes() const { return 4 * lanes; }
  /// A broadcast and, without FMAs, a product need one register each, however wide vectors are.
  int64_t spare_registers() const { return has_fma ? 1 : 2; }

  /// This CPU as it computes on vectors of another width: on parts of registers, or on several.
  CpuModel with_lanes(int64_t wanted) const {
    const int64_t parts = wanted > lanes ? wanted / lanes : 1;
    CpuModel model = *this;
    model.lanes = wanted;
    model.registers = (registers - spare_registers()) / parts + spare_registers();
    model.fmas_per_cycle /= static_cast<double>(parts);
    model.loads_per_cycle /= static_cast<double>(parts);
    return model;
  }
};

constexpr int64_t kCacheLine = 64;
/// The clock at which estimated cycles are shown as times.
constexpr double kNominalHertz = 2e9;

}  // namespace nncc
