add_library(nncc_tuner STATIC
  contest.cpp
  estimate/block_cycles.cpp
  estimate/estimate.cpp
  estimate/memory_model.cpp
  estimate/trace.cpp
  estimator.cpp
  history.cpp
  log_file.cpp
  record.cpp
  search.cpp
  station.cpp
  tuner.cpp)
target_link_libraries(nncc_tuner PUBLIC nncc_devices PRIVATE nncc_llvm simdjson::simdjson)
nncc_compile_in_units(nncc_tuner)
