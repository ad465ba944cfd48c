add_library(nncc_driver STATIC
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
  data/feeds.cpp
  data/npy.cpp
  data/npz.cpp
  flag_values.cpp
  progress.cpp
    table.cpp
  target_flags.cpp
  tuning_logs.cpp)
target_link_libraries(nncc_driver
  PUBLIC nncc_tuner nncc_frontends spdlog::spdlog
  PRIVATE CLI11::CLI11 ${NNCC_LIBZIP})
target_precompile_headers(nncc_driver PRIVATE ${NNCC_COMMON_HEADERS})
target_compile_definitions(nncc_driver PRIVATE NNCC_VERSION="${PROJECT_VERSION}")

add_executable(nncc main.cpp)
target_link_libraries(nncc PRIVATE nncc_driver)
# The kernel cache tells versions of nncc apart by this.
target_link_options(nncc_options INTERFACE LINKER:--build-id=sha1)

include(GNUInstallDirs)
set_target_properties(nncc PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/nncc;${LLVM_LIBRARY_DIRS}")
install(TARGETS nncc EXPORT nncc)

install(IMPORTED_RUNTIME_ARTIFACTS Halide::Halide DESTINATION ${CMAKE_INSTALL_LIBDIR}/nncc)

# find_package(nncc) works from the installed tree and from the build tree.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/nncc)
configure_file(${PROJECT_SOURCE_DIR}/cmake/nnccConfig.cmake ${PROJECT_BINARY_DIR} COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
export(EXPORT nncc NAMESPACE nncc:: FILE ${PROJECT_BINARY_DIR}/nnccTargets.cmake)
install(EXPORT nncc NAMESPACE nncc:: FILE nnccTargets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/nnccConfig.cmake ${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  DESTINATION ${package_folder})
