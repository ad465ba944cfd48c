"""The generated library, through C compilers and linkers."""

import json
import subprocess
from pathlib import Path

import onnx
import pytest

from harness import make_model, small_cnn
from platforms import FUNCTIONS, PLATFORMS, PRETEND, STRICT

CONTRACT = Path(__file__).with_name("contract.c")
NEGATE = make_model("y = Neg(x)", {"x": [5]})


def link_contract(nncc, *flags, platform=PLATFORMS["glibc"]):
    sources = [CONTRACT, *PRETEND, *platform.crew(nncc)]
    nncc.tool(*platform.compiler, "-std=c99", *STRICT, *sources, *platform.libraries, *flags)


def test_the_contract_on_this_machine(nncc):
    nncc.build(small_cnn())
    link_contract(nncc)
    checks = nncc.tool("./a.out").split()
    assert len(checks) == 12
    for check in checks:
        assert nncc.tool("./a.out", check) == check + "\n"


@pytest.mark.parametrize("name", ["aarch64", "armv7"])
def test_the_contract_on_arm(nncc, name):
    platform = PLATFORMS[name]
    nncc.build(small_cnn(), *platform.flags)
    link_contract(nncc, "-static", platform=platform)
    qemu = [*platform.emulator, "./a.out"]
    # qemu has threads of its own, which the first two would count, and is too slow for the last.
    checks = set(nncc.tool(*qemu).split()) - {
        "idle_threads_sleep_and_end",
        "one_cpu_means_one_thread",
        "eight_contexts_for_ten_thousand_calls",
    }
    assert len(checks) == 9
    for check in sorted(checks):
        assert nncc.tool(*qemu, check) == check + "\n"


def test_avx2_code_on_an_sse2_cpu_is_a_status(nncc):
    nncc.build(small_cnn())
    link_contract(nncc)
    output = nncc.tool("qemu-x86_64", "-cpu", "qemu64", "./a.out")
    assert output.startswith("status 2: this CPU lacks instructions")
    assert "avx2" in output


def test_a_run_calls_no_allocator_and_no_system(nncc):
    nncc.build(small_cnn())
    (nncc.folder / "app.c").write_text("""
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        #include "net.h"
        static float x[NET_INPUT0_ELEMENTS], y[NET_OUTPUT0_ELEMENTS];
        int main(void) {
          net_options options = NET_OPTIONS_INIT;
          options.threads = 1;
          net_context *context;
          if (net_create(&options, &context) != NNCC_OK) return 1;
          if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) return 77;
          syscall(SYS_exit, net_run(context, x, y));
        }""")
    nncc.tool("cc", "app.c", "-Iout", "out/libnet.a", "-lm", "-pthread")
    status = subprocess.run([nncc.folder / "a.out"], check=False).returncode
    if status == 77:
        pytest.skip("this system does not allow strict seccomp")
    assert status == 0


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v4", "cortex-a72"])
def test_symbols_sections_and_code_size(nncc, cpu):
    nncc.build(small_cnn(), f"-mcpu={cpu}")
    symbols = [
        line.split()[-2:]
        for line in nncc.tool("llvm-nm", "out/libnet.a").splitlines()
        if " " in line
    ]
    assert all(name.startswith("net_") for kind, name in symbols if kind.isupper() and kind != "U")
    needed = {name for kind, name in symbols if kind == "U" and not name.startswith("net_")}
    libc = "clock_gettime getauxval memcpy memset pthread_create pthread_join syscall"
    assert needed <= {*libc.split(), "__libc_current_sigrtmin", "_GLOBAL_OFFSET_TABLE_"}

    sections = [
        line.split()[:2]
        for line in nncc.tool("llvm-size", "-A", "out/libnet.a").splitlines()
        if line.startswith(".")
    ]
    assert not [name for name, size in sections if name in (".data", ".bss", ".tbss") and int(size)]
    assert 0 < sum(int(size) for name, size in sections if name.startswith(".text")) < 64 << 10


