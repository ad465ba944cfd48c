"""The platforms whose programs can be built and run here."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

# All that a library exports, after its prefix.
FUNCTIONS = [
    "boxes_to_frame",
    "cpu",
    "create",
    "cut_state",
    "destroy",
    "error",
    "info",
    "output_shapes",
    "points_to_frame",
    "read_state",
    "reorder_state",
    "reset",
    "run",
    "run_tensors",
    "state_info",
    "status_string",
    "write_state",
]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iout"]
HERE = Path(__file__).resolve().parent
# Links a program whose library can be shown another machine.
PRETEND = [HERE / "pretend.c", "-Wl,--wrap=syscall"]


@dataclass
class Platform:
    flags: list
    compiler: list
    emulator: list
    program: str = "./app"
    libraries: tuple = ("out/libnet.a", "-lm", "-pthread")

    def link(self, nncc, source, *libraries):
        libraries = libraries or self.libraries
        nncc.tool(*self.compiler, *STRICT, source, *libraries, "-o", self.program)

    def run(self, nncc, *arguments):
        return nncc.tool(*self.emulator, self.program, *arguments).replace("\r\n", "\n")

    def on(self, cpu):
        """The same, where qemu emulates another CPU."""
        return replace(self, emulator=[*self.emulator[:2], cpu, *self.emulator[3:]])

    def crew(self, nncc):
        """What the compiler needs for a program that uses crew.h."""
        triple = nncc.tool(*self.compiler, "-dumpmachine").strip().replace("arm-", "armv7-")
        include = f"-I{HERE.parents[1]}"
        flags = ["-std=c++20", "-O1", "-ffreestanding", "-nostdlibinc", "-fno-exceptions", include]
        nncc.tool("clang++", f"--target={triple}", *flags, "-c", HERE / "crew.cpp")
        return ["-DWITH_CREW", include, "crew.o"]

    def compute(self, nncc, x, like, *libraries, threads=2):
        """The output of the library in `out`, which has one input.

        Beyond two threads, which any machine for these tests has cores for, each must get work.
        """
        crew = self.crew(nncc) if threads > 2 else []
        self.link(nncc, HERE / "run_once.c", *crew, *(libraries or self.libraries))
        x.tofile(nncc.folder / "x.bin")
        self.cpu = self.run(nncc, "x.bin", "y.bin", threads).strip()
        return np.fromfile(nncc.folder / "y.bin", like.dtype).reshape(like.shape)


def qemu(name, cpu, root=None):
    return [f"qemu-{name}", "-cpu", cpu, *(["-L", root] if root else [])]


# Wine takes seconds to make its folder, so that is kept.
WINE_FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc-wine"
WINE_FOLDER.mkdir(parents=True, exist_ok=True)
WINE = [
    "env",
    f"WINEPREFIX={WINE_FOLDER}",
    "WINEDEBUG=-all",
    "WINEPATH=out",
    "/usr/lib/wine/wine64",
]

PLATFORMS = {
    "glibc": Platform([], ["cc"], []),
    "musl": Platform(["-mtriple=x86_64-linux-musl"], ["musl-gcc"], []),
    "sse2": Platform(["-mcpu=x86-64"], ["cc"], qemu("x86_64", "qemu64,-pni")),
    "aarch64": Platform(
        ["-mcpu=cortex-a72"],
        ["aarch64-linux-gnu-gcc"],
        qemu("aarch64", "cortex-a72", "/usr/aarch64-linux-gnu"),
    ),
    "armv7": Platform(
        ["-mcpu=cortex-a9"],
        ["arm-linux-gnueabihf-gcc"],
        qemu("arm", "cortex-a9", "/usr/arm-linux-gnueabihf"),
    ),
    "mingw": Platform(
        ["-mtriple=x86_64-windows-gnu"],
        ["x86_64-w64-mingw32-gcc"],
        WINE,
        "./app.exe",
        ("out/libnet.a",),
    ),
}
