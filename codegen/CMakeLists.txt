# The runtime and the runners become bitcode for each architecture, which is built into nncc.
set(freestanding_sources
  runner/libc.cpp runner/memory.cpp runner/model_runner.cpp runner/trial_runner.cpp
  runtime/runtime.cpp)
set(freestanding_flags
  -std=c++20 -ffreestanding -nostdlibinc -fPIC -fno-exceptions -fno-rtti -fno-stack-protector
  -fno-threadsafe-statics -fno-ident -Wall -Wextra)
set(embedded_files ${CMAKE_CURRENT_SOURCE_DIR}/runtime/interface.h)
foreach(architecture x86_64 aarch64)
    foreach(source ${freestanding_sources} ../compiler/irregular/irregular.cpp)
    get_filename_component(part ${source} NAME_WE)
    set(optimization -Os)
    if(part STREQUAL irregular)
      # It is optimized within each kernel, when its sizes and the CPU are known.
      set(optimization -O2 -Xclang -disable-llvm-passes)
    endif()

    set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/${part}-${architecture}.bc)
    add_custom_command(
      OUTPUT ${bitcode}
      COMMAND ${NNCC_CLANG} --target=${architecture}-linux-gnu ${freestanding_flags} -Werror
              ${optimization}
              -I${PROJECT_SOURCE_DIR} -MD -MF ${bitcode}.d -emit-llvm
              -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${bitcode}
      DEPENDS ${source}
      DEPFILE ${bitcode}.d)
    list(APPEND embedded_files ${bitcode})
  endforeach()
endforeach()
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp "-DFILES=${embedded_files}"
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${embedded_files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)

# Never built: it puts those sources into compile_commands.json, for clang-tidy and editors.
add_library(nncc_freestanding OBJECT EXCLUDE_FROM_ALL ${freestanding_sources})
target_include_directories(nncc_freestanding PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(nncc_freestanding PRIVATE ${freestanding_flags})

add_library(nncc_codegen STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
  cpu_models.cpp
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
  freestanding.cpp
  kernels/cache.cpp
  kernels/compile.cpp
  kernels/routine_module.cpp
  library/description.cpp
  library/header.cpp
  library/library.cpp
  library/manifest.cpp
  library/names.cpp
  library/objects.cpp
    llvm_backend.cpp
  llvm_optimizer.cpp

  process.cpp
  scheduled_program.cpp
  target.cpp
  workers.cpp)
target_include_directories(nncc_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(nncc_codegen
  PUBLIC nncc_schedules nlohmann_json::nlohmann_json
  PRIVATE ${NNCC_LLD_ELF} ${NNCC_LLD_COMMON} LLVM ZLIB::ZLIB ${NNCC_ZSTD} spdlog::spdlog)
target_precompile_headers(nncc_codegen PRIVATE ${NNCC_COMMON_HEADERS})
