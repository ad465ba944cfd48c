#pragma once

#include "driver/data/numpy.h"

namespace nncc {

/// One on each line.
std::vector<std::string> read_labels(const Path& path);

/// For each output that is a list of scores. With `labels`, for those that have a score for each
/// label, or one more for a background class at the start; it is a UserError if none has.
void print_top_classes(const NamedTensors& outputs, const std::vector<std::string>& labels);

}  // namespace nncc
