# Builds the CMake example for 64-bit Raspberry Pi OS, with Debian's g++-aarch64-linux-gnu:
#   cmake -S examples/cmake -B out -Dnncc_DIR=$PWD/build --toolchain $PWD/examples/raspberry-pi/toolchain.cmake
#   cmake --build out && scp out/classify pi:
# For the 32-bit system, take arm and arm-linux-gnueabihf-g++.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
