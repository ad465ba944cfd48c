add_library(nncc_driver STATIC
  calibration/eight_bits.cpp
  calibration/errors.cpp
  calibration/findings.cpp
  calibration/gains.cpp
  calibration/samples.cpp
  calibration/sensitivity.cpp
  calibration/trials.cpp
  calibration/wide_nodes.cpp
  command_line.cpp
  commands/bench.cpp
  commands/build.cpp
  commands/inspect.cpp
  commands/log.cpp
  commands/run.cpp
  commands/targets.cpp
  commands/tune.cpp
  commands/verify.cpp
  compilation.cpp
  data/classes.cpp
  data/codecs.cpp
  data/detections.cpp
  data/frames.cpp
  data/image_tensors.cpp
  data/inputs.cpp
  data/named_files.cpp
  data/npy.cpp
  data/npz.cpp
  data/picture.cpp
  data/picture_files.cpp
  dumps.cpp
  exports.cpp
  feeds.cpp
  wording.cpp
  flags/conversion.cpp
  flags/declarations.cpp
  flags/help.cpp
  flags/targets.cpp
  flags/values.cpp
  options.cpp
  outputs.cpp
  progress.cpp
  python.cpp
  report/report.cpp
  report/structure.cpp
  table.cpp
  tuning/cluster.cpp
  tuning/local.cpp
  tuning/outcome.cpp
  tuning/portfolio.cpp
  tuning_logs.cpp
  verification/outputs.cpp
  verification/random_integers.cpp
  verification/roundings.cpp)
nncc_embed(nncc_driver driver/resources.h resource
  ${CMAKE_CURRENT_SOURCE_DIR}/report/page.css
  ${CMAKE_CURRENT_SOURCE_DIR}/report/page.html
  ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js
  ${PROJECT_SOURCE_DIR}/python/nncc/_export.py
  ${PROJECT_SOURCE_DIR}/python/nncc/_guards.py)
target_link_libraries(nncc_driver
  PUBLIC nncc_tuner nncc_frontends
  PRIVATE CLI11::CLI11 ${NNCC_LIBPNG} ${CMAKE_DL_LIBS})
set_source_files_properties(data/codecs.cpp PROPERTIES
  COMPILE_DEFINITIONS NNCC_MAGICK_LIBRARY="${NNCC_MAGICK_SONAME}"
  COMPILE_OPTIONS "-isystem;${NNCC_MAGICK_INCLUDE}")
nncc_compile_in_units(nncc_driver commands)
target_compile_definitions(nncc_driver PRIVATE NNCC_VERSION="${PROJECT_VERSION}"
  NNCC_BUILT_WITH="Halide ${Halide_VERSION}, LLVM ${LLVM_VERSION}")

add_executable(nncc main.cpp)
target_link_libraries(nncc PRIVATE nncc_driver)
# The program has a C++ runtime of its own, so that it runs on systems with an old one. That and
# LLVM are hidden from the shared libraries, which use the system's runtime and Halide's LLVM.
target_link_options(nncc PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
target_link_options(nncc_options INTERFACE LINKER:--gc-sections LINKER:--as-needed)
# The kernel cache tells versions of nncc apart by this.
target_link_options(nncc_options INTERFACE LINKER:--build-id=sha1)

set_target_properties(nncc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/Install.cmake)
