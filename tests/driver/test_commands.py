import json
import re
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

from harness import ARM, PROGRAM, ROOT, assert_close, floats, make_model, noise, small_cnn
from system_programs import need

X = noise(2, 3)
NEGATE = make_model("y = Neg(x)", {"x": X})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_build_names_its_files_after_the_model_and_sums_up(nncc):
    summary = nncc("build", nncc.save(NEGATE, "my net-v1.2.onnx")).stdout
    assert set(contents(nncc.folder / "nncc-out")) == {
        "libmy_net_v1_2.a",
        "my_net_v1_2.h",
        "my_net_v1_2.json",
        "my_net_v1_2Config.cmake",
    }
    assert [line.split()[0] for line in summary.splitlines()] == [
        "target",
        "library",
        "header",
        "manifest",
        "workspace",
        "link",
    ]


def test_the_manifest_describes_the_build(nncc):
    manifest = nncc.build(small_cnn())
    assert manifest["format"] == 1
    assert manifest["inputs"] == [{"name": "x", "dtype": "float32", "shape": [1, 16, 24, 24]}]
    assert manifest["outputs"] == [{"name": "y", "dtype": "float32", "shape": [1, 10]}]
    assert manifest["workspace_bytes"] > manifest["arena_bytes"] > 0
    assert {kernel["schedule_source"] for kernel in manifest["kernels"]} == {"default"}
    assert ["a", "b"] in [kernel["nodes"] for kernel in manifest["kernels"]]


def test_the_same_bytes_whatever_the_cache_and_the_jobs(nncc):
    builds = []
    for flags in (
        ["--cache-dir", "one", "-j", "1"],
        ["--cache-dir", "two", "-j", "4"],
        ["--cache-dir", "one"],
    ):
        nncc.build(small_cnn(), *flags)
        builds.append(contents(nncc.folder / "out"))
    assert builds[0] == builds[1] == builds[2]


def test_the_cache_serves_other_names_and_survives_damage(nncc):
    nncc.build(NEGATE, "--cache-dir", "cache")
    first = contents(nncc.folder / "out")
    (entry,) = nncc.folder.glob("cache/kernels/*.nncc-kernel")
    inode = entry.stat().st_ino
    nncc("build", "model.onnx", "--cache-dir", "cache", "--name", "other")
    assert [path.stat().st_ino for path in entry.parent.glob("*.nncc-kernel")] == [inode]
    entry.write_bytes(entry.read_bytes()[:-9] + b"corrupted")
    nncc.build(NEGATE, "--cache-dir", "cache")
    assert contents(nncc.folder / "out") == first


def test_a_cache_that_cannot_be_written_costs_a_warning(nncc):
    model = nncc.save(NEGATE)
    assert "will not be cached" in nncc("build", model, "--cache-dir", f"{model}/cache").stderr


def test_a_failed_build_leaves_earlier_outputs(nncc):
    nncc.build(NEGATE)
    before = contents(nncc.folder / "out")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = ["build", nncc.save(small_cnn()), "--name", "net", "-o", "out"]
    assert "cannot write" in nncc(*arguments, status=1, preexec_fn=limit_file_size).stderr
    assert contents(nncc.folder / "out") == before
    assert (
        "cannot create the folder"
        in nncc("build", "model.onnx", "-o", "model.onnx/out", status=1).stderr
    )


def test_an_interrupted_build_leaves_nothing_behind(nncc):
    command = [PROGRAM, "build", nncc.save(small_cnn()), "--cache-dir", "cache", "-j", "1"]
    with subprocess.Popen(command, cwd=nncc.folder, env=nncc.environment) as build:
        while not (nncc.folder / "cache").exists() and build.poll() is None:
            time.sleep(0.002)
        build.terminate()
    assert build.returncode == -signal.SIGTERM
    assert not list(nncc.temporary.iterdir())
    assert not (nncc.folder / "nncc-out").exists()


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("ir", "negate %0"),
        ("te", "negate(in0[i0, i1])"),
        ("halide", "output["),
        ("llvm", '"target-cpu"="cortex-a72"'),
        ("asm", "nncc_phase0:"),
    ],
)
def test_dumps(nncc, form, text):
    assert text in nncc("build", nncc.save(NEGATE), f"--dump={form}", "-mcpu=cortex-a72").stdout


