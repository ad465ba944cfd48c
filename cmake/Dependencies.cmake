# Halide and the ONNX schema come from wheels, found through the Python that has them installed.
# The rest are system packages; `./dev setup` installs all of it on Debian.

if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)

function(nncc_find_wheel package variable)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no '${package}': "
                        "run ./dev setup, or pip install -r requirements.txt")
  endif()
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

nncc_find_wheel(halide NNCC_HALIDE_WHEEL)
nncc_find_wheel(onnx NNCC_ONNX_WHEEL)

find_package(Threads REQUIRED)
# Halide looks for these unasked, and warns if they are missing.
foreach(unused Halide_Python PNG JPEG)
  set(CMAKE_DISABLE_FIND_PACKAGE_${unused} ON)
endforeach()
find_package(Halide 21 REQUIRED CONFIG
  HINTS ${NNCC_HALIDE_WHEEL}/lib64/cmake ${NNCC_HALIDE_WHEEL}/lib/cmake)
get_target_property(NNCC_HALIDE_LIBRARIES Halide::Halide LOCATION)
cmake_path(GET NNCC_HALIDE_LIBRARIES PARENT_PATH NNCC_HALIDE_LIBRARIES)

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_program(NNCC_CLANG NAMES clang++-22 clang++ HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
foreach(part COFF ELF MachO Common)
  find_library(NNCC_LLD_${part} lld${part} HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  list(APPEND NNCC_LLD_LIBRARIES ${NNCC_LLD_${part}})
endforeach()
find_package(ZLIB REQUIRED)
find_library(NNCC_ZSTD zstd REQUIRED)

find_package(Protobuf REQUIRED)
find_program(NNCC_FLATC flatc REQUIRED)
find_path(NNCC_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)
# The index of a TensorFlow checkpoint is a LevelDB table.
find_library(NNCC_LEVELDB leveldb REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
# libzip's own CMake package insists on its command-line tools.
find_library(NNCC_LIBZIP zip REQUIRED)
find_library(NNCC_LIBPNG png16 REQUIRED)
# GraphicsMagick is not linked, but loaded by its soname when there is a picture.
find_path(NNCC_MAGICK_INCLUDE magick/api.h PATH_SUFFIXES GraphicsMagick REQUIRED)
find_library(NNCC_MAGICK GraphicsMagick REQUIRED)
file(REAL_PATH ${NNCC_MAGICK} NNCC_MAGICK_FILE)
string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" NNCC_MAGICK_SONAME ${NNCC_MAGICK_FILE})
cmake_path(REPLACE_FILENAME NNCC_MAGICK_FILE ${NNCC_MAGICK_SONAME})

# The compile-time format checks of fmt 9 are not constant expressions to Clang 20 and later.
if(fmt_VERSION VERSION_LESS 11)
  set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS "FMT_CONSTEVAL=")
endif()
