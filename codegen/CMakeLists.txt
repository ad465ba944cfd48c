include(Freestanding.cmake)

add_library(nncc_codegen STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
  device/address.cpp
  device/connection.cpp
  device/device.cpp
  device/facts.cpp
  device/link.cpp
  device/model_runner.cpp
  device/remote_shell.cpp
  device/trial_runner.cpp
  estimate/block_cycles.cpp
  estimate/estimate.cpp
  estimate/memory_model.cpp
  estimate/trace.cpp
  fallbacks.cpp
  instructions.cpp
  instructions/assembler.cpp
  kernels/cache.cpp
  kernels/compile.cpp
  kernels/denormals.cpp
  kernels/intrinsics.cpp
  kernels/multiply_adds.cpp
  kernels/phases.cpp
  kernels/routine_module.cpp
  library/archive.cpp
  library/cmake_package.cpp
  library/description.cpp
  library/file_kinds.cpp
  library/header.cpp
  library/header/cpp_wrapper.cpp
  library/header/opening_comment.cpp
  library/header/spelling.cpp
  library/library.cpp
  library/manifest.cpp
  library/names.cpp
  library/objects.cpp
  library/package.cpp
  library/shared_library.cpp
  library/symbols.cpp
  library/system_names.cpp
  library/weights.cpp
  library/xcframework.cpp
  llvm/backend.cpp
  llvm/conventions.cpp
  llvm/freestanding.cpp
  llvm/linker.cpp
  llvm/optimizer.cpp
  process.cpp
  scheduled_program.cpp
  target.cpp
  target/cpu_features.cpp
  target/cpu_models.cpp
  target/platform.cpp
  workers.cpp)
target_include_directories(nncc_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(nncc_codegen
  PUBLIC nncc_schedules nlohmann_json::nlohmann_json
  PRIVATE ${NNCC_LLD_LIBRARIES} LLVM ZLIB::ZLIB ${NNCC_ZSTD} spdlog::spdlog)
target_precompile_headers(nncc_codegen PRIVATE ${NNCC_COMMON_HEADERS})
