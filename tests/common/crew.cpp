#include "tests/common/crew.h"

#include "devices/runner/crew.h"

using nncc::runner::Crew;

void* start_crew(int32_t threads) {
  static Crew crew;
  crew = {};
  return crew.start(threads) ? &crew : nullptr;
}

void crew_parallel_for(void* pool, int32_t count, nncc_task task, void* closure) {
  Crew::parallel_for(pool, count, task, closure);
}

int64_t stop_crew(void* pool) {
  Crew& crew = *static_cast<Crew*>(pool);
  crew.stop();
  return crew.calls_shared_by_all();
}
