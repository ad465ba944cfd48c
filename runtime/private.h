#pragma once

#include "runtime/description.h"
#include "runtime/interface.h"

// What the generated code and nncc's own runner use of the runtime. None of it is promised to
// users.
#pragma GCC visibility push(hidden)
extern "C" {

extern const nncc::runtime::Description nncc_model_private_description;

/// `ports` are the inputs, then the outputs. `row_bytes` has an entry for each.
nncc_status nncc_model_private_run(nncc_model_context* context, void* const* ports,
                                   const size_t* row_bytes);
/// As nncc_model_run_tensors, but leaves the instructions to nncc_model_private_advance.
nncc_status nncc_model_private_begin(nncc_model_context* context, const nncc_tensor* ports);
/// Follows them up to the end of the next call, and returns its number. -1 if the run is over.
intptr_t nncc_model_private_advance(nncc_model_context* context, nncc_status* status);
char* nncc_model_private_base(const nncc_model_context* context, intptr_t base);
int32_t nncc_model_private_threads(const nncc_model_context* context);
}
#pragma GCC visibility pop
