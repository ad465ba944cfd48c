"""Shipped libraries on each platform: run where that can be done here, and otherwise linked."""

import plistlib
import re
from pathlib import Path

import numpy as np
import onnx.reference
import pytest

from harness import ROOT, make_model, noise, small_cnn
from platforms import FUNCTIONS, PLATFORMS, STRICT


def needs_helpers():
    """64-bit division and conversions, rounding, a sort and an index check."""
    return make_model(
        """a = Cast<to = 7>(x)  b = Div(a, d)  c = Mod(a, d)  e = Add(b, c)  f = Cast<to = 1>(e)
           g = Floor(x)  h = Add(f, g)  i = ArgMax<axis = 1, keepdims = 0>(h)
           y = Gather<axis = 1>(h, i)""",
        {"x": [3, 37]},
        {"d": np.arange(37) * 1000003 - 5000000},
    )


def reference(model, x):
    return onnx.reference.ReferenceEvaluator(model).run(None, {"x": x})[0]


MODELS = {
    "cnn": (small_cnn, noise(1, 16, 24, 24)),
    "helpers": (needs_helpers, 1e12 * noise(3, 37)),
}


def assert_near(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_the_archive_gives_the_right_output(nncc, platform, name):
    make, x = MODELS[name]
    expected = reference(make(), x)
    nncc.build(make(), *platform.flags)
    alone = platform.compute(nncc, x, expected, threads=1)
    assert_near(alone, expected)
    if name == "cnn":
        np.testing.assert_array_equal(platform.compute(nncc, x, expected, threads=3), alone)


@pytest.mark.parametrize("name", ["glibc", "musl", "aarch64", "armv7", "mingw"])
def test_the_shared_library_gives_the_right_output(nncc, name):
    platform, x = PLATFORMS[name], MODELS["cnn"][1]
    expected = reference(small_cnn(), x)
    nncc.build(small_cnn(), *platform.flags, "--emit=shared")
    libraries = ["-Lout", "-lnet", "-Wl,-rpath,out"]
    assert_near(platform.compute(nncc, x, expected, *libraries), expected)
    if name != "mingw":
        exported = nncc.tool("llvm-nm", "-D", "--defined-only", "-j", "out/libnet.so").split()
        assert exported == [f"net_{function}" for function in FUNCTIONS]


def test_the_msvc_library_runs_under_wine(nncc):
    """With MinGW's C runtime, since Microsoft's cannot be had here."""
    x = MODELS["cnn"][1]
    expected = reference(small_cnn(), x)
    for flags in ([], ["--emit=shared"]):
        nncc.build(small_cnn(), "-mtriple=x86_64-pc-windows-msvc", *flags)
        assert_near(PLATFORMS["mingw"].compute(nncc, x, expected, "out/net.lib"), expected)


def documented_symbols(system):
    row = re.search(
        rf"^\| {system} \|(.*)", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE
    )
    return {"memcpy", "memset", *re.findall(r"`(\w+)`", row[1])}


LINKED = {
    "aarch64-linux-android": "Linux and Android",
    "armv7a-linux-androideabi21": "Linux and Android",
    "x86_64-linux-android": "Linux and Android",
    "aarch64-linux-musl": "Linux and Android",
    "armv7-linux-musleabihf": "Linux and Android",
    "arm64-apple-ios15.2": "macOS and iOS",
    "arm64-apple-ios15.2-simulator": "macOS and iOS",
    "x86_64-apple-ios15.2-simulator": "macOS and iOS",
    "arm64-apple-macos12.3": "macOS and iOS",
    "x86_64-apple-macos12.3": "macOS and iOS",
    "x86_64-pc-windows-msvc": "Windows",
    "x86_64-w64-mingw32": "Windows",
}


def archive_of(triple, name):
    return f"out/{name}.lib" if "msvc" in triple else f"out/lib{name}.a"


def symbols_of(nncc, archive, flag, triple):
    names = nncc.tool("llvm-nm", "-g", "-j", flag, archive).split()
    prefix = "_" if "apple" in triple else "__imp_"
    return {name.removeprefix(prefix) for name in names if not name.endswith(":")}


def apple_platform(triple):
    return "ios-simulator" if "simulator" in triple else re.search("ios|macos", triple)[0]


def link_with_stubs(nncc, triple, archives):
    """Against nothing but the documented symbols, and with no flag that forces members in."""
    prefix = "__imp_" if LINKED[triple] == "Windows" else ""
    stubs = "".join(
        f"void {'' if name.startswith('mem') else prefix}{name}(void) {{}}\n"
        for name in documented_symbols(LINKED[triple])
    )
    (nncc.folder / "stubs.c").write_text(stubs)
    (nncc.folder / "app.c").write_text("""
        #include "one.h"
        #include "two.h"
        int app(void) { return one_run(0, 0, 0) + one_create(0, 0) + two_run(0, 0, 0); }""")
    flags = [f"--target={triple}", "-ffreestanding", "-nostdlibinc", "-fno-stack-protector", "-c"]
    nncc.tool("clang", *flags, *STRICT, "-Wno-builtin-requires-header", "app.c")
    nncc.tool("clang", *flags, "-w", "stubs.c")
    if "apple" in triple:
        version = re.search(r"\d+\.\d+", triple)[0]
        platform = ["-platform_version", apple_platform(triple), version, version]
        linker = ["ld64.lld", "-dylib", "-arch", triple.split("-")[0], *platform]
        linker += ["-fixup_chains", "-fatal_warnings", "-o", "app.bin"]
    elif LINKED[triple] == "Windows":
        linker = ["lld-link", "/dll", "/noentry", "/nodefaultlib", "/WX", "/out:app.bin"]
    else:
        linker = [
            "ld.lld",
            "-shared",
            "-z",
            "text",
            "-z",
            "defs",
            "--fatal-warnings",
            "-oapp.bin",
        ]
    nncc.tool(*linker, "app.o", "stubs.o", *archives)


@pytest.mark.parametrize("triple", LINKED)
def test_two_archives_link_and_need_only_what_is_documented(nncc, triple):
    nncc.build(small_cnn(), f"-mtriple={triple}", name="one")
    nncc.build(needs_helpers(), f"-mtriple={triple}", name="two")
    archives = [archive_of(triple, name) for name in ("one", "two")]
    for name, archive in zip(("one", "two"), archives, strict=True):
        defined = symbols_of(nncc, archive, "--defined-only", triple)
        assert all(symbol.startswith(f"{name}_") for symbol in defined)
        needed = symbols_of(nncc, archive, "-u", triple) - defined - {"_GLOBAL_OFFSET_TABLE_"}
        assert needed and needed <= documented_symbols(LINKED[triple])
    link_with_stubs(nncc, triple, archives)
    link_with_stubs(nncc, triple, archives[::-1])


@pytest.mark.parametrize("triple", [triple for triple in LINKED if "apple" in triple])
def test_every_mach_o_member_has_the_platform_and_version(nncc, triple):
    nncc.build(small_cnn(), f"-mtriple={triple}")
    nncc.build(small_cnn(), f"-mtriple={triple}", "--emit=shared")
    members = len(nncc.tool("llvm-ar", "t", "out/libnet.a").split())
    tag = (apple_platform(triple).replace("-", ""), re.search(r"\d+\.\d+", triple)[0])
    for file, count in (("libnet.a", members), ("libnet.dylib", 1)):
        commands = nncc.tool("llvm-objdump", "--macho", "--private-headers", f"out/{file}")
        assert re.findall(r"platform (\w+)\s+sdk \S+\s+minos (\S+)", commands) == [tag] * count
    assert "@rpath/libnet.dylib" in commands
    assert "/usr/lib/libSystem.B.dylib" in commands
    exported = nncc.tool("llvm-nm", "-g", "-j", "--defined-only", "out/libnet.dylib").split()
    assert exported == [f"_net_{function}" for function in FUNCTIONS]


@pytest.mark.parametrize(
    ("triple", "is_tagged"), [("armv7-linux-gnueabihf", True), ("armv7-linux-androideabi", False)]
)
def test_only_hard_float_objects_are_tagged_for_vfp_arguments(nncc, triple, is_tagged):
    nncc.build(needs_helpers(), f"-mtriple={triple}")
    members = nncc.tool("readelf", "-A", "out/libnet.a").split("File: ")[1:]
    assert {"Tag_ABI_VFP_args: VFP registers" in member for member in members} == {is_tagged}


@pytest.mark.parametrize("triple", [triple for triple in LINKED if "android" in triple])
def test_an_android_library_suits_pages_of_16_kib(nncc, triple):
    nncc.build(small_cnn(), f"-mtriple={triple}", "--emit=shared")
    headers = nncc.tool("readelf", "-ldW", "out/libnet.so")
    alignments = [int(line.split()[-1], 16) for line in headers.splitlines() if "LOAD" in line]
    assert min(alignments) >= 16384
    assert re.findall(r"(?:Shared library|soname): \[(.*)\]", headers) == ["libc.so", "libnet.so"]
    assert "TEXTREL" not in headers


def test_the_msvc_library_names_no_c_runtime_and_has_unwind_tables(nncc):
    nncc.build(small_cnn(), "-mtriple=x86_64-windows-msvc")
    headers = nncc.tool("llvm-readobj", "--sections", "out/net.lib")
    assert set(re.findall(r"Format: (\S+)", headers)) == {"COFF-x86-64"}
    assert ".drectve" not in headers
    assert ".pdata" in headers


def test_a_large_frame_on_windows_probes_the_stack_with_its_own_helper(nncc):
    names = [f"x{i}" for i in range(300)]
    model = make_model(f"y = Concat<axis = 0>({','.join(names)})", {name: [1] for name in names})
    nncc.build(model, *PLATFORMS["mingw"].flags)
    assert "net_private_chkstk_ms" in nncc.tool("llvm-nm", "-u", "out/libnet.a")
    (nncc.folder / "app.c").write_text(f"""
        #include "net.h"
        int main(void) {{
          float x = 7, y[300];
          net_context *context;
          return net_create(NULL, &context) || net_run(context, {"&x, " * 300}y) || y[299] != 7;
        }}""")
    PLATFORMS["mingw"].link(nncc, "app.c")
    PLATFORMS["mingw"].run(nncc)


def test_an_xcframework_has_a_slice_for_each_system(nncc):
    bundle = nncc.folder / "out/net.xcframework"
    nncc.build(small_cnn(), "--emit=xcframework")
    slices = plistlib.loads((bundle / "Info.plist").read_bytes())["AvailableLibraries"]
    assert sorted(entry["LibraryIdentifier"] for entry in slices) == [
        "ios-arm64",
        "ios-arm64_x86_64-simulator",
        "macos-arm64_x86_64",
    ]
    (nncc.folder / "app.m").write_text("@import net;\nint app(void) { return net_run(0, 0, 0); }\n")
    for entry in slices:
        folder = bundle / entry["LibraryIdentifier"]
        found = nncc.tool("llvm-lipo", "-archs", folder / entry["LibraryPath"]).split()
        assert sorted(found) == entry["SupportedArchitectures"]
        assert ("simulator" in folder.name) == ("SupportedPlatformVariant" in entry)
        modules = ["-fmodules", "-fmodules-cache-path=modules", "-I", folder / entry["HeadersPath"]]
        target = ["--target=arm64-apple-ios15", "-ffreestanding", "-nostdlibinc"]
        nncc.tool("clang", *target, *modules, "-fsyntax-only", "app.m")

    manifest = nncc.build(
        small_cnn(), "--emit=xcframework", "-mtriple=arm64-apple-ios16", "-mcpu=apple-a13"
    )
    assert manifest["target"]["triple"] == "arm64-apple-ios16.0"
    assert sorted(path.name for path in bundle.iterdir()) == ["Info.plist", "ios-arm64"]


@pytest.mark.parametrize(
    "flags",
    [
        ["-mtriple=arm64-apple-ios", "--emit=shared"],
        ["-mtriple=x86_64-windows-msvc", "--emit=shared"],
        ["-mtriple=armv7-linux-android", "--emit=shared", "--weights=external"],
    ],
)
def test_builds_repeat_to_the_byte(nncc, flags):
    def build():
        nncc.build(small_cnn(), *flags)
        return {path.name: path.read_bytes() for path in Path(nncc.folder / "out").iterdir()}

    assert build() == build()


def test_mistakes_get_the_nearest_names(nncc):
    def error(*flags):
        return nncc.refuses(small_cnn(), *flags, status=2)

    assert "-mtriple=aarch64-linux-android" in error("-mtriple=aarch64-linux-andriod")
    assert "-mtriple=x86_64-windows-msvc" in error("-mtriple=x86_64-windows-mvsc")
    assert "-mcpu=cortex-a76" in error("-mcpu=cortex-a53,cortexa76")
    assert "ndk.abiFilters" in error("-mtriple=i686-none-linux-android21")
    assert "different architectures" in error("-mcpu=cortex-a53,x86-64")
    assert "cannot tell cortex-a72 from cortex-a73" in error("-mcpu=cortex-a72,cortex-a73")
    assert "not for x86_64" in error("--emit=xcframework", "-mtriple=x86_64-linux-gnu")


def test_all_that_targets_lists_is_accepted(nncc):
    platforms, cpus, boards, _ = nncc("targets").stdout.split("\n\n")
    assert "Raspberry Pi 4" in cpus
    path = nncc.save(make_model("y = Neg(x)", {"x": [5]}))
    for flag, *rows in (table.splitlines() for table in (platforms, cpus, boards)):
        for row in rows:
            nncc("inspect", path, f"{flag.split()[0]}={row.split()[0]}")
