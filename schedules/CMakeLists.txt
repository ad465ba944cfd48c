add_library(nncc_schedules STATIC
  axes.cpp
  chooser.cpp
  factorization.cpp
  halide/dots.cpp
  halide/emitter.cpp
  halide/math.cpp
  halide/nest.cpp
  halide/scalar.cpp
  halide/short_floats.cpp
  lowering.cpp
  plan.cpp
  shared_packing.cpp
  templates.cpp
  templates/block_matmul.cpp
  templates/chain.cpp
  templates/contraction.cpp
  templates/costs.cpp
  templates/direct.cpp
  templates/generic.cpp
  templates/generic_nest.cpp
  templates/integer_product.cpp
  templates/integer_words.cpp
  templates/irregular.cpp
  templates/narrow_conv.cpp
  templates/padded_copy.cpp
  templates/pixels.cpp
  templates/product_nest.cpp
  templates/product_tiling.cpp
  templates/sliding_nest.cpp
  templates/sliding_window.cpp
  templates/tile_product.cpp
  templates/winograd.cpp
  templates/winograd_matrices.cpp
  templates/winograd_transforms.cpp
  templates/zero_point.cpp)
target_link_libraries(nncc_schedules PUBLIC nncc_compiler PRIVATE Halide::Halide)
target_precompile_headers(nncc_schedules PRIVATE ${NNCC_COMMON_HEADERS} <Halide.h>)
