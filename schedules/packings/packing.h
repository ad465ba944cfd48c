#pragma once

#include <variant>

#include "schedules/packings/products.h"
#include "schedules/packings/window.h"
#include "schedules/packings/winograd.h"

namespace nncc {

/// The order in which a kernel reads a constant operand. It is plain data, so equal packings of one
/// constant are known to have equal bytes.
using Packing = std::variant<packing::Panels, packing::Tiles, packing::AlongDepth, packing::Window,
                             packing::Winograd, packing::WinogradOriginals>;

inline int64_t packed_bytes(const Packing& packing) {
  return std::visit([](const auto& kind) { return kind.bytes(); }, packing);
}

inline std::string pack(const Packing& packing, const Tensor& weights) {
  return std::visit([&](const auto& kind) { return kind.pack(weights); }, packing);
}

}  // namespace nncc
