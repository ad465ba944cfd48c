#pragma once

#include "devices/model_runner.h"

namespace nncc {

/// Replaces the integers and bools among `inputs` by random ones, the same in every run. Each gets
/// the range that its use suggests, as an index, a size or a mask, or else the widest with which
/// the model runs and its outputs stay finite.
void make_up_integers(const Graph& graph, ModelRunner& runner, std::vector<Tensor>& inputs);

}  // namespace nncc
