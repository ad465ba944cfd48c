#pragma once

#include "compiler/ir/builder.h"

/// Matrices whose rows are quantized in blocks, as language models have them.
namespace nncc::quantization {

/// Constants that stand for `(code - zero) * scale`.
struct BlockMatrix {
  int64_t bits = 4;
  /// uint8 [rows, bytes], with the first code in the lowest bits.
  Value bytes;
  /// [rows, blocks]. The zero points may also be a single one.
  Value scales;
  Value zeros;

  /// With the scales and zero points in the smallest form that holds them exactly.
  static BlockMatrix of(Builder& builder, int64_t bits, Value bytes, Value scales, Value zeros);
  /// The same from integers [rows, depth] of one byte each, in as few bits as their values need.
  static BlockMatrix of_integers(Builder& builder, const Tensor& integers, Value scales,
                                 Value zeros);
  /// The nearest one to finite float32 [rows, depth], in blocks of 32. Zeros fill up the last.
  static BlockMatrix nearest_to(Builder& builder, const Tensor& matrix, int64_t bits);
};

/// One code to a byte. Along the last axis, each byte becomes those that it holds.
Value unpack_codes(Builder& builder, Value bytes, int64_t bits);

/// `x` [..., depth] times the transpose of `matrix`, whose rows may be longer than `depth`.
Value multiply_by_rows(Builder& builder, Value x, const BlockMatrix& matrix, bool rounds_input);

/// The rows with these numbers, as float32. Numbers are clamped, as in op::Gather.
Value look_up_rows(Builder& builder, const BlockMatrix& matrix, Value rows);

}  // namespace nncc::quantization
