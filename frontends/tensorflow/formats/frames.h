#pragma once

#include "frontends/tensorflow/network.h"

namespace nncc::tensorflow {

/// Gives each loop of TensorFlow 1, with its Enter, Merge, Switch and NextIteration nodes, a While
/// node, and has its Exit nodes read that.
void raise_frames(Network& network);

}  // namespace nncc::tensorflow
