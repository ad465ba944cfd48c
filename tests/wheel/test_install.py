"""The wheel in dist/, and an install from git, each in a new environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from harness import ROOT

RUNTIMES = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
CALL = """
import nncc, numpy as np
model = nncc.compile("shapes.onnx", mcpu="native")
print(f"{model(np.zeros(model.inputs[0].shape, 'f')).sum():.3f}", nncc.__file__)"""


def wheel():
    (found,) = (ROOT / "dist").glob("nncc-*.whl")
    return found


@pytest.fixture(scope="module", params=["wheel", "git"])
def shell(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("NNCC", "PYTHON"))}
    variables |= {"PATH": f"{folder}/venv/bin:/usr/bin:/bin", "XDG_CACHE_HOME": f"{folder}/cache"}

    def run(*command):
        result = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    installer = [sys.executable, ROOT / "toolchain/install.py", "oldest-python"]
    oldest = Path(subprocess.check_output(installer, text=True).strip(), "bin/python")
    run(
        oldest if request.param == "wheel" else sys.executable,
        "-m",
        "venv",
        "--without-pip",
        "venv",
    )
    # The pip that comes with Python is too old to trust the system's certificates.
    toolchain = Path(sys.base_prefix, "bin/python")
    run(toolchain, "-m", "pip", "--python", "venv/bin/python", "install", "pip")
    (folder / "venv/bin/git").symlink_to(shutil.which("git"))
    run("pip", "install", wheel() if request.param == "wheel" else f"git+{ROOT.as_uri()}")
    shutil.copy(ROOT / "examples/shapes/shapes.onnx", folder)
    run.folder = folder
    return run


def test_the_command_and_the_api(shell):
    assert "agrees" in shell("nncc", "verify", "shapes.onnx")
    shell("nncc", "build", "shapes.onnx", "--target=llvm", "-mcpu=cortex-a72")
    manifest = json.loads((shell.folder / "nncc-out/shapes.json").read_text())
    assert manifest["target"]["cpu"] == "cortex-a72"
    total, source = shell("python", "-c", CALL).split()
    assert total == "1.000" and Path(source).is_relative_to(shell.folder)
    assert (Path(source).parent / "py.typed").exists()


def test_the_version_and_a_photo(shell):
    assert re.fullmatch(r"nncc [\d.]+ \(Halide [\d.]+, LLVM [\d.]+\)\n", shell("nncc", "--version"))
    Image.new("RGB", (30, 20), "red").save(shell.folder / "photo.jpg")
    assert "top classes" in shell("nncc", "run", "shapes.onnx", "--feed", "photo.jpg")


def test_cmake_finds_the_package_by_the_path(shell):
    cmake, compiler, ninja = map(shutil.which, ("cmake", "c++", "ninja"))
    tools = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    shell(cmake, "-S", ROOT / "examples/cmake", "-B", "b", *tools)
    shell(cmake, "--build", "b")
    assert shell("b/classify") == "That is a square.\n"


def test_it_loads_only_its_own_libraries_and_the_runtimes(shell):
    (package,) = {path.resolve() for path in shell.folder.glob("venv/lib/*/site-packages/nncc")}
    listing = shell("ldd", package / "bin/nncc", package / "lib/libGraphicsMagick.so.3")
    assert "not found" not in listing
    libraries = [Path(path).resolve() for path in re.findall(r"(/\S+) \(0x", listing)]
    homes = {library.parent for library in libraries if not RUNTIMES.match(library.name)}
    assert homes == {package / "lib"}
    assert {"halide", "llvmdev", "libtiff"} < {path.name for path in package.glob("licenses/*")}


def test_auditwheel_confirms_the_tag():
    assert wheel().name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    report = " ".join(subprocess.check_output(["auditwheel", "show", wheel()], text=True).split())
    glibc = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', report)
    assert glibc and int(glibc[1]) <= 28, report
