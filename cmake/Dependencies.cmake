# Everything here is found in the toolchain's folder (Toolchain.cmake).

file(GLOB NNCC_HALIDE_WHEEL ${NNCC_TOOLCHAIN}/lib/python3.??/site-packages/halide)
file(GLOB NNCC_ONNX_WHEEL ${NNCC_TOOLCHAIN}/lib/python3.??/site-packages/onnx)

find_package(Threads REQUIRED)
# Halide looks for these unasked.
foreach(unused Halide_Python PNG JPEG)
  set(CMAKE_DISABLE_FIND_PACKAGE_${unused} ON)
endforeach()
# A search would find the wheel's forwarders first, which look in the packages of the user's Python.
foreach(package Halide HalideHelpers)
  set(${package}_DIR ${NNCC_HALIDE_WHEEL}/lib64/cmake/${package})
endforeach()
find_package(Halide REQUIRED CONFIG)
# CMake's own search path for libraries would have an empty entry, which means the current folder.
# The compiler adds the toolchain's.
set(CMAKE_SKIP_RPATH ON)
add_link_options("LINKER:-rpath,${NNCC_HALIDE_WHEEL}/lib64")

# The shared LLVM needs a newer C++ runtime than a wheel may ask for, so its archives are linked.
find_package(LLVM REQUIRED CONFIG)
llvm_map_components_to_libnames(llvm_parts ${LLVM_TARGETS_TO_BUILD}
  DebugInfoPDB DTLTO LibDriver Linker LTO MCA ObjCARCOpts ObjCopy Option OrcJIT Passes Symbolize
  TextAPI WindowsDriver WindowsManifest)
add_library(nncc_llvm INTERFACE)
foreach(part COFF ELF MachO Common)
  target_link_libraries(nncc_llvm INTERFACE ${NNCC_TOOLCHAIN}/lib/liblld${part}.a)
endforeach()
target_link_libraries(nncc_llvm INTERFACE ${llvm_parts})

find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_program(NNCC_FLATC flatc REQUIRED)
# The index of a TensorFlow checkpoint is a LevelDB table.
find_library(NNCC_LEVELDB leveldb REQUIRED)
find_library(NNCC_LIBZIP zip REQUIRED)
find_library(NNCC_LIBPNG png16 REQUIRED)
# GraphicsMagick is not linked, but loaded by its soname when there is a picture.
set(NNCC_MAGICK_INCLUDE ${NNCC_TOOLCHAIN}/include/GraphicsMagick)
set(NNCC_MAGICK_SONAME libGraphicsMagick.so.3)
