#pragma once

#include "frontends/tensorflow/evaluation.h"

namespace nncc::tensorflow {

/// How often each operator occurs that the outputs need and nncc lacks.
std::map<std::string, int64_t> count_unsupported(const Network& network,
                                                 const Evaluation& evaluation);

/// Throws a UserError if an optimizer still updates variables that have no values. Such a graph's
/// unconsumed results say nothing about the model.
void check_not_for_training(const Network& network);

/// Throws a UserError for what no flag about sizes can mend: missing weights, quantization,
/// operators that nncc lacks, or state. One error has all the operators.
void check_for_obstacles(const Network& network, const Evaluation& evaluation);

}  // namespace nncc::tensorflow
