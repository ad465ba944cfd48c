"""nncc_add_model, the package in an output folder, and the examples that use them."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from detectors import finder_of_red
from harness import PROGRAM, ROOT, make_model
from platforms import PLATFORMS
from system_programs import need

CMAKE = "cmake"
EXAMPLES = ROOT / "examples"
APP = """
    #include <stdio.h>
    #include "net.h"
    int main(void) {
      float x[4] = {1}, y[4];
      net_context *context;
      if (net_create(NULL, &context) || net_run(context, x, y)) return 1;
      printf("%g", y[0]);
      return 0;
    }"""


def scaling(factor):
    return make_model("y = MatMul(x, w)", {"x": [1, 4]}, {"w": factor * np.eye(4, dtype="f")})


def configure(nncc, source, *flags, generator="Ninja"):
    cache = f"XDG_CACHE_HOME={nncc.environment['XDG_CACHE_HOME']}"
    package = f"-Dnncc_DIR={PROGRAM.parent}"
    nncc.tool(CMAKE, "-S", source, "-B", "b", "-G", generator, package, *flags)
    return lambda *targets: nncc.tool("env", cache, CMAKE, "--build", "b", *targets)


def write_project(nncc, lines):
    source = nncc.folder / "my project"
    source.mkdir()
    (source / "app.c").write_text(APP)
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n"
        f"{lines}\nadd_executable(app app.c)\ntarget_link_libraries(app PRIVATE net::net)\n"
    )
    return source


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_change_to_the_model_its_data_or_the_log_rebuilds(nncc, generator):
    source = write_project(
        nncc, "find_package(nncc REQUIRED)\nnncc_add_model(net MODEL m.onnx TUNING_LOG log.jsonl)"
    )
    external = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(scaling(2), source / "m.onnx", **external)
    (source / "log.jsonl").touch()
    build = configure(nncc, source, generator=generator)
    build()
    assert nncc.tool("b/app") == "2"
    assert "with nncc" not in build()
    (3 * np.eye(4, dtype="f")).tofile(source / "m.data")
    build()
    assert nncc.tool("b/app") == "3"
    (source / "log.jsonl").write_text("\n")
    assert "with nncc" in build()
    onnx.save(scaling(4), source / "m.onnx")
    build()
    assert nncc.tool("b/app") == "4"


@pytest.mark.parametrize(
    ("name", "flags"), [("glibc", []), ("glibc", ["--emit=shared"]), ("mingw", [])]
)
def test_an_output_folder_is_a_package_that_can_be_moved(nncc, name, flags):
    platform = PLATFORMS[name]
    need(platform.compiler[0])
    nncc.build(scaling(5), *platform.flags, *flags)
    source = write_project(nncc, "find_package(net CONFIG REQUIRED PATHS moved)")
    shutil.move(nncc.folder / "out", source / "moved")
    system = ["-DCMAKE_SYSTEM_NAME=Windows"] if name == "mingw" else []
    configure(nncc, source, f"-DCMAKE_C_COMPILER={platform.compiler[0]}", *system)()
    assert nncc.tool(*platform.emulator, f"b/{platform.program}") == "5"


def test_a_package_for_another_system_is_not_found(nncc):
    nncc.build(scaling(5), "-mtriple=x86_64-windows-msvc")
    source = write_project(nncc, f"find_package(net CONFIG REQUIRED PATHS {nncc.folder}/out)")
    with pytest.raises(AssertionError, match="net was built for x86_64-pc-windows-msvc"):
        configure(nncc, source)


def test_the_cpp_example(nncc):
    configure(nncc, EXAMPLES / "cmake")()
    assert nncc.tool("b/classify") == "That is a square.\n"


def test_the_camera_example_finds_a_red_box_in_nv12_frames_on_a_pi(nncc):
    need("aarch64-linux-gnu-g++")
    model = nncc.folder / nncc.save(finder_of_red(320))
    toolchain = ["--toolchain", EXAMPLES / "raspberry-pi/toolchain.cmake"]
    configure(nncc, EXAMPLES / "camera", f"-DMODEL={model}", *toolchain)()
    with (nncc.folder / "frames.nv12").open("wb") as frames:
        for left, top, right, bottom in [(100, 40, 300, 200), (0, 0, 0, 0), (800, 600, 1280, 720)]:
            luma, chroma = np.full((720, 1280), 120, "B"), np.full((360, 640, 2), 128, "B")
            luma[top:bottom, left:right] = 81
            chroma[top // 2 : bottom // 2, left // 2 : right // 2] = (90, 240)
            frames.write(luma.tobytes() + chroma.tobytes())
    assert nncc.tool(*PLATFORMS["aarch64"].emulator, "b/detect", "frames.nv12").splitlines() == [
        "frame 0: class 0, score 1.00, from (100, 40) to (300, 200)",
        "frame 2: class 0, score 1.00, from (800, 600) to (1280, 720)",
    ]


def test_the_raspberry_pi_example(nncc):
    need("aarch64-linux-gnu-g++")
    configure(nncc, EXAMPLES / "cmake", "--toolchain", EXAMPLES / "raspberry-pi/toolchain.cmake")()
    assert nncc.tool(*PLATFORMS["aarch64"].emulator, "b/classify") == "That is a square.\n"


@pytest.mark.parametrize(
    ("abi", "target", "triple", "cpu"),
    [
        (
            "arm64-v8a",
            "aarch64-none-linux-android21",
            "aarch64-unknown-linux-android",
            "cortex-a76",
        ),
        (
            "armeabi-v7a",
            "armv7-none-linux-androideabi21",
            "armv7-unknown-linux-androideabi",
            "generic",
        ),
        ("x86_64", "x86_64-none-linux-android21", "x86_64-unknown-linux-android", "x86-64-v3"),
    ],
)
def test_the_triple_comes_from_the_variable_that_the_ndk_sets(nncc, abi, target, triple, cpu):
    toolchain = ["-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_COMPILER_TARGET={target}"]
    toolchain += ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    configure(nncc, EXAMPLES / "android", f"-DANDROID_ABI={abi}", *toolchain)("-t", "shapes_nncc")
    built = json.loads((nncc.folder / "b/nncc/shapes/shapes.json").read_text())["target"]
    assert (built["triple"], built["cpu"]) == (triple, cpu)


def test_the_android_example_has_gradle_build_for_those_abis_alone():
    text = (EXAMPLES / "android/CMakeLists.txt").read_text()
    assert 'ndk.abiFilters "arm64-v8a", "armeabi-v7a", "x86_64"\n' in text


def test_the_jni_example_on_this_machines_java(nncc):
    need("javac")
    java = Path(shutil.which("javac")).resolve().parents[1]
    headers = f"-DCMAKE_C_FLAGS=-I{java}/include -I{java}/include/linux"
    configure(nncc, EXAMPLES / "android", headers)()
    (nncc.folder / "Main.java").write_text("""
        public class Main {
          public static void main(String[] arguments) {
            java.nio.ByteBuffer frame = java.nio.ByteBuffer.allocateDirect(20 * 96);
            for (int i = 4; i <= 15; ++i) {
              for (int edge : new int[] {4, 15})
                frame.putInt(edge * 96 + i * 4, -1).putInt(i * 96 + edge * 4, -1);
            }
            try (example.Shapes shapes = new example.Shapes()) {
              System.out.print(shapes.classify(frame, 96)[1]);
            }
          }
        }""")
    nncc.tool(java / "bin/javac", "-d", "classes", "Main.java", EXAMPLES / "android/Shapes.java")
    square = nncc.tool(java / "bin/java", "-Djava.library.path=b", "-cp", "classes", "Main")
    assert float(square) > 0.9
