cmake_minimum_required(VERSION 3.29)
include(cmake/Toolchain.cmake)
project(nncc VERSION 0.1.0 LANGUAGES C CXX)

option(NNCC_BUILD_TESTS "Build the unit tests and the benchmarks" ON)
option(NNCC_FUZZ "Instrument the build for the fuzzer" OFF)
option(NNCC_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Freestanding.cmake)
include(cmake/Units.cmake)

add_library(nncc_options INTERFACE)
target_include_directories(nncc_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
target_compile_options(nncc_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${NNCC_WARNINGS_AS_ERRORS}>:-Werror>
  # Folded constants and packed weights must not depend on the machine that built nncc.
  -ffp-contract=off
  -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/= -fmacro-prefix-map=${NNCC_TOOLCHAIN}/=)
target_compile_definitions(nncc_options INTERFACE _GLIBCXX_ASSERTIONS)

if(NNCC_FUZZ)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  target_compile_options(nncc_options INTERFACE -O1 -gline-tables-only
    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
    -fno-sanitize-coverage=indirect-calls,stack-depth)
  target_link_options(nncc_options INTERFACE -fsanitize=address,undefined)
endif()

add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(schedules)
add_subdirectory(frontends)
add_subdirectory(codegen)
add_subdirectory(packaging)
add_subdirectory(devices)
add_subdirectory(tuner)
add_subdirectory(driver)

if(NNCC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
