#include "codegen/target/boards.h"
#include "driver/commands/commands.h"
#include "driver/table.h"

namespace nncc {

ExitStatus targets_command(const Options&) {
  Rows platforms = {{"-mtriple", "default -mcpu", "for"}};
  for (const SupportedPlatform& row : supported_platforms()) {
    platforms.push_back(
        {std::string(row.triple), std::string(row.default_cpu), std::string(row.purpose)});
  }
  print_table(platforms, "<<<");
  fmt::print("\n");
  print_table({{"-mcpu", "for"},
               {"x86-64", "Any 64-bit PC"},
               {"x86-64-v2", "Atom, Celeron and Pentium; PCs from 2009 on"},
               {"x86-64-v3", "AVX2: most PCs from 2013 on"},
               {"x86-64-v4", "AVX-512: Xeon Scalable, Zen 4 and later"},
               {"x86-64-v2,x86-64-v3,x86-64-v4", "One library for all of those"},
               {"cortex-a7", "Raspberry Pi 2, Allwinner H3, i.MX 6UL and i.MX 7"},
               {"cortex-a8", "BeagleBone Black"},
               {"cortex-a9", "i.MX 6, Zynq-7000"},
               {"cortex-a53", "Raspberry Pi 3 and Zero 2, i.MX 8M, low-end phones"},
               {"cortex-a55", "RK3566 and RK3568, i.MX 93"},
               {"cortex-a57", "Jetson Nano"},
               {"cortex-a72", "Raspberry Pi 4, RK3399, AWS Graviton"},
               {"cortex-a76", "Raspberry Pi 5, RK3588, most phones from 2019 on"},
               {"cortex-a53,cortex-a76", "One library for all 64-bit Android phones"},
               {"cortex-a78", "Jetson Orin"},
               {"neoverse-n1", "AWS Graviton2, Ampere Altra"},
               {"neoverse-v1", "AWS Graviton3"},
               {"apple-a13", "iPhone 11 and later"},
               {"apple-m1", "Macs with Apple silicon"},
               {"native", "This machine"}},
              "<<");
  fmt::print("\n");
  Rows named = {{"-mcpu", "board", "CPU", "cores", "GHz"}};
  for (const Board& board : boards()) {
    named.push_back({std::string(board.name), std::string(board.title), std::string(board.cpu),
                     std::to_string(board.cores), fmt::format("{:.1f}", board.gigahertz)});
  }
  print_table(named, "<<<>>");
  fmt::print(
      "\nA board gets its CPU's instructions, and is planned and estimated for its own caches and "
      "memory.\n");
  fmt::print("Any other x86-64 or Arm application CPU that LLVM knows works too.\n");
  return ExitStatus::Done;
}

}  // namespace nncc
