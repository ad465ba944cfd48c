/* nncc's own crew of threads, for programs in C. A program has one at a time. */
#pragma once

#include "runtime/interface.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Returns what `options.pool` is to be, or NULL. */
void* start_crew(int32_t threads);
void crew_parallel_for(void* pool, int32_t count, nncc_task task, void* closure);
/* Returns the number of calls of which every thread has computed a part. */
int64_t stop_crew(void* pool);

#ifdef __cplusplus
}
#endif
