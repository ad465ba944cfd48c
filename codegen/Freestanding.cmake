# The runtime, the runners, the irregular operators and the rare paths of functions become bitcode
# for each ABI (Platform::abi), which is built into nncc as embedded.cpp.

set(library_sources runtime/runtime.cpp runtime/helpers.cpp kernels/rare_math.cpp
  ../compiler/irregular/irregular.cpp)
set(runner_sources
  runner/libc.cpp runner/memory.cpp runner/model_runner.cpp runner/trial_runner.cpp)
set(freestanding_flags
  -std=c++20 -ffreestanding -nostdlibinc -fno-exceptions -fno-rtti -fno-stack-protector
  -fno-threadsafe-statics -fno-ident -Wall -Wextra)
set(embedded_files
  ${CMAKE_CURRENT_SOURCE_DIR}/runtime/interface.h ${CMAKE_CURRENT_SOURCE_DIR}/runtime/spans.h)

function(add_abi abi triple)
  set(flags --target=${triple} ${freestanding_flags})
  if(NOT abi MATCHES windows)
    list(APPEND flags -fPIC)
  endif()
  foreach(source ${ARGN})
    get_filename_component(part ${source} NAME_WE)
    set(optimization -Os)
    if(part STREQUAL irregular)
      # It is optimized within each kernel, when its sizes and the CPU are known.
      set(optimization -O2 -Xclang -disable-llvm-passes)
    endif()
    set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/${part}-${abi}.bc)
    add_custom_command(
      OUTPUT ${bitcode}
      COMMAND ${NNCC_CLANG} ${flags} ${optimization} -Werror -I${PROJECT_SOURCE_DIR}
              -MD -MF ${bitcode}.d -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${bitcode}
      DEPENDS ${source}
      DEPFILE ${bitcode}.d)
    list(APPEND embedded_files ${bitcode})
  endforeach()
  set(embedded_files ${embedded_files} PARENT_SCOPE)

  # Never built: it puts the sources into compile_commands.json, for clang-tidy and editors.
  add_library(nncc_${abi} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(nncc_${abi} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(nncc_${abi} PRIVATE ${flags})
endfunction()

add_abi(x86_64-linux x86_64-linux-gnu ${library_sources} ${runner_sources})
add_abi(aarch64-linux aarch64-linux-gnu ${library_sources} ${runner_sources})
add_abi(armv7-linux armv7-linux-gnueabihf ${library_sources} ${runner_sources})
add_abi(x86_64-apple x86_64-apple-macosx10.14 ${library_sources})
add_abi(aarch64-apple arm64-apple-ios12.0 ${library_sources})
add_abi(x86_64-windows x86_64-w64-windows-gnu ${library_sources})

add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp "-DFILES=${embedded_files}"
          -DHEADER=codegen/embedded.h -DFUNCTION=embedded_file
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${embedded_files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)
