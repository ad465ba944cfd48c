#pragma once

#include <memory>

#include "frontends/tensorflow/formats/protos.h"

namespace nncc::tensorflow {

/// The graph with all its calls inlined, and each If as Switch and Merge. Constants are read later,
/// so the network keeps `graph` alive. Strings are in a constant's attribute "strings".
Network flatten(const std::shared_ptr<const proto::Graph>& graph);

}  // namespace nncc::tensorflow
