add_library(nncc_support STATIC
  budget.cpp
  files.cpp
  outputs.cpp
  process.cpp
  text.cpp
  workers.cpp
  zip.cpp)
target_include_directories(nncc_support SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(nncc_support
  PUBLIC nncc_options fmt::fmt Threads::Threads
  PRIVATE LLVM spdlog::spdlog ${NNCC_LIBZIP})
target_precompile_headers(nncc_support PRIVATE ${NNCC_COMMON_HEADERS})
