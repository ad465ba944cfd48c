"""What a platform expects of any code in a program: marks, unwind tables, ABI and alignment."""

import re

import numpy as np
import pytest

from harness import assert_matches, make_model, noise, onnx_runtime, small_cnn
from platforms import PLATFORMS, Platform, qemu

X = noise(1, 16, 24, 24)
WHOLE = ["--whole-archive", "out/libnet.a", "--no-whole-archive"]


def members(nncc, *command):
    """What a tool says of each object in the archive."""
    parts = nncc.tool(*command, "out/libnet.a").split("File: ")[1:]
    assert len(parts) == len(nncc.tool("llvm-ar", "t", "out/libnet.a").split()) > 3
    return parts


def expected_of(model, x):
    return onnx_runtime(model).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    ("flags", "linker", "marks", "landing"),
    [
        (["-mcpu=x86-64-v3"], ["ld", "-zcet-report=error"], "IBT, SHSTK", "endbr64"),
        (["-mcpu=neoverse-v2"], ["aarch64-linux-gnu-ld", "-zforce-bti"], "BTI, PAC", "bti|paciasp"),
        (
            ["-mtriple=aarch64-linux-android"],
            ["ld.lld", "-zbti-report=error"],
            "BTI, PAC",
            "bti|paciasp",
        ),
    ],
    ids=["x86", "arm", "android"],
)
def test_a_program_keeps_its_protected_branches(nncc, flags, linker, marks, landing):
    nncc.build(small_cnn(), *flags)
    assert all(marks in member for member in members(nncc, "readelf", "-n"))
    nncc.tool(*linker, "-shared", "--fatal-warnings", *WHOLE, "-o", "linked.so")
    assert marks in nncc.tool("readelf", "-n", "linked.so")

    code = nncc.tool("llvm-objdump", "-d", "--no-show-raw-insn", "--mattr=+all", "out/libnet.a")
    first = dict(re.findall(r"<(\w+)>:\n\s+\w+:\s+(\w+)", code))
    # The rest are only ever called directly.
    entries = [name for name in first if re.search(r"^net_|4Pool5serve|8Executor\d+work", name)]
    assert len(entries) > 20
    assert [name for name in entries if not re.fullmatch(landing, first[name])] == []
    # This one is not a no-op on older CPUs.
    assert "retaa" not in code

    nncc.build(small_cnn(), *flags, "--emit=shared")
    assert marks in nncc.tool("readelf", "-n", "out/libnet.so")


def test_a_shared_library_runs_where_branches_are_checked(nncc):
    platform = PLATFORMS["aarch64"].on("max,pauth-impdef=on")
    nncc.build(small_cnn(), *platform.flags, "--emit=shared")
    expected = expected_of(small_cnn(), X)
    for threads in (2, 3):
        got = platform.compute(
            nncc, X, expected, "-Lout", "-lnet", "-Wl,-rpath,out", threads=threads
        )
        assert_matches(got, expected)


CRASH = """
    #include <signal.h>
    #include <stdio.h>
    #include <sys/mman.h>
    #include <unistd.h>
    #include <unwind.h>
    #include "net.h"
    static uintptr_t in_main;
    static _Unwind_Reason_Code look(struct _Unwind_Context *frame, void *unused) {
      (void)unused;
      if ((_Unwind_GetIP(frame) | 1) == (in_main | 1)) _exit(write(1, "found", 5) != 5);
      return _URC_NO_REASON;
    }
    static void report(int number) {
      _Unwind_Backtrace(look, NULL);
      _exit(number);
    }
    static int crash_in_a_kernel(net_context *context) {
      static float y[NET_OUTPUT0_ELEMENTS];
      in_main = (uintptr_t)__builtin_return_address(0);
      void *x = mmap(NULL, NET_INPUT0_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return net_run(context, x, y);
    }
    int main(void) {
      net_options options = NET_OPTIONS_INIT;
      options.threads = 1;
      net_context *context;
      signal(SIGSEGV, report);
      return net_create(&options, &context) || crash_in_a_kernel(context);
    }"""


@pytest.mark.parametrize("name", ["glibc", "aarch64", "armv7"])
def test_a_crash_report_sees_through_a_kernel_to_main(nncc, name):
    platform = PLATFORMS[name]
    (nncc.folder / "app.c").write_text(CRASH)
    for emit, library in (("static", "out/libnet.a"), ("shared", "out/libnet.so")):
        nncc.build(small_cnn(), *platform.flags, f"--emit={emit}")
        platform.link(nncc, "app.c", "-funwind-tables", library, "-Wl,-rpath,out", "-pthread")
        assert platform.run(nncc) == "found"


