#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nncc {

using Rows = std::vector<std::vector<std::string>>;

/// Prints aligned columns. `alignments` has '<' or '>' for each.
void print_table(const Rows& rows, std::string_view alignments, std::string_view indent = "");

/// "3.64 GFLOP", "512 FLOP".
std::string format_operations(double count);

/// "52.5 ms", "3.1 s".
std::string format_duration(double seconds);

/// "1 thread", "4 threads".
std::string format_threads(int64_t count);

/// The names of a kernel's source nodes, cut short for a table.
std::string format_sources(const std::vector<std::string>& sources);

}  // namespace nncc
