add_library(nncc_packaging STATIC
  archive.cpp
  cmake_package.cpp
  description.cpp
  file_kinds.cpp
  freestanding_object.cpp
  header.cpp
  header/cpp_wrapper.cpp
  header/opening_comment.cpp
  header/spelling.cpp
  library.cpp
  manifest.cpp
  names.cpp
  objects.cpp
  package.cpp
  shared_library.cpp
  symbols.cpp
  system_names.cpp
  weights.cpp
  xcframework.cpp)
target_link_libraries(nncc_packaging PUBLIC nncc_codegen nlohmann_json::nlohmann_json PRIVATE nncc_llvm)
nncc_compile_in_units(nncc_packaging)
