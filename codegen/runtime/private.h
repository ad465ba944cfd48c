#pragma once

#include "codegen/runtime/description.h"
#include "codegen/runtime/interface.h"

// What the generated code and nncc's own runner use of the runtime. None of it is promised to
// users.
#pragma GCC visibility push(hidden)
extern "C" {

extern const nncc::runtime::Description nncc_model_private_description;

/// `ports` are the inputs, then the outputs. `row_bytes` has an entry for each input, or is null.
nncc_status nncc_model_private_run(nncc_model_context* context, void* const* ports,
                                   const size_t* row_bytes);
/// Makes one call of the program.
void nncc_model_private_step(nncc_model_context* context, void* const* ports, intptr_t call);
char* nncc_model_private_base(const nncc_model_context* context, intptr_t base);
int32_t nncc_model_private_threads(const nncc_model_context* context);
}
#pragma GCC visibility pop
