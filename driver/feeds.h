#pragma once

#include "compiler/ir/graph.h"
#include "driver/data/inputs.h"
#include "driver/options.h"

namespace nncc {

struct FedModel {
  Graph graph;
  /// In call order, with the state.
  std::vector<Tensor> inputs;
  std::vector<FedPhoto> photos;
};

enum class WithoutFeed : uint8_t { Refuse, UseRandomData };

/// Reads the data of --feed, and imports the model at its sizes.
FedModel import_with_feeds(const Options& options, WithoutFeed without_feed);

/// At the typical sizes, and the same for every run: floats from -1 to 1, and otherwise 0, which is
/// a valid index.
Tensor random_tensor(const TensorType& type, uint32_t seed);

}  // namespace nncc
