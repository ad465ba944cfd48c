#pragma once

#include <stdint.h>

/// Operators that no tensor expression can compute in reasonable time. They are freestanding C++,
/// compiled into nncc for the evaluator, and to bitcode for kernels.
namespace nncc::irregular {

enum class Algorithm : uint8_t { TopK, Scatter, NonZero, Sort, Suppress, Fourier, Random, Forest };
enum class Element : uint8_t { Int32, Int64, Float32, Float64 };
/// How a scatter combines an update with what is there.
enum class Update : uint8_t { Replace, Add, Multiply, Min, Max };

/// One use of an algorithm. A kernel has it as a constant, so only its own case is compiled.
struct Call {
  Algorithm algorithm;
  Element element;
  Update update;
  bool is_sorted;
  /// A scatter keeps its totals in scratch, as doubles. A transform takes a vector of rows at once.
  bool is_wide;
};

struct Extents {
  /// The data is a matrix of this size.
  int32_t rows;
  int32_t columns;
  /// How many elements of a row are picked or kept, how many rows are scattered, or how many trees
  /// there are.
  int32_t count;
  /// How many rows of scores share their boxes, how many parts a number has, or how many results a
  /// row.
  int32_t classes;
};

/// `memory` has the result, the thread's scratch and then the operands, which are all dense.
extern "C" void nncc_irregular(const Call* call, const Extents* extents, void* const* memory,
                               int32_t task);

}  // namespace nncc::irregular
