add_library(nncc_codegen STATIC
  fallbacks.cpp
  instructions.cpp
  instructions/assembler.cpp
  kernels/cache.cpp
  kernels/compile.cpp
  kernels/denormals.cpp
  kernels/float_state.cpp
  kernels/interleaving.cpp
  kernels/intrinsics.cpp
  kernels/multiply_adds.cpp
  kernels/phases.cpp
  kernels/routine_module.cpp
  latency.cpp
  llvm/backend.cpp
  llvm/conventions.cpp
  llvm/freestanding.cpp
  llvm/linker.cpp
  llvm/optimizer.cpp
  scheduled_program.cpp
  target/architectures.cpp
  target/boards.cpp
  target/cpu_features.cpp
  target/cpu_models.cpp
  target/llvm_target.cpp
  target/platform.cpp
  target/resolve.cpp
  target/systems.cpp
  target/target.cpp)
nncc_add_bitcode(bitcode kernels/pipeline_driver.cpp ABIS ${NNCC_ABIS})
nncc_add_bitcode(bitcode kernels/rare_math.cpp ABIS ${NNCC_ABIS})
# It is optimized within each kernel, when its sizes and the CPU are known.
nncc_add_bitcode(bitcode ../compiler/irregular/irregular.cpp ABIS ${NNCC_ABIS}
  OPTIMIZATION -O2 -Xclang -disable-llvm-passes)
nncc_embed(nncc_codegen codegen/kernels/embedded.h kernel_file ${bitcode})
target_link_libraries(nncc_codegen
  PUBLIC nncc_schedules nncc_runtime
  PRIVATE nncc_llvm)
nncc_compile_in_units(nncc_codegen)
