add_library(nncc_support STATIC
  budget.cpp
  files.cpp
  log.cpp
  outputs.cpp
  process.cpp
  text.cpp
  workers.cpp
  zip.cpp)
target_link_libraries(nncc_support
  PUBLIC nncc_options fmt::fmt Threads::Threads
  PRIVATE nncc_llvm ${NNCC_LIBZIP})
nncc_compile_in_units(nncc_support)
