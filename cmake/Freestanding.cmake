# Code that runs on the target is freestanding C++. It is compiled to bitcode for each ABI
# (Platform::abi), and that is built into nncc.

set(NNCC_TRIPLE_x86_64-linux x86_64-linux-gnu)
set(NNCC_TRIPLE_aarch64-linux aarch64-linux-gnu)
set(NNCC_TRIPLE_armv7-linux armv7-linux-gnueabihf)
set(NNCC_TRIPLE_x86_64-apple x86_64-apple-macosx10.14)
set(NNCC_TRIPLE_aarch64-apple arm64-apple-ios12.0)
set(NNCC_TRIPLE_x86_64-windows x86_64-w64-windows-gnu)
set(NNCC_LINUX_ABIS x86_64-linux aarch64-linux armv7-linux)
set(NNCC_ABIS ${NNCC_LINUX_ABIS} x86_64-apple aarch64-apple x86_64-windows)

# Compiles SOURCE to PART-ABI.bc for each of ABIS, and appends these files to the variable `list`.
function(nncc_add_bitcode list source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ABIS;OPTIMIZATION")
  if(NOT arg_OPTIMIZATION)
    set(arg_OPTIMIZATION -Os)
  endif()
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source STEM part)
  foreach(abi ${arg_ABIS})
    set(flags --target=${NNCC_TRIPLE_${abi}} -std=c++20 -ffreestanding -nostdlibinc -fno-exceptions
      -fno-rtti -fno-stack-protector -fno-threadsafe-statics -fno-ident -Wall -Wextra)
    if(NOT abi MATCHES windows)
      list(APPEND flags -fPIC)
    endif()
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${part}-${abi}.bc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${arg_OPTIMIZATION} -Werror -I${PROJECT_SOURCE_DIR}
              -MD -MF ${output}.d -emit-llvm -c ${source} -o ${output}
      DEPENDS ${source}
      DEPFILE ${output}.d)
    list(APPEND ${list} ${output})

    # Never built: it puts the source into compile_commands.json, for clang-tidy and editors.
    add_library(nncc_${part}_${abi} OBJECT EXCLUDE_FROM_ALL ${source})
    target_include_directories(nncc_${part}_${abi} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_options(nncc_${part}_${abi} PRIVATE ${flags})
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# Defines `function`, which `header` declares, to give each of the files that follow by its name.
function(nncc_embed target header function)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} "-DFILES=${ARGN}" -DHEADER=${header}
            -DFUNCTION=${function} -P ${script}
    DEPENDS ${ARGN} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
