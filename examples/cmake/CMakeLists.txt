# cmake -S examples/cmake -B out -Dnncc_DIR=$PWD/build && cmake --build out && out/classify
cmake_minimum_required(VERSION 3.20)
project(classify CXX)

find_package(nncc REQUIRED)
nncc_add_model(shapes MODEL ../shapes/shapes.onnx)

add_executable(classify main.cpp)
target_link_libraries(classify PRIVATE shapes)
