# Installs the pinned compiler and libraries (toolchain/), and selects them. It runs before project().

find_program(NNCC_INSTALLING_PYTHON NAMES ${Python_EXECUTABLE} python3 REQUIRED)
set(toolchain ${CMAKE_CURRENT_SOURCE_DIR}/toolchain)
execute_process(COMMAND ${NNCC_INSTALLING_PYTHON} ${toolchain}/install.py build
  OUTPUT_VARIABLE NNCC_TOOLCHAIN OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${toolchain}/build.lock ${toolchain}/build.wheels)

set(CMAKE_C_COMPILER ${NNCC_TOOLCHAIN}/bin/clang CACHE FILEPATH "" FORCE)
set(CMAKE_CXX_COMPILER ${NNCC_TOOLCHAIN}/bin/clang++ CACHE FILEPATH "" FORCE)
set(CMAKE_LINKER_TYPE LLD)
set(CMAKE_PREFIX_PATH ${NNCC_TOOLCHAIN})
# Nothing may come from the system, or the program would not run on an older one.
set(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_FIND_USE_PACKAGE_REGISTRY OFF)
set(CMAKE_FIND_USE_PACKAGE_ROOT_PATH OFF)
