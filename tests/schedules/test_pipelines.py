"""Large tensors go through several layers in strips, with the same results and in less memory."""

import json

import numpy as np
import pytest

from harness import (
    ARM,
    assert_agrees_with_onnx_runtime,
    assert_matches,
    make_model,
    noise,
    onnx_runtime,
)
from platforms import PLATFORMS

CHANNELS = 64
MIDDLES = {
    "depthwise": "Conv<group = 64, pads = [1, 1, 1, 1]>(b, d)",
    "strided": "Conv<group = 64, pads = [0, 0, 1, 1], strides = [2, 2]>(b, d)",
    "dilated": "Conv<group = 64, pads = [3, 2, 1, 2], dilations = [2, 2]>(b, d)",
    "max_pool": "MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(b)",
    "average": "AveragePool<kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1],"
    " ceil_mode = 1, count_include_pad = 1>(b)",
}
WEIGHTS = {
    "expand": noise(CHANNELS, 4, 3, 3),
    "d": noise(CHANNELS, 1, 3, 3),
    "dense": noise(CHANNELS, CHANNELS, 3, 3) / 24,
    "project": noise(4, CHANNELS, 1, 1),
    "finish": noise(4, CHANNELS, 3, 3) / 24,
}
START = "[first] a = Conv<pads = [1, 1, 1, 1]>(x, expand)  b = Relu(a)"
BLOCK = f"{START}  c = {MIDDLES['depthwise']}  r = Relu(c)  p = Conv(r, project)  y = Add(p, x)"


def inspect(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)


def pipelines(facts):
    return [layer for layer in facts["layers"] if layer["schedule"].startswith("pipeline")]


def check(nncc, body, shape):
    x = noise(*shape)
    model = make_model(body, {"x": x}, WEIGHTS, opset=19)
    assert_agrees_with_onnx_runtime(nncc, model, {"x": x})
    assert inspect(nncc, model)["workspace_bytes"] < x.nbytes // 4 * CHANNELS * 0.4


@pytest.mark.parametrize("name", MIDDLES)
def test_a_large_picture_goes_through_in_strips(nncc, name):
    end = "y = Add(p, x)" if name in ("depthwise", "dilated") else "y = Neg(p)"
    body = f"c = {MIDDLES[name]}  s = Sigmoid(c)  m = Mul(c, s)  p = Conv(m, project)  {end}"
    check(nncc, f"{START}  {body}", (1, 4, 302, 211))


def test_strips_run_on_from_one_picture_of_a_batch_into_the_next(nncc):
    check(nncc, BLOCK, (23, 4, 56, 50))


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4", "cortex-a72"])
def test_two_wide_convolutions_at_4k_need_under_64_mib(nncc, cpu):
    body = f"""{START}  c = Conv<pads = [1, 1, 1, 1]>(b, dense)  r = Relu(c)
        y = Conv<pads = [1, 1, 1, 1]>(r, finish)"""
    model = make_model(body, {"x": [1, 4, 2160, 3840]}, WEIGHTS)
    assert inspect(nncc, model, f"-mcpu={cpu}")["workspace_bytes"] < 64 << 20


def test_a_pipeline_takes_every_size_of_a_range(nncc):
    model = make_model(BLOCK, {"x": [1, 4, "h", "w"]}, WEIGHTS)
    flags = ["--dim", "h=1..400", "--dim", "w=1..400"]
    assert pipelines(inspect(nncc, model, *flags))
    for height, width in [(1, 1), (400, 3), (2, 400), (131, 77)]:
        assert_agrees_with_onnx_runtime(nncc, model, {"x": noise(1, 4, height, width)}, *flags)


def test_a_pipeline_takes_an_empty_batch(nncc):
    model = make_model(BLOCK, {"x": ["n", 4, 90, 90]}, WEIGHTS)
    assert pipelines(inspect(nncc, model, "--dim=n=0..6"))
    for count in (0, 3):
        assert_agrees_with_onnx_runtime(nncc, model, {"x": noise(count, 4, 90, 90)}, "--dim=n=0..6")


@pytest.mark.parametrize("name", ["aarch64", "armv7", "mingw"])
def test_a_pipeline_runs_in_a_library_for_another_platform(nncc, name):
    x = noise(1, 4, 120, 120)
    model = make_model(BLOCK, {"x": x}, WEIGHTS)
    kernels = nncc.build(model, *PLATFORMS[name].flags)["kernels"]
    assert any(kernel["schedule"].startswith("pipeline") for kernel in kernels)
    (expected,) = onnx_runtime(model).run(None, {"x": x})
    assert_matches(PLATFORMS[name].compute(nncc, x, expected), expected)


@pytest.mark.parametrize("triple", ["arm64-apple-ios", "x86_64-apple-macos", "x86_64-windows-msvc"])
def test_a_pipeline_needs_nothing_from_the_system(nncc, triple):
    """nncc links a shared library itself, and so would find a missing symbol."""
    model = make_model(BLOCK, {"x": [1, 4, 400, 400]}, WEIGHTS)
    kernels = nncc.build(model, f"-mtriple={triple}", "--emit=shared")["kernels"]
    assert any(kernel["schedule"].startswith("pipeline") for kernel in kernels)


