add_library(nncc_devices STATIC
  address.cpp
  connection.cpp
  device.cpp
  facts.cpp
  link.cpp
  model_runner.cpp
  remote_shell.cpp
  trial_runner.cpp)
foreach(part libc memory model_runner trial_runner)
  nncc_add_bitcode(bitcode runner/${part}.cpp ABIS ${NNCC_LINUX_ABIS})
endforeach()
nncc_embed(nncc_devices devices/embedded.h runner_file ${bitcode})
target_link_libraries(nncc_devices PUBLIC nncc_packaging PRIVATE nncc_llvm)
nncc_compile_in_units(nncc_devices)
