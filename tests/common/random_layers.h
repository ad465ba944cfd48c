#pragma once

#include <ostream>

#include "tests/common/testing.h"

namespace nncc::testing {

/// A graph of one layer with awkward sizes, with data and the result by plain loops. At random,
/// its input is a slice or a transpose, a bias, a residual and a ReLU follow, and its result is
/// part of a concat.
struct Layer {
  Graph graph;
  std::vector<Tensor> inputs;
  Tensor expected;
};

struct LayerKind {
  std::string name;
  /// The template that is under test.
  std::string template_name;
  Layer (*make)(Random&);
};

inline std::ostream& operator<<(std::ostream& stream, const LayerKind& kind) {
  return stream << kind.name;
}

std::vector<LayerKind> layer_kinds();

/// One, primes, and the edges of vectors and tiles.
int64_t awkward_channels(Random& random);
int64_t awkward_size(Random& random);

struct Sliding {
  Ints input;
  Ints kernel;
  op::Window window;
};

Sliding random_sliding(Random& random, int64_t rank, int64_t channels, const Ints& kernels,
                       bool may_dilate = true);

}  // namespace nncc::testing
