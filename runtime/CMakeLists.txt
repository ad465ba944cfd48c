# The runtime is never compiled for the host. This library carries it, to be put into each model's.
add_library(nncc_runtime STATIC)
nncc_add_bitcode(bitcode runtime.cpp ABIS ${NNCC_ABIS})
nncc_add_bitcode(bitcode helpers.cpp ABIS ${NNCC_ABIS})
nncc_embed(nncc_runtime runtime/embedded.h runtime_file ${bitcode}
  ${CMAKE_CURRENT_SOURCE_DIR}/interface.h ${CMAKE_CURRENT_SOURCE_DIR}/spans.h)
target_link_libraries(nncc_runtime PUBLIC nncc_options)
