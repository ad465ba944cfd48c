#pragma once

#include "frontends/tensorflow/node.h"

namespace nncc::tensorflow {

/// Whether the file gives that type to one of its inputs or results.
bool has_complex_numbers(const Network& network, const SourceNode& node);

/// For such a node.
Values import_on_complex_numbers(Node& node);

}  // namespace nncc::tensorflow
