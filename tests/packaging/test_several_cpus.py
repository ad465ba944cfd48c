import json

import numpy as np
import pytest

from harness import make_model, noise, small_cnn
from platforms import PLATFORMS

X = noise(1, 16, 24, 24)


@pytest.mark.parametrize(
    ("name", "cpus", "choices"),
    [
        (
            "sse2",
            "x86-64-v3,x86-64-v4,x86-64-v2",
            {"Nehalem": "x86-64-v2", "max": "x86-64-v3"},
        ),
        (
            "aarch64",
            "cortex-a53,cortex-a76",
            {"cortex-a53": "cortex-a53", "cortex-a72": "cortex-a53", "cortex-a76": "cortex-a76"},
        ),
        (
            "aarch64",
            "cortex-a72,cortex-a53",
            {"cortex-a53": "cortex-a53", "cortex-a72": "cortex-a72", "cortex-a76": "cortex-a72"},
        ),
    ],
)
def test_each_cpu_gets_its_own_code(nncc, name, cpus, choices):
    expected = nncc.run(small_cnn(), {"x": X})["y"]
    nncc.build(small_cnn(), f"-mcpu={cpus}")
    for machine, chosen in choices.items():
        platform = PLATFORMS[name].on(machine)
        got = platform.compute(nncc, X, expected)
        assert platform.cpu == chosen
        np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max())


def test_too_old_a_cpu_is_told_the_least_that_is_needed(nncc):
    nncc.build(small_cnn(), "-mcpu=x86-64-v2,x86-64-v3")
    platform = PLATFORMS["sse2"].on("qemu64")
    platform.compute(nncc, X, noise(1, 10))
    assert "lacks instructions that the model was compiled for (x86-64-v2" in platform.cpu


def test_code_for_i8mm_runs_only_where_the_system_reports_it(nncc):
    weights = {"s": np.float32(1 / 64), "w": (noise(24, 40) * 100).clip(-127, 127).astype(np.int8)}
    body = "q = QuantizeLinear(x, s)  p = MatMulInteger(q, w)  y = Cast<to = 1>(p)"
    model = make_model(body, {"x": X}, weights)
    expected = nncc.run(model, {"x": X})["y"]
    nncc.build(model, "-mcpu=neoverse-v1")
    assert (PLATFORMS["aarch64"].on("max").compute(nncc, X, expected) == expected).all()
    older = PLATFORMS["aarch64"].on("cortex-a76")
    older.compute(nncc, X, expected)
    assert "compiled for (neoverse-v1: dotprod, i8mm, neon)" in older.cpu


def test_there_is_one_copy_of_the_weights_in_any_order(nncc):
    model = make_model("y = MatMul(x, w)", {"x": [30, 1000]}, {"w": noise(1000, 1024)})
    archives = []
    for cpus in ("x86-64-v2,x86-64-v3,x86-64-v4", "x86-64-v4,x86-64-v2,x86-64-v3"):
        manifest = nncc.build(model, f"-mcpu={cpus}")
        archives.append((nncc.folder / "out/libnet.a").read_bytes())
    assert archives[0] == archives[1]
    assert len(archives[0]) < 1.1 * 4 * 1000 * 1024
    assert [entry["target"]["cpu"] for entry in (manifest, *manifest["other_targets"])] == [
        "x86-64-v4",
        "x86-64-v3",
        "x86-64-v2",
    ]


def test_verify_checks_the_code_that_this_device_would_run(nncc):
    flags = ["-mcpu=x86-64-v2,x86-64-v4", "--device", "qemu"]
    assert "runs the code for x86-64-v2" in nncc("verify", nncc.save(small_cnn()), *flags).stderr
    assert "one CPU at a time" in nncc("tune", "model.onnx", flags[0], status=2).stderr


def test_records_serve_every_system(nncc):
    nncc("tune", nncc.save(small_cnn()), "-mtriple=x86_64-windows-msvc", "--trials", "2")
    log = (nncc.folder / "nncc-tuning.jsonl").read_text().splitlines()
    assert json.loads(log[0])["target"].startswith("x86_64-unknown-linux-gnu ")
    manifest = nncc.build(small_cnn(), "-mtriple=x86_64-linux-android", "-mcpu=x86-64-v3")
    assert "measured" in {kernel["schedule_source"] for kernel in manifest["kernels"]}
