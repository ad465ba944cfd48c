set(onnx_generated ${CMAKE_CURRENT_BINARY_DIR}/onnx)
add_custom_command(
  OUTPUT ${onnx_generated}/onnx-ml.pb.cc ${onnx_generated}/onnx-ml.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${onnx_generated}
  COMMAND protobuf::protoc --cpp_out=${onnx_generated} -I${NNCC_ONNX_WHEEL} onnx-ml.proto
  DEPENDS ${NNCC_ONNX_WHEEL}/onnx-ml.proto)
add_library(nncc_onnx_proto STATIC ${onnx_generated}/onnx-ml.pb.cc)
target_link_libraries(nncc_onnx_proto PUBLIC protobuf::libprotobuf-lite)

add_library(nncc_frontends STATIC
  declared.cpp
  file_format.cpp
  model.cpp
  onnx/node.cpp
  onnx/onnx.cpp
  onnx/operators.cpp
  onnx/operators/activations.cpp
  onnx/operators/arithmetic.cpp
  onnx/operators/constants.cpp
  onnx/operators/movement.cpp
  onnx/operators/normalization.cpp
  onnx/operators/reductions.cpp
  onnx/operators/resize.cpp
  onnx/operators/windows.cpp
  onnx/subgraph.cpp
  onnx/tensors.cpp)
target_link_libraries(nncc_frontends PUBLIC nncc_compiler PRIVATE nncc_onnx_proto spdlog::spdlog)
target_precompile_headers(nncc_frontends PRIVATE ${NNCC_COMMON_HEADERS})
