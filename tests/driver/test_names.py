"""A library's name hides nothing of the system's."""

import re
import subprocess

import pytest

from harness import make_model
from system_programs import need, need_those_in

NEGATE = make_model("y = Neg(x)", {"x": [4]})
WINDOWS = "-mtriple=x86_64-w64-mingw32"
GLIBC = ["c.so.6", "pthread.so.0", "rt.so.1"]
SUFFIXES = "create|destroy|run|reset|error|info|cpu"


def output_of(*command, text=""):
    need_those_in(command)
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def headers_behind(compiler, *headers):
    """Those that a folder of -I could hide."""
    source = "".join(f"#include <{header}>\n" for header in headers)
    paths = output_of(compiler, "-xc", "-M", "-", text=source)
    return set(re.findall(r"/include/([A-Za-z]\w*)\.h", paths))


def accepted(nncc, names, *flags):
    """Names are looked at before the model, which is missing."""
    statuses = {
        n: nncc("build", "none", "--name", n, *flags, status=None).returncode for n in names
    }
    return {name for name, status in statuses.items() if status != 2}


def test_what_glibc_and_the_compiler_have(nncc):
    need("dpkg-query", "/usr/bin/gencat")  # Which libc6-dev brings.
    files = output_of("dpkg-query", "-L", "libc6-dev")
    names = set(re.findall(r"^/usr/include/([A-Za-z]\w*)\.h$", files, re.M))
    names |= set(re.findall(r"/lib(\w+)\.(?:a|so)$", files, re.M))
    names |= headers_behind("cc", "stdatomic.h", "float.h", "xmmintrin.h")
    libraries = [output_of("cc", f"-print-file-name=lib{name}").strip() for name in GLIBC]
    symbols = output_of("nm", "-D", "--defined-only", *libraries)
    names |= set(re.findall(rf" ([A-Za-z]\w*)_(?:{SUFFIXES})@", symbols))
    assert names > {"features", "sem", "m", "pthread_mutex", "mm_malloc"}
    assert not accepted(nncc, names)


def test_each_system_has_names_of_its_own(nncc):
    windows = headers_behind("x86_64-w64-mingw32-gcc", "stdio.h", "process.h", "io.h")
    taken = {
        WINDOWS: windows | {"Windows", "winnt", "kernel32", "Math"},
        "-mtriple=aarch64-linux-android": {"jni", "log", "Features"},
        "-mtriple=arm64-apple-ios": {"block", "task", "semaphore", "system"},
    }
    for flag, names in taken.items():
        assert accepted(nncc, names | {"model", "vad"}, flag) == {"model", "vad"}
    free = {"process", "log", "task", "Features", "tcp", "semantic"}
    assert accepted(nncc, free | {"nncc_tensor", "nncc_network"}) == free


@pytest.mark.parametrize("stem", ["features", "sem", "m"])
def test_a_default_name_gives_way(nncc, stem):
    result = nncc("build", nncc.save(NEGATE, f"{stem}.onnx"), "-o", "out")
    assert f"the library is named model_{stem}" in result.stderr
    (nncc.folder / "app.c").write_text(f"""#include <math.h>
        #include <semaphore.h>
        #include "model_{stem}.h"
        int main(int count, char** words) {{
          sem_t sem;
          return sem_init(&sem, 0, 0) || sem_destroy(&sem) || !model_{stem}_info() ||
                 cbrt(8 * count) != 2;
        }}""")
    nncc.tool("cc", "app.c", "-Iout", "-Lout", f"-lmodel_{stem}", "-lm", "-pthread", "-oapp")
    nncc.tool("./app")
