# Installs the program and its CMake package, into a prefix or into a wheel.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# find_package(nncc) works from the build tree too.
configure_file(${PROJECT_SOURCE_DIR}/cmake/nnccConfig.cmake ${PROJECT_BINARY_DIR} COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
export(TARGETS nncc NAMESPACE nncc:: FILE ${PROJECT_BINARY_DIR}/nnccTargets.cmake)

if(SKBUILD)
  # The program lies in the Python package, which is the halide package's neighbour.
  cmake_path(RELATIVE_PATH NNCC_HALIDE_LIBRARIES BASE_DIRECTORY ${NNCC_HALIDE_WHEEL}
    OUTPUT_VARIABLE halide_libraries)
  set_target_properties(nncc PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../../halide/${halide_libraries}")
  # Unlike a RUNPATH, an RPATH also serves the libraries that these need.
  target_link_options(nncc PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS nncc DESTINATION nncc/bin)
  install(CODE "set(program \"$<TARGET_FILE:nncc>\")")
  install(CODE "set(loaded \"${NNCC_MAGICK_FILE}\")")
  install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake)
  set(package_folder ${SKBUILD_DATA_DIR}/share/cmake/nncc)
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/nnccWheelTargets.cmake
    DESTINATION ${package_folder} RENAME nnccTargets.cmake)
else()
  set_target_properties(nncc PROPERTIES
    INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/nncc;${LLVM_LIBRARY_DIRS}")
  install(TARGETS nncc EXPORT nncc)
  install(IMPORTED_RUNTIME_ARTIFACTS Halide::Halide DESTINATION ${CMAKE_INSTALL_LIBDIR}/nncc)
  set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/nncc)
  install(EXPORT nncc NAMESPACE nncc:: FILE nnccTargets.cmake DESTINATION ${package_folder})
endif()
install(FILES ${PROJECT_BINARY_DIR}/nnccConfig.cmake ${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  DESTINATION ${package_folder})
