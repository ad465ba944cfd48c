#pragma once

#include "driver/options.h"

/// PyTorch and Keras models, which only their own frameworks can read.
namespace nncc {

/// `options` for one of its models. One of PyTorch or Keras is first exported, by the user's
/// Python.
Options with_model(Options options, const Path& model);

/// Of a file or a folder, or the NAME of "FILE.py:NAME".
std::string stem_of_model(const Path& model);

}  // namespace nncc
