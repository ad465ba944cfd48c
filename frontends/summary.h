#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontends/declared.h"

namespace nncc {

/// What a model file says of itself, whether or not it can be compiled.
struct ModelSummary {
  std::string format;
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  /// How often each operator occurs.
  std::map<std::string, int64_t> operators;
  std::map<std::string, int64_t> unsupported;
};

}  // namespace nncc
