# Name this file in the app's build.gradle, and put Shapes.java among its sources:
#   android {
#     defaultConfig.externalNativeBuild.cmake.arguments "-Dnncc_DIR=/path/to/nncc/build"
#     defaultConfig.ndk.abiFilters "arm64-v8a", "armeabi-v7a", "x86_64"
#     externalNativeBuild.cmake.path "CMakeLists.txt"
#   }
# Without abiFilters, Gradle builds for 32-bit x86 too, which nncc has no code for.
cmake_minimum_required(VERSION 3.20)
project(shapes_jni C)

find_package(nncc REQUIRED)
if(ANDROID_ABI STREQUAL "arm64-v8a")
  set(cpus CPU cortex-a53 cortex-a76)
elseif(ANDROID_ABI STREQUAL "x86_64")
  set(cpus CPU x86-64-v2 x86-64-v3)
endif()
nncc_add_model(shapes MODEL ../shapes/shapes.onnx ${cpus} OPTIONS --image rgba --std 255)

add_library(shapes_jni SHARED shapes_jni.c)
target_link_libraries(shapes_jni PRIVATE shapes)