def test_measured_trials_of_a_pipeline_give_its_results(nncc):
    model = nncc.save(make_model(BLOCK, {"x": [1, 4, 150, 150]}, WEIGHTS))
    result = json.loads(nncc("tune", model, "--trials=6", "--threads=2", "--json").stdout)
    assert result["failures"] == 0
    records = map(json.loads, (nncc.folder / "nncc-tuning.jsonl").read_text().splitlines())
    assert sum(record["schedule"]["template"] == "pipeline" for record in records) > 3


def test_results_do_not_depend_on_the_threads(nncc):
    x = noise(1, 4, 150, 170)
    model = make_model(BLOCK, {"x": x}, WEIGHTS)
    assert pipelines(inspect(nncc, model))
    one, five = (nncc.run(model, {"x": x}, f"--threads={count}")["y"] for count in (1, 5))
    assert np.array_equal(one, five)


def test_a_tensor_that_is_also_an_output_stays_whole(nncc):
    x = noise(1, 4, 150, 170)
    assert_agrees_with_onnx_runtime(
        nncc, make_model(BLOCK, {"x": x}, WEIGHTS, ("y", "b")), {"x": x}
    )


def test_a_library_for_several_cpus_has_one_copy_of_a_pipelines_weights(nncc):
    x = noise(1, 4, 150, 170)
    model = make_model(BLOCK, {"x": x}, WEIGHTS)
    several = "-mcpu=x86-64,x86-64-v3,x86-64-v4"
    facts = inspect(nncc, model, several)
    assert pipelines(facts)
    assert facts["weights_bytes"] < 1.5 * sum(WEIGHTS[w].nbytes for w in ("expand", "d", "project"))
    assert_agrees_with_onnx_runtime(nncc, model, {"x": x}, several)


def test_state_is_not_overwritten_while_a_pipeline_reads_it(nncc, api):
    body = """a = Conv<pads = [1, 1, 0, 0]>(past, wide)  b = Relu(a)
        c = Conv<pads = [2, 2, 0, 0], group = 64>(b, d)  p = Conv(c, project)  next = Add(p, x)
        y = ReduceSum(next)"""
    shape = [1, 4, 120, 120]
    weights = WEIGHTS | {"wide": noise(CHANNELS, 4, 2, 2) / 64}
    model = make_model(body, {"x": shape, "past": shape}, weights, ("y", "next"))
    compiled = api.compile(nncc.folder / nncc.save(model), state={"next": "past"}, mcpu="native")
    past, x = np.zeros(shape, np.float32), noise(*shape)
    for _ in range(3):
        y, past = onnx_runtime(model).run(None, {"x": x, "past": past})
        np.testing.assert_allclose(compiled(x), y, atol=1e-5 * np.abs(past).sum())


@pytest.mark.parametrize("loud", ["first", "second"])
def test_an_overflow_names_its_own_link(nncc, loud):
    gains = {"first": (300, 1e-2), "second": (1, 300)}[loud]
    body = f"{START}  [second] c = {MIDDLES['depthwise']}  r = Relu(c)  y = Conv(r, project)"
    weights = WEIGHTS | {
        "expand": WEIGHTS["expand"] * np.float32(gains[0] / 2),
        "d": WEIGHTS["d"] * np.float32(gains[1] / 2),
    }
    x = 100 * noise(1, 4, 130, 130)
    model = make_model(body, {"x": x}, weights)
    flags = ["--precision=float16", "-mcpu=pi5"]
    assert any(
        {"first", "second"} <= set(p["nodes"]) for p in pipelines(inspect(nncc, model, *flags))
    )
    np.savez(nncc.folder / "in.npz", x=x)
    result = nncc("run", "model.onnx", "--feed=in.npz", "--device=qemu", *flags, status=1)
    assert f"too large for float16 in node '{loud}'" in result.stderr


def test_the_tuner_can_estimate_a_pipeline(nncc):
    model = nncc.save(make_model(BLOCK, {"x": [1, 4, 90, 90]}, WEIGHTS))
    result = json.loads(
        nncc("tune", model, "-mcpu=pi4", "--trials=4", "--threads=1", "--json").stdout
    )
    assert (result["trials"], result["failures"]) == (4, 0)
    records = map(json.loads, (nncc.folder / "nncc-tuning.jsonl").read_text().splitlines())
    default = next(r for r in records if r["schedule"]["template"] == "pipeline")
    guess = json.loads(nncc("inspect", model, "-mcpu=pi4", "--threads=1", "--json").stdout)
    assert 0.6 < default["seconds"] / guess["estimated_seconds"] < 1.5
    np.savez(nncc.folder / "in.npz", x=noise(1, 4, 90, 90))
    nncc("verify", model, "--feed=in.npz", *ARM)
