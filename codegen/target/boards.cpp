#include "codegen/target/boards.h"

#include <cctype>

namespace nncc {
namespace {

// Of boards with two kinds of cores, only the big ones count. Bandwidths are estimates.
constexpr Board kBoards[] = {
    {"pi2", "Raspberry Pi 2", "cortex-a7", 4, 0.9, 256, 512, 1, 1.6},
    {"pi3", "Raspberry Pi 3", "cortex-a53", 4, 1.2, 256, 512, 1.6, 2.2},
    {"pi-zero2", "Raspberry Pi Zero 2 W", "cortex-a53", 4, 1.0, 256, 512, 1.5, 2.2},
    {"pi4", "Raspberry Pi 4", "cortex-a72", 4, 1.8, 512, 1024, 4.1, 4.5},
    {"pi5", "Raspberry Pi 5", "cortex-a76", 4, 2.4, 512, 2048, 11, 12},
    {"beaglebone", "BeagleBone Black", "cortex-a8", 1, 1.0, 256, 256, 0.7, 0.7},
    {"h3", "Allwinner H3", "cortex-a7", 4, 1.2, 256, 512, 1, 1.6},
    {"imx6", "i.MX 6Quad", "cortex-a9", 4, 1.0, 256, 1024, 0.8, 2},
    {"imx6ul", "i.MX 6UltraLite", "cortex-a7", 1, 0.528, 128, 128, 0.6, 0.6},
    {"imx7", "i.MX 7Dual", "cortex-a7", 2, 1.0, 256, 512, 1, 1.6},
    {"imx8m", "i.MX 8M Quad", "cortex-a53", 4, 1.5, 256, 1024, 2.2, 5},
    {"imx93", "i.MX 93", "cortex-a55", 2, 1.7, 64, 256, 3, 4},
    {"zynq7000", "Zynq-7000", "cortex-a9", 2, 0.667, 256, 512, 0.6, 1},
    {"rk3399", "Rockchip RK3399", "cortex-a72", 2, 1.8, 512, 1024, 4.5, 6},
    {"rk3566", "Rockchip RK3566", "cortex-a55", 4, 1.8, 128, 512, 3, 5},
    {"rk3568", "Rockchip RK3568", "cortex-a55", 4, 2.0, 128, 512, 3.5, 7},
    {"rk3588", "Rockchip RK3588", "cortex-a76", 4, 2.3, 512, 3072, 12, 22},
    {"jetson-nano", "Jetson Nano", "cortex-a57", 4, 1.43, 512, 2048, 4, 10},
    {"jetson-orin", "Jetson Orin Nano", "cortex-a78", 6, 1.5, 256, 2048, 9, 30},
    {"graviton", "AWS Graviton", "cortex-a72", 16, 2.3, 512, 2048, 6, 35},
    {"graviton2", "AWS Graviton2", "neoverse-n1", 64, 2.5, 1024, 32768, 18, 160},
    {"graviton3", "AWS Graviton3", "neoverse-v1", 64, 2.6, 1024, 32768, 25, 250},
    {"altra", "Ampere Altra", "neoverse-n1", 80, 3.0, 1024, 32768, 18, 170},
};

std::string plain_name(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) plain += static_cast<char>(std::tolower(c));
  }
  for (const std::string_view start : {"raspberrypi", "raspi", "rpi"}) {
    if (plain.starts_with(start)) plain.replace(0, start.size(), "pi");
  }
  return plain;
}

}  // namespace

void Board::describe(CpuModel& model) const {
  model.cores = cores;
  model.hertz = gigahertz * 1e9;
  model.l2_bytes = l2_kib << 10;
  model.cached_bytes = cached_kib << 10;
  model.memory_bytes_per_cycle = bandwidth / gigahertz;
  model.memory_scaling = total_bandwidth / bandwidth;
}

std::span<const Board> boards() { return kBoards; }

const Board* find_board(std::string_view name) {
  const auto* found = std::ranges::find(kBoards, plain_name(name),
                                        [](const Board& board) { return plain_name(board.name); });
  return found != std::end(kBoards) ? found : nullptr;
}

}  // namespace nncc