def test_the_graph_is_dumped_after_the_pass_that_is_named(nncc):
    weights = {"w": noise(3, 4), "s": noise(4)}
    model = nncc.save(make_model("p = MatMul(x, w)  y = Mul(p, s)", {"x": X}, weights))

    def operators_after(name):
        return re.findall(
            r" = (matmul|multiply) ", nncc("build", model, f"--dump=ir:{name}").stdout
        )

    assert operators_after("lower_quantization") == ["matmul", "multiply"]
    assert operators_after("crop_idle_taps") == ["matmul", "multiply"]
    assert operators_after("fold_scales") == ["matmul"]


def test_dumped_graph_text_is_a_model(nncc):
    dump = nncc("build", nncc.save(NEGATE), "--dump=ir").stdout
    (nncc.folder / "graph.txt").write_text(dump[: dump.index("target ")])
    assert_close(nncc.run("graph.txt", {"x": X})["y"], -X)


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.save(file, X),
        lambda file: np.save(file, np.asfortranarray(X)),
        lambda file: np.save(file, X.astype(">f4")),
        lambda file: np.lib.format.write_array(file, X, version=(2, 0)),
        lambda file: np.savez(file, X),
        lambda file: np.savez_compressed(file, x=X),
    ],
)
@pytest.mark.parametrize("feed", ["a=b.data", "x=a=b.data"])
def test_run_reads_arrays_however_numpy_saved_them(nncc, save, feed):
    with (nncc.folder / "a=b.data").open("wb") as file:
        save(file)
    nncc("run", nncc.save(NEGATE), "--feed", feed, "--save", "y.npy")
    assert_close(np.load(nncc.folder / "y.npy"), -X)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"x": X.astype(np.float64)},
            "but the data is float64[2, 3]\n  try: save it with .astype('float32')",
        ),
        ({"x": X.T}, "input 'x' has shape [2, 3], but the data has [3, 2]"),
        ({"z": X}, "no data for input 'x' (float32[2, 3]); --feed has 'z'"),
        ({"x": np.array(["text"])}, "not a plain number type"),
    ],
)
def test_run_explains_wrong_data(nncc, arrays, message):
    np.savez(nncc.folder / "in.npz", **arrays)
    assert (
        message
        in nncc("run", nncc.save(NEGATE), "--feed", "in.npz", "--save", "out.npz", status=1).stderr
    )
    assert not (nncc.folder / "out.npz").exists()


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_run_explains_data_that_is_cut_off(nncc, save):
    path = nncc.folder / "data"
    with path.open("wb") as file:
        save(file, X)
    whole = path.read_bytes()
    for length in (0, 5, 11, 60, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert nncc("run", nncc.save(NEGATE), "--feed", "data", status=1).stderr.startswith(
            "error: data: "
        )


def test_run_reports_an_index_out_of_range(nncc):
    inputs = {"x": floats([1, 2, 3]), "i": np.array([0, 3])}
    np.savez(nncc.folder / "in.npz", **inputs)
    model = nncc.save(make_model("y = Gather(x, i)", inputs))
    assert "index in 'y' is out of range" in nncc("run", model, "--feed", "in.npz", status=1).stderr


def test_code_for_another_cpu_needs_a_device(nncc):
    assert_close(nncc.run(NEGATE, {"x": X}, *ARM)["y"], -X)
    assert "try: --device qemu" in nncc("bench", "model.onnx", "-mcpu=cortex-a72", status=1).stderr
    error = nncc("bench", "model.onnx", "-mcpu=x86-64-v4", "--device", "qemu", status=1).stderr
    assert "it has no AVX-512" in error


@pytest.mark.parametrize("command", ["run", "bench", "verify"])
def test_a_target_that_cannot_run_is_refused_before_the_model_is_read(nncc, command):
    assert "cannot run code for aarch64" in nncc(command, "none", "-mcpu=pi5", status=1).stderr
    need("qemu-x86_64")
    old = ["qemu-x86_64", "-cpu", "Nehalem", PROGRAM, command, "none", "-mcpu=haswell"]
    error = subprocess.run(old, capture_output=True, text=True, check=False).stderr
    assert "this CPU lacks instructions that code for haswell needs" in error


def test_bench_profiles_each_kernel(nncc):
    lines = nncc("bench", nncc.save(small_cnn()), "--profile", "--threads", "2").stdout.splitlines()
    assert lines[0].split() == ["#", "ms", "%", "GFLOP/s", "kernel", "template", "nodes"]
    assert any("conv 3x3 16->32" in line and line.endswith("a, b") for line in lines)
    assert sum(float(line.split()[2]) for line in lines[1:-1]) == pytest.approx(100, abs=1)
    assert re.fullmatch(r"median [\d.]+ ms, p99 [\d.]+ ms, .* 2 threads, x86-64-v3\)", lines[-1])


def test_inspect_gives_layers_and_cost(nncc):
    model = nncc.save(make_model("y = MatMul(x, w)", {"x": X}, {"w": noise(3, 5)}))
    assert "'x' float32[2, 3]" in nncc("inspect", model).stdout
    report = json.loads(nncc("inspect", model, "--json").stdout)
    assert (report["compiles"], report["flops"], report["parameters"]) == (True, 60, 15)
    assert report["outputs"][0]["shape"] == [2, 5]
    assert report["layers"][0]["nodes"] == ["y"]


def test_inspect_says_what_stands_in_the_way(nncc):
    model = nncc.save(make_model("a = Frob(x)  y = Neg(a)", {"x": [1, "width"]}))
    assert "unsupported operators: ai.onnx.Frob" in nncc("inspect", model).stdout
    report = json.loads(nncc("inspect", model, "--json").stdout)
    assert (report["compiles"], report["unsupported"]) == (False, {"ai.onnx.Frob": 1})
    assert report["inputs"][0]["shape"] == [1, "width"]


@pytest.mark.parametrize("flags", [[], ARM])
def test_verify_agrees_with_the_evaluator(nncc, flags):
    assert "kernels agree" in nncc("verify", nncc.save(small_cnn()), *flags).stdout


def test_verify_names_the_first_kernel_that_differs(nncc):
    # With no tolerance at all, the convolution's rounding is a difference.
    report = nncc("verify", nncc.save(small_cnn()), "--rtol", "0", "--atol", "0", status=3).stdout
    assert "differs from the evaluator" in report
    assert "nodes:    'a' and 'b'" in report


def test_verify_against_given_outputs(nncc):
    np.savez(nncc.folder / "in.npz", x=X)
    command = ["verify", nncc.save(NEGATE), "--feed", "in.npz", "--expect", "out.npz"]
    expected = -X
    np.savez(nncc.folder / "out.npz", y=expected)
    nncc(*command)
    expected[1, 2] += 0.01
    np.savez(nncc.folder / "out.npz", y=expected)
    assert "1 of 6 elements differ; at [1, 2]" in nncc(*command, status=3).stdout
    nncc(*command, "--atol", "0.02")
    np.savez(nncc.folder / "out.npz", other=expected)
    assert "the outputs are 'y'" in nncc(*command, status=1).stderr


def test_the_example_finds_its_circle(nncc):
    example = ROOT / "examples" / "shapes"
    nncc.build(example / "shapes.onnx", name="shapes")
    nncc.tool("cc", example / "main.c", "-Iout", "out/libshapes.a", "-lm", "-pthread")
    assert "That is a circle" in nncc.tool("./a.out")


def test_an_installed_nncc_works(nncc):
    nncc.tool("cmake", "--install", PROGRAM.parent, "--prefix", "prefix")
    nncc.tool("prefix/bin/nncc", "build", nncc.save(NEGATE), "--cache-dir", "cache")
    assert (nncc.folder / "nncc-out/libmodel.a").exists()
    assert "prefix/bin/../lib" in nncc.tool("ldd", "prefix/bin/nncc")
