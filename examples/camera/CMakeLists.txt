# A detector on a Raspberry Pi's camera. docs/cameras.md goes through it.
cmake_minimum_required(VERSION 3.20)
project(detect CXX)

set(MODEL yolo26n.onnx CACHE FILEPATH "A detector that gives rows of corners, a score and a class")
set(FRAME 1280x720 CACHE STRING "The camera's width and height")

find_package(nncc REQUIRED)
# The library picks the code for a Pi 5 or a Pi 4 when it starts.
nncc_add_model(detector MODEL ${MODEL} CPU pi5 pi4
  OPTIONS --image nv12 --frame ${FRAME} --fit letterbox --std 255)

add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE detector)
