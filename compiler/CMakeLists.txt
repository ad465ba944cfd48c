add_library(nncc_compiler STATIC
  ir/builder.cpp
  ir/compare.cpp
  ir/dim.cpp
  ir/dtype.cpp
  ir/graph.cpp
  ir/op.cpp
  ir/simplify.cpp
  ir/tensor.cpp
  ir/tensor_type.cpp
  ir/text_parser.cpp
  ir/text_printer.cpp
  irregular/irregular.cpp
  ops/conv.cpp
  ops/elementwise.cpp
  ops/irregular.cpp
  ops/matmul.cpp
  ops/movement.cpp
  ops/normalization.cpp
  ops/pixels.cpp
  ops/pool.cpp
  ops/quantization.cpp
  ops/reduce.cpp
  ops/resampling.cpp
  ops/resize.cpp
  ops/window.cpp
  passes/decompose_transposed_convs.cpp
  passes/fold_padding.cpp
  passes/fold_scales.cpp
  passes/hoist_pointwise.cpp
  passes/merge_projections.cpp
  passes/narrow_weights.cpp
  passes/pipeline.cpp
  passes/raise_windows_to_2d.cpp
  passes/recognize_normalizations.cpp
  passes/rewriter.cpp
  passes/sink_transposes.cpp
  program/arena.cpp
  program/chains.cpp
  program/fusion.cpp
  program/memory_plan.cpp
  program/program.cpp
  program/view.cpp
  program/workload.cpp
  quantization/float_arithmetic.cpp
  quantization/knowledge.cpp
  quantization/lite_arithmetic.cpp
  quantization/lower.cpp
  quantization/stored.cpp
  support/files.cpp
  support/text.cpp
  te/computation.cpp
  te/evaluator.cpp
  te/expr.cpp
  te/lanes.cpp
  te/scalar_op.cpp)
target_link_libraries(nncc_compiler PUBLIC nncc_options fmt::fmt Threads::Threads)
target_precompile_headers(nncc_compiler PRIVATE ${NNCC_COMMON_HEADERS})
# These loops touch every weight of a model.
set_source_files_properties(te/evaluator.cpp te/lanes.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
