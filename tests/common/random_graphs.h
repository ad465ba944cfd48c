#pragma once

#include "tests/common/testing.h"

namespace nncc::testing {

/// A small float32 graph of movement, pointwise operators, reductions and products, in which values
/// have several consumers: what layouts, fusion, concat in place and the arena can get wrong.
Graph random_graph(Random& random);

}  // namespace nncc::testing
