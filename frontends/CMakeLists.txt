set(onnx_generated ${CMAKE_CURRENT_BINARY_DIR}/onnx)
add_custom_command(
  OUTPUT ${onnx_generated}/onnx-ml.pb.cc ${onnx_generated}/onnx-ml.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${onnx_generated}
  COMMAND protobuf::protoc --cpp_out=${onnx_generated} -I${NNCC_ONNX_WHEEL} onnx-ml.proto
  DEPENDS ${NNCC_ONNX_WHEEL}/onnx-ml.proto)
add_library(nncc_onnx_proto STATIC ${onnx_generated}/onnx-ml.pb.cc)
target_link_libraries(nncc_onnx_proto PUBLIC protobuf::libprotobuf)

set(formats ${CMAKE_CURRENT_SOURCE_DIR}/tensorflow/formats)
set(tensorflow_generated ${CMAKE_CURRENT_BINARY_DIR}/tensorflow/formats)
add_custom_command(
  OUTPUT ${tensorflow_generated}/tensorflow.pb.cc ${tensorflow_generated}/tensorflow.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${tensorflow_generated}
  COMMAND protobuf::protoc --cpp_out=${tensorflow_generated} -I${formats} tensorflow.proto
  DEPENDS ${formats}/tensorflow.proto)
add_custom_command(
  OUTPUT ${tensorflow_generated}/tflite_generated.h
  COMMAND ${NNCC_FLATC} --cpp --reflect-names --gen-object-api
          -o ${tensorflow_generated} ${formats}/tflite.fbs
  DEPENDS ${formats}/tflite.fbs)
add_library(nncc_tensorflow_schemas STATIC
  ${tensorflow_generated}/tensorflow.pb.cc ${tensorflow_generated}/tflite_generated.h)
# Keeps FlatBuffers a library of headers alone.
target_compile_definitions(nncc_tensorflow_schemas PUBLIC FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(nncc_tensorflow_schemas PUBLIC protobuf::libprotobuf)

add_library(nncc_frontends STATIC
  compose/activations.cpp
  compose/attention.cpp
  compose/branches.cpp
  compose/einsum.cpp
  compose/fourier.cpp
  compose/value_range.cpp
  compose/loop.cpp
  compose/math.cpp
  compose/random.cpp
  compose/forest.cpp
  compose/lookup.cpp
  compose/small_floats.cpp
  compose/recurrence.cpp
  compose/resampling.cpp
  compose/sampling.cpp
  compose/scatter.cpp
  compose/search.cpp
  compose/selection.cpp
  compose/shapes.cpp
  compose/sizes.cpp
  compose/trip_count.cpp
  compose/windows.cpp
  declared.cpp
  file_format.cpp
  model.cpp
  narrow_integers.cpp
  onnx/functions.cpp
  onnx/node.cpp
  onnx/onnx.cpp
  onnx/operators.cpp
  onnx/operators/activations.cpp
  onnx/operators/arithmetic.cpp
  onnx/operators/attention.cpp
  onnx/operators/constants.cpp
  onnx/operators/control.cpp
  onnx/operators/convolution.cpp
  onnx/operators/group_query_attention.cpp
  onnx/operators/indexing.cpp
  onnx/operators/losses.cpp
  onnx/operators/microsoft.cpp
  onnx/operators/microsoft_attention.cpp
  onnx/operators/microsoft_blocks.cpp
  onnx/meaning.cpp
  onnx/old_opsets.cpp
  onnx/scores.cpp
  onnx/unsupported.cpp
  onnx/operators/experimental.cpp
  onnx/operators/ml_features.cpp
  onnx/operators/ml_linear.cpp
  onnx/operators/ml_trees.cpp
  onnx/operators/sequences.cpp
  onnx/operators/microsoft_quantization.cpp
  onnx/operators/movement.cpp
  onnx/operators/normalization.cpp
  onnx/operators/pooling.cpp
  onnx/operators/products.cpp
  onnx/operators/quantization.cpp
  onnx/operators/random.cpp
  onnx/operators/recurrent.cpp
  onnx/operators/reductions.cpp
  onnx/operators/resize.cpp
  onnx/operators/sampling.cpp
  onnx/operators/search.cpp
  onnx/operators/signals.cpp
  onnx/quantized.cpp
  onnx/subgraph.cpp
  onnx/tensors.cpp
  onnx/windows.cpp
  states.cpp
  tensorflow/blockwise.cpp
  tensorflow/complex.cpp
  tensorflow/complex_bits.cpp
  tensorflow/encoding.cpp
  tensorflow/evaluation.cpp
  tensorflow/formats/checkpoint.cpp
  tensorflow/formats/frames.cpp
  tensorflow/formats/graph_def.cpp
  tensorflow/formats/protos.cpp
  tensorflow/formats/saved_model.cpp
  tensorflow/formats/tflite.cpp
  tensorflow/formats/tflite_fields.cpp
  tensorflow/formats/tflite_tensors.cpp
  tensorflow/import.cpp
  tensorflow/integers/curves.cpp
  tensorflow/integers/fixed_math.cpp
  tensorflow/integers/kernel.cpp
  tensorflow/integers/pointwise.cpp
  tensorflow/integers/products.cpp
  tensorflow/integers/reductions.cpp
  tensorflow/integers/resize.cpp
  tensorflow/network.cpp
  tensorflow/node.cpp
  tensorflow/obstacles.cpp
  tensorflow/operators.cpp
  tensorflow/operators/arithmetic.cpp
  tensorflow/operators/blocks.cpp
  tensorflow/operators/constants.cpp
  tensorflow/operators/control.cpp
  tensorflow/operators/indexing.cpp
  tensorflow/operators/lists.cpp
  tensorflow/operators/lite_recurrent.cpp
  tensorflow/operators/movement.cpp
  tensorflow/operators/normalization.cpp
  tensorflow/operators/products.cpp
  tensorflow/operators/quantization.cpp
  tensorflow/operators/random.cpp
  tensorflow/operators/recurrent.cpp
  tensorflow/operators/reductions.cpp
  tensorflow/operators/resize.cpp
  tensorflow/operators/scatters.cpp
  tensorflow/operators/search.cpp
  tensorflow/operators/signals.cpp
  tensorflow/operators/categories.cpp
  tensorflow/operators/windows.cpp
  tensorflow/pipelines.cpp
  tensorflow/quantized.cpp
  weights.cpp)
target_link_libraries(nncc_frontends
  PUBLIC nncc_compiler
  PRIVATE nncc_onnx_proto nncc_tensorflow_schemas ${NNCC_LEVELDB})
nncc_compile_in_units(nncc_frontends compose onnx onnx/operators tensorflow tensorflow/operators)