@pytest.mark.parametrize(
    ("triple", "table"),
    [
        ("arm64-apple-ios", "__compact_unwind"),
        ("x86_64-apple-macos", "__compact_unwind"),
        ("aarch64-linux-android", ".eh_frame"),
        ("armv7-linux-androideabi", ".ARM.exidx"),
    ],
)
def test_code_that_cannot_run_here_has_unwind_tables(nncc, triple, table):
    nncc.build(small_cnn(), f"-mtriple={triple}")
    for member in members(nncc, "llvm-readobj", "--sections", "--unwind"):
        assert table in member or "net_weights.o" in member
        assert "CantUnwind" not in member


def wide_constants():
    """Weights of 64 bits, in vectors, in scalars and in the irregular operators."""
    count = np.arange(37)
    return make_model(
        """a = Cast<to = 7>(x)  b = Add(a, integers)  c = Cast<to = 11>(b)  d = Mul(c, reals)
           e = MatMul(d, matrix)  i = ArgMax<axis = 1, keepdims = 0>(e)
           f = Gather<axis = 0>(matrix, i)  g = ScatterElements<axis = 1>(f, places, updates)
           h = Concat<axis = 0>(g, e, rows)  y = Cast<to = 1>(h)""",
        {"x": [3, 37]},
        {
            "integers": count * 3 - 50,
            "reals": count / 7,
            "matrix": noise(37, 37).astype(float),
            "places": np.array([[1, 5], [0, 36], [7, 2]]),
            "updates": noise(3, 2).astype(float),
            "rows": noise(2, 37).astype(float),
        },
    )


@pytest.mark.parametrize("make", [wide_constants, small_cnn])
def test_weights_need_only_the_alignment_of_an_android_asset(nncc, make):
    platform, model = PLATFORMS["armv7"], make()
    x = X if make is small_cnn else 9 * noise(3, 37)
    nncc.build(model, *platform.flags, "--weights=external")
    expected = expected_of(model, x)
    assert_matches(
        platform.compute(nncc, x, expected, "-DWEIGHTS_OFFSET=4", *platform.libraries), expected
    )
    platform.compute(nncc, x, expected, "-DWEIGHTS_OFFSET=2", *platform.libraries)
    assert "options.weights" in platform.cpu


def test_no_kernel_for_armv7_promises_llvm_more_alignment(nncc):
    """With that promise it may choose instructions that fault, though it seldom does."""
    code = nncc("inspect", nncc.save(wide_constants()), "-mcpu=cortex-a9", "--dump=llvm").stdout
    assert set(re.findall(r"= load [^,]*(?:double|i64)>?, .*?align (\d+)", code)) == {"4"}


def test_code_that_a_cortex_a53_can_run_avoids_its_erratum(nncc):
    model = nncc.save(make_model("y = Neg(x)", {"x": [5]}))
    for cpu, can_run in (("cortex-a72", True), ("cortex-a76", False)):
        code = nncc("inspect", model, f"-mcpu={cpu}", "--dump=llvm").stdout
        assert ("+fix-cortex-a53-835769" in code) == can_run


SOFTFP = Platform(
    [],
    ["arm-linux-gnueabi-gcc", "-march=armv7-a+fp", "-mfloat-abi=softfp"],
    qemu("arm", "cortex-a9", "/usr/arm-linux-gnueabi"),
)


@pytest.mark.parametrize("platform", [PLATFORMS["armv7"], SOFTFP], ids=["hard", "softfp"])
def test_yoctos_triple_suits_either_convention_for_floats(nncc, platform):
    x = 9 * noise(3, 37)
    expected = expected_of(wide_constants(), x)
    for emit, library in (("static", "out/libnet.a"), ("shared", "out/libnet.so")):
        nncc.build(wide_constants(), "-mtriple=arm-poky-linux-gnueabi", f"--emit={emit}")
        flags = [library, "-Wl,-rpath,out,--fatal-warnings", "-pthread"]
        assert_matches(platform.compute(nncc, x, expected, *flags), expected)
    assert all("VFP_args: compatible" in member for member in members(nncc, "readelf", "-A"))


def test_androids_default_for_x86_64_runs_without_avx(nncc):
    assert nncc.build(small_cnn(), "-mtriple=x86_64-linux-android")["target"]["cpu"] == "x86-64-v2"
    expected = expected_of(small_cnn(), X)
    assert_matches(PLATFORMS["sse2"].on("Nehalem").compute(nncc, X, expected), expected)


def test_no_attribute_is_dropped_without_a_word(nncc):
    model = nncc.save(make_model("y = Neg(x)", {"x": [5]}))

    def ignored(*flags):
        return re.findall(r"-mattr=(\S+) is ignored", nncc("inspect", model, *flags).stderr)

    assert ignored("-mcpu=cortex-a76", "-mattr=+sve2,+dotprod,+neon,-sme") == ["+sve2"]
    assert ignored("-mcpu=cortex-a53,neoverse-v2", "-mattr=+i8mm,+bf16") == ["+bf16"]
    assert ignored("-mattr=+avx512f,+avx2,-fma") == ["+avx512f"]
    assert "+strict-align" in nncc.refuses(
        model, "-mcpu=cortex-a53", "-mattr=+strict-align", status=2
    )
