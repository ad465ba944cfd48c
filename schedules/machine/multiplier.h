#pragma once

#include "schedules/machine/multiply_units.h"

namespace nncc {

/// A CPU as it multiplies with one of its units.
struct Multiplier {
  const MultiplyUnit* unit = nullptr;
  /// With the rate, the latency and the registers of that unit.
  CpuModel cpu;
  /// Of single registers, however wide vectors are.
  double shuffles_per_cycle = 1;

  static Multiplier of(const MultiplyUnit& unit, const CpuModel& cpu) {
    Multiplier multiplier{&unit, cpu, cpu.fmas_per_cycle};
    multiplier.cpu.fmas_per_cycle =
        unit.costs.rate *
        (unit.costs.widens_integers ? cpu.integer_multiplies_per_cycle : cpu.fmas_per_cycle);
    multiplier.cpu.fma_latency = unit.costs.latency.value_or(cpu.fma_latency);
    multiplier.cpu.spare_registers = unit.costs.spare_registers;
    multiplier.cpu.registers -= unit.costs.reserved_registers;
    return multiplier;
  }
  static Multiplier of_floats(const CpuModel& cpu, DType terms = DType::Float32) {
    return of(float_unit(cpu, terms), cpu);
  }

  /// The columns of a vector.
  int64_t lanes() const { return cpu.lanes(unit->sum); }
  Multiplier with_lanes(int64_t wanted) const {
    return {unit, cpu.with_vector_bytes(wanted * byte_size(unit->sum)), shuffles_per_cycle};
  }
  bool picks_words() const { return unit->picked_words > 1; }
};

}  // namespace nncc
