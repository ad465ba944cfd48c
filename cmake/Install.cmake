# Installs the program and its CMake package, into a prefix or into a wheel.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# find_package(nncc) works from the build tree too.
configure_file(${PROJECT_SOURCE_DIR}/cmake/nnccConfig.cmake ${PROJECT_BINARY_DIR} COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
export(TARGETS nncc NAMESPACE nncc:: FILE ${PROJECT_BINARY_DIR}/nnccTargets.cmake)

if(SKBUILD)
  set(program_folder nncc/bin)
  set(library_folder nncc/lib)
  set(licence_folder nncc/licenses)
  set(package_folder ${SKBUILD_DATA_DIR}/share/cmake/nncc)
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/nnccWheelTargets.cmake
    DESTINATION ${package_folder} RENAME nnccTargets.cmake)
else()
  set(program_folder ${CMAKE_INSTALL_BINDIR})
  set(library_folder ${CMAKE_INSTALL_LIBDIR}/nncc)
  set(licence_folder ${CMAKE_INSTALL_DATADIR}/licenses/nncc)
  set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/nncc)
  install(EXPORT nncc NAMESPACE nncc:: FILE nnccTargets.cmake DESTINATION ${package_folder})
endif()

install(TARGETS nncc EXPORT nncc DESTINATION ${program_folder})
install(CODE "
  set(program [[$<TARGET_FILE:nncc>]])
  set(toolchain [[${NNCC_TOOLCHAIN}]])
  set(loaded [[${NNCC_TOOLCHAIN}/lib/${NNCC_MAGICK_SONAME}]])
  set(program_folder [[${program_folder}]])
  set(library_folder [[${library_folder}]])
  set(licence_folder [[${licence_folder}]])")
install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake)
install(FILES ${PROJECT_BINARY_DIR}/nnccConfig.cmake ${PROJECT_BINARY_DIR}/nnccConfigVersion.cmake
  DESTINATION ${package_folder})