@pytest.mark.parametrize(
    ("cpu", "compiler"), [("x86-64-v3", "cc"), ("cortex-a72", "aarch64-linux-gnu-gcc")]
)
def test_links_into_a_shared_object_without_text_relocations(nncc, cpu, compiler):
    nncc.build(small_cnn(), f"-mcpu={cpu}")
    whole = ["-Wl,--whole-archive", "out/libnet.a", "-Wl,--no-whole-archive"]
    nncc.tool(
        compiler,
        "-shared",
        "-Wl,-z,text,-z,defs,--fatal-warnings",
        *whole,
        "-pthread",
        "-o",
        "net.so",
    )
    exported = nncc.tool("llvm-nm", "-D", "--defined-only", "-j", "net.so").split()
    assert exported == [f"net_{name}" for name in FUNCTIONS]


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_two_models_in_one_program(nncc, order):
    nncc.build(NEGATE, name="one")
    nncc.build(make_model("y = Add(x, x)", {"x": [5]}), name="two")
    (nncc.folder / "app.cpp").write_text(f"""
        #include <cstdio>
        #include "{order[0]}.h"
        #include "{order[1]}.h"
        int main() {{
          float x[5] = {{3}}, y[5], z[5];
          one_context *one;
          two_context *two;
          if (one_create(nullptr, &one) || two_create(nullptr, &two)) return 1;
          if (one_run(one, x, y) || two_run(two, y, z)) return 1;
          std::printf("%g", z[0]);
        }}""")
    nncc.tool("c++", *STRICT, "app.cpp", *[f"out/lib{name}.a" for name in order], "-lm", "-pthread")
    assert nncc.tool("./a.out") == "-6"


def test_any_names_give_a_header_that_compiles(nncc):
    names = ["a:0", "a/0", "a_0", "123", "int", "x*/y", 'q"\\\n??/', "é\x1b[2J", "context"]
    model = make_model("y = Sum(x)", {name: [2] for name in names})
    model.graph.node[0].CopyFrom(onnx.helper.make_node("Sum", names, ["y"], name="/*\x1b"))
    manifest = nncc.build(model)
    assert [tensor["name"] for tensor in manifest["inputs"]] == names
    (nncc.folder / "app.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        int main(void) {
          float x[2] = {1, 2}, y[2];
          net_context *context;
          if (net_create(NULL, &context)) return 1;
          if (net_run(context, x, x, x, x, x, x, x, x, x, y)) return 1;
          printf("%g %s %s", y[1], NET_INPUT6_NAME, net_info()->inputs[5]->name);
          return 0;
        }""")
    for compiler in (["cc", "-std=c99"], ["c++", "-std=c++11", "-xc++"], ["clang++", "-xc++"]):
        nncc.tool(*compiler, *STRICT, "app.c", "-xnone", "out/libnet.a", "-lm", "-pthread")
        assert nncc.tool("./a.out") == f"18 {names[6]} {names[5]}"
    assert "\x1b" not in nncc("inspect", "model.onnx").stdout
    assert json.loads(nncc("inspect", "model.onnx", "--json").stdout)["layers"][0]["nodes"] == [
        "/*\x1b"
    ]


def test_the_call_in_the_header_comment_compiles(nncc):
    nncc.build(NEGATE)
    comment = (nncc.folder / "out/net.h").read_text().split("*/")[0].split(" *\n")[2]
    body = "\n".join(line.removeprefix(" *") for line in comment.splitlines())
    (nncc.folder / "app.c").write_text(
        f'#include <stdio.h>\n#include "net.h"\nint main(void) {{\n{body}\nputs("ran");\n}}\n'
    )
    nncc.tool("cc", *STRICT, "app.c", "out/libnet.a", "-lm", "-pthread")
    assert nncc.tool("./a.out") == "ran\n"


def test_ignoring_a_status_is_a_warning(nncc):
    nncc.build(NEGATE)
    (nncc.folder / "app.c").write_text('#include "net.h"\nvoid f(void) { net_run(0, 0, 0); }\n')
    result = subprocess.run(
        ["cc", "-c", "-Iout", "app.c"], cwd=nncc.folder, capture_output=True, text=True, check=True
    )
    assert "unused-result" in result.stderr


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_the_cpp_wrapper(nncc, standard):
    nncc.build(NEGATE)
    (nncc.folder / "app.cpp").write_text("""
        #include <cassert>
        #include <utility>
        #include <vector>
        #if __cplusplus >= 202002L
        #include <span>
        #endif
        extern "C" {
        #include "net.h"
        }
        int main() {
          const std::vector<float> x = {1, 2, 3, 4, 5};
          float y[5];
          net_model first;
          net_model model = std::move(first);
          assert(model && !first && first.run(x, y) == NNCC_ERROR_ARGUMENT);
          assert(model.run(x, y) == NNCC_OK && y[4] == -5);
          assert(model.run({x.data(), 4}, y) == NNCC_ERROR_SHAPE);
        #if __cplusplus >= 202002L
          assert(model.run(std::span(x), std::span(y)) == NNCC_OK);
        #endif
          model = net_model(net_options());
          assert(model.status() == NNCC_ERROR_ARGUMENT && model.run(x, y) == model.status());
        }""")
    flags = [f"-std={standard}", "-fno-exceptions", *STRICT]
    nncc.tool("c++", *flags, "app.cpp", "out/libnet.a", "-pthread")
    nncc.tool("./a.out")
