find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(nncc_tests
  codegen/irregular_test.cpp
  codegen/target_test.cpp
  codegen/whole_graphs_test.cpp
  common/machines.cpp
  common/plain_loops.cpp
  common/random_graphs.cpp
  common/random_layers.cpp
  common/testing.cpp
  compiler/graph_test.cpp
  compiler/passes_test.cpp
  compiler/program_test.cpp
  compiler/split_test.cpp
  compiler/types_test.cpp
  devices/device_test.cpp
  driver/verification_test.cpp
  frontends/functions_test.cpp
  frontends/operator_tables_test.cpp
  packaging/shared_library_test.cpp
  schedules/attention_test.cpp
  schedules/half_templates_test.cpp
  schedules/open_sizes_test.cpp
  schedules/pipelines_test.cpp
  schedules/quantized_templates_test.cpp
  schedules/scalar_test.cpp
  schedules/shared_packing_test.cpp
  schedules/sweep_test.cpp
  schedules/templates_test.cpp
  support/workers_test.cpp
  tuner/contest_test.cpp
  tuner/estimate_test.cpp
  tuner/tuner_test.cpp)
target_link_libraries(nncc_tests PRIVATE nncc_driver Halide::Halide GTest::gmock_main)
set_source_files_properties(frontends/operator_tables_test.cpp PROPERTIES
  COMPILE_DEFINITIONS NNCC_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
set_source_files_properties(common/machines.cpp PROPERTIES
  COMPILE_DEFINITIONS NNCC_RUNNER_CACHE="${CMAKE_CURRENT_BINARY_DIR}/runner-cache")
nncc_compile_in_units(nncc_tests frontends schedules)
gtest_discover_tests(nncc_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_executable(nncc_runs common/runs.cpp)
target_link_libraries(nncc_runs PRIVATE nncc_driver)

# Never built: pytest compiles these, and this has clang-tidy see them.
add_library(nncc_runtime_checks OBJECT EXCLUDE_FROM_ALL
  common/crew.cpp
  runtime/apple_answers.cpp
  runtime/pool_interleavings.cpp
  runtime/pool_races.cpp)
target_include_directories(nncc_runtime_checks PRIVATE ${PROJECT_SOURCE_DIR})

add_subdirectory(fuzz)
