// Freestanding: it is linked into each routine that is a row pipeline.

#include "runtime/pipeline.h"

extern "C" void nncc_run_pipeline(const nncc::runtime::Pipeline* pipeline, int32_t first_task,
                                  int32_t end_task) {
  pipeline->run(first_task, end_task);
}
