# `./dev fuzz` builds this with NNCC_FUZZ. Any other build only lets clang-tidy see it.
add_executable(nncc_fuzz EXCLUDE_FROM_ALL
  flatbuffer_mutator.cpp
  main.cpp
  protobuf_mutator.cpp
  readers.cpp
  shipped_weights.cpp)
target_link_libraries(nncc_fuzz PRIVATE
  nncc_frontends nncc_tensorflow_schemas nncc_schedules
  ${NNCC_LEVELDB})
set(descriptors ${CMAKE_CURRENT_BINARY_DIR}/onnx.descriptors)
add_custom_command(TARGET nncc_fuzz POST_BUILD
  COMMAND protobuf::protoc --descriptor_set_out=${descriptors} -I${NNCC_ONNX_WHEEL} onnx-ml.proto)
set_source_files_properties(protobuf_mutator.cpp PROPERTIES
  COMPILE_DEFINITIONS NNCC_ONNX_DESCRIPTORS="${descriptors}")

if(NNCC_FUZZ)
  # The libraries that these belong to would bring LLVM along.
  foreach(source driver/data/npy driver/data/npz tuner/history tuner/log_file tuner/record)
    target_sources(nncc_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/${source}.cpp)
  endforeach()
  target_link_libraries(nncc_fuzz PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
  target_link_options(nncc_fuzz PRIVATE -fsanitize=fuzzer)
endif()
