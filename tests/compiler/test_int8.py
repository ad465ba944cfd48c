"""--precision=int8: which layers it takes, how close it stays, and what it says."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

from harness import PROGRAM, layer_weights, make_model, noise, onnx_runtime, rms_error

INT8 = ["--precision=int8", "--calibration=samples.npz"]
# Each has its own kind of byte, range of weights or type for what stays float.
CPUS = {
    "native": ["-mcpu=native"],
    "avx2": ["-mcpu=x86-64-v3", "--device=qemu"],
    "cortex-a72": ["-mcpu=cortex-a72", "--device=qemu"],
    "cortex-a76": ["-mcpu=cortex-a76", "--device=qemu"],
}
# Which layers gain depends on the CPU.
FIXED = "-mcpu=x86-64-v3"
UNSEEN = 99


def save_samples(nncc, *shape, count=48, scale=1):
    np.savez(nncc.folder / "samples.npz", x=noise(count, *shape, seed=7) * np.float32(scale))


def summary(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *INT8, FIXED, *flags).stdout)[
        "quantization"
    ]


def reasons(found):
    return {layer["node"]: layer.get("reason") for layer in found["layers"]}


def error_of(nncc, model, x, *flags):
    (expected,) = onnx_runtime(model).run(None, {"x": x})
    return rms_error(nncc.run(model, {"x": x}, *INT8, *flags)["y"], expected)


def cnn():
    """With a shortcut, a pooling, a depthwise layer, and a concat of very different scales."""
    return make_model(
        """[stem] a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  b = Relu(a)
           c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
           [expand] d = Conv(c, w2)  s = Sigmoid(d)  e = Mul(d, s)
           [depthwise] f = Conv<pads = [1, 1, 1, 1], group = 128>(e, w3)  g = Clip(f, zero, six)
           [project] h = Conv(g, w4)  i = Add(h, c)
           [loud] j = Conv<pads = [1, 1, 1, 1]>(i, w5)
           first, second = Split<axis = 1>(j)
           k = Concat<axis = 1>(second, i, first)
           [head] y = Conv(k, w6)""",
        {"x": [1, 16, 24, 24]},
        {
            "w1": layer_weights(64, 16, 3, 3),
            "b1": noise(64),
            "w2": layer_weights(128, 64, 1, 1),
            "w3": layer_weights(128, 1, 3, 3),
            "w4": layer_weights(64, 128, 1, 1),
            "w5": layer_weights(64, 64, 3, 3) * np.float32(1000),
            "w6": layer_weights(64, 128, 1, 1)
            * np.repeat(np.float32([1e-3, 1, 1, 1e-3]), 32)[:, None, None],
            "zero": np.float32(0),
            "six": np.float32(6),
        },
    )


@pytest.mark.parametrize("cpu", CPUS)
def test_a_network_stays_close_on_inputs_that_it_has_not_seen(nncc, cpu):
    save_samples(nncc, 16, 24, 24)
    assert 0.003 < error_of(nncc, cnn(), noise(1, 16, 24, 24, seed=UNSEEN), *CPUS[cpu]) < 0.045
    flags = [*INT8, *CPUS[cpu]]
    assert "agree with the evaluator" in nncc("verify", "model.onnx", *flags).stdout


def test_the_build_says_what_it_did(nncc):
    save_samples(nncc, 16, 24, 24)
    notes = nncc("build", nncc.save(cnn()), *INT8, "-mcpu=cortex-a76").stderr
    assert re.search(r"[45] of 6 layers are 8-bit, calibrated on 40 samples", notes)
    assert re.search(
        r"on 8 other samples, the error is 0\.0[123]\d of the RMS of output 'y'", notes
    )
    assert re.search(r"[\d.]+ times as fast as float32, by nncc's estimate", notes)
    assert "no quicker 8-bit form exists, as for depthwise layers: 'depthwise'" in notes


def mlp(between="r = Relu(a)", rows=64, **more):
    weights = {"w1": layer_weights(128, 256), "w2": layer_weights(256, 128, seed=1)}
    return make_model(
        f"[first] a = MatMul(x, w1)  {between}  [second] y = MatMul(r, w2)",
        {"x": [1, rows, 128]},
        weights | more,
    )


def test_channels_of_very_different_sizes_keep_their_digits(nncc):
    sizes = np.float32(np.logspace(-3, 3, 256))
    model = mlp(
        "r = Mul(a, sizes)", sizes=sizes, w2=layer_weights(256, 128, seed=1) / sizes[:, None]
    )
    save_samples(nncc, 64, 128)
    assert set(reasons(summary(nncc, model)).values()) == {None}
    assert error_of(nncc, model, noise(1, 64, 128, seed=UNSEEN), FIXED) < 0.03


def test_weights_make_up_for_each_other_where_inputs_go_together(nncc):
    # The inputs have eight degrees of freedom, which plain rounding of the weights cannot use.
    mix, w = noise(8, 128, seed=3), layer_weights(128, 256)
    np.savez(nncc.folder / "samples.npz", x=noise(48, 1024, 8) @ mix)
    free = noise(1024, 8, seed=UNSEEN)
    x = free @ mix
    got = nncc.run(make_model("y = MatMul(x, w)", {"x": x}, {"w": w}), {"x": x}, *INT8, FIXED)["y"]
    # The fit averages out the rounding of the inputs.
    fitted = np.linalg.lstsq(free, got, rcond=None)[0]
    steps = np.abs(w).max(axis=0) / 64
    plain = np.round(w / steps) * steps
    assert 1e-4 < rms_error(fitted, mix @ w) < 0.5 * rms_error(mix @ plain, mix @ w)


GELUS = {
    "erf": "h = Div(a, root)  e = Erf(h)  p = Add(e, one)  q = Mul(a, p)  r = Mul(q, half)",
    "tanh": """c = Pow(a, three)  d = Mul(c, cubic)  f = Add(a, d)  g = Mul(f, slope)  t = Tanh(g)
               p = Add(t, one)  q = Mul(a, half)  r = Mul(q, p)""",
}
NUMBERS = {"root": 2**0.5, "one": 1, "half": 0.5, "three": 3, "cubic": 0.044715, "slope": 0.797885}


@pytest.mark.parametrize("spelling", GELUS)
def test_a_gelu_is_found_however_it_is_spelled_and_only_a_gelu(nncc, spelling):
    numbers = {name: np.float32(value) for name, value in NUMBERS.items()}
    save_samples(nncc, 64, 128)
    for changed, is_gelu in (({}, True), ({"one": np.float32(1.02)}, False)):
        model = mlp(GELUS[spelling], **numbers | changed)
        graph = nncc("inspect", nncc.save(model), *INT8, FIXED, "--dump=ir").stdout
        assert ("rough_gelu" in graph) == is_gelu
        assert error_of(nncc, model, noise(1, 64, 128, seed=UNSEEN), FIXED) < 0.04


def test_the_layer_that_causes_the_error_stays_float(nncc):
    # A large common signal, which the layer takes off again, costs the digits of the rest.
    common = np.ones((128, 128), np.float32) * 4
    w = layer_weights(128, 128, seed=2)
    model = make_model(
        """[before] a = MatMul(x, w1)  r = Relu(a)  b = MatMul(x, common)  c = Add(r, b)
           [delicate] d = MatMul(c, centred)  e = Relu(d)  [last] y = MatMul(e, w1)""",
        {"x": [64, 128]},
        {"w1": layer_weights(128, 128), "common": common, "centred": w - w.mean(axis=0)},
    )
    save_samples(nncc, 64, 128)
    x = noise(64, 128, seed=UNSEEN)
    found = reasons(summary(nncc, model))
    assert (found["before"], found["last"]) == (None, None)
    assert "the bound on the error" in found["delicate"]
    assert error_of(nncc, model, x, FIXED) < 0.05
    assert error_of(nncc, model, x, FIXED, "--max-error=10") > 0.3
    assert error_of(nncc, model, x, FIXED, "--max-error=1e-4") < 1e-4


def test_small_scores_beside_large_boxes_have_a_bound_of_their_own(nncc):
    w = layer_weights(128, 64, seed=2)
    model = make_model(
        """[boxes] a = MatMul(x, w1)  b = Mul(a, size)  n = Neg(x)
           [scores] c = MatMul(n, centred)  y = Concat<axis = 1>(b, c)""",
        {"x": [64, 128]},
        {"w1": layer_weights(128, 64), "size": np.float32(640), "centred": w - w.mean(axis=0)},
    )
    np.savez(nncc.folder / "samples.npz", x=noise(48, 64, 128) + 100 * noise(48, 64, 1, seed=1))
    x = noise(64, 128, seed=UNSEEN) + 100 * noise(64, 1, seed=UNSEEN)
    assert reasons(summary(nncc, model))["boxes"] is None
    (expected,) = onnx_runtime(model).run(None, {"x": x})
    got = nncc.run(model, {"x": x}, *INT8, FIXED)["y"]
    assert rms_error(got[:, 64:], expected[:, 64:]) < 0.05


def test_a_choice_is_judged_by_its_scores_and_what_follows_it_stays_float(nncc):
    model = make_model(
        """[scoring] a = MatMul(x, w1)  s = ReduceMax<axes = [1], keepdims = 0>(a)
           best, rows = TopK(s, k)  picked = Gather(x, rows)  [refining] y = MatMul(picked, w2)""",
        {"x": [256, 128]},
        {"w1": layer_weights(128, 128), "w2": layer_weights(128, 128, seed=1), "k": np.int64([64])},
    )
    save_samples(nncc, 256, 128)
    found = summary(nncc, model)
    assert reasons(found)["scoring"] is None
    assert "after a choice" in reasons(found)["refining"]
    assert 0 < found["error"] < 0.03


def test_a_range_of_sizes_takes_samples_of_any_length(nncc):
    (nncc.folder / "texts").mkdir()
    for length in range(20, 60):
        np.save(nncc.folder / f"texts/{length}.npy", noise(1, length, 128, seed=length))
    model = mlp(rows="length")
    flags = ["--precision=int8", "--calibration=texts", "--dim=length=1..128", FIXED]
    for length in (1, 77):
        x = noise(1, length, 128, seed=UNSEEN)
        (expected,) = onnx_runtime(model).run(None, {"x": x})
        assert 0.003 < rms_error(nncc.run(model, {"x": x}, *flags)["y"], expected) < 0.04


def test_a_branch_that_no_sample_takes_stays_float(nncc):
    model = make_model(
        """m = ReduceMax<keepdims = 0>(x)  is_small = Less(m, limit)
           y = If<then_branch = small () => (a) { [usual] a = MatMul(x, w1) },
                  else_branch = large () => (b) { n = Neg(x)
                                                  [rare] b = MatMul(n, w2) }>(is_small)""",
        {"x": [64, 128]},
        {
            "w1": layer_weights(128, 256),
            "w2": layer_weights(128, 256, seed=1),
            "limit": np.float32(50),
        },
    )
    save_samples(nncc, 64, 128)
    assert 0.003 < error_of(nncc, model, noise(64, 128, seed=UNSEEN), FIXED) < 0.03
    assert error_of(nncc, model, 100 * noise(64, 128, seed=UNSEEN), FIXED) < 1e-5


def test_dead_channels_and_outputs_that_are_all_bias(nncc):
    w1, bias = layer_weights(128, 256), noise(256)
    w1[:, :32], bias[:16], bias[16:32] = 0, -1, 3
    w1[:, 32:48] *= np.float32(1e-30)
    model = mlp("b = Add(a, bias)  r = Relu(b)", w1=w1, bias=bias)
    save_samples(nncc, 64, 128)
    assert set(reasons(summary(nncc, model)).values()) == {None}
    assert error_of(nncc, model, noise(1, 64, 128, seed=UNSEEN), FIXED) < 0.02


def test_builds_repeat_at_any_number_of_jobs_and_calibrate_once(nncc):
    save_samples(nncc, 16, 24, 24)

    def build(*flags):
        notes = nncc(
            "build", nncc.save(cnn()), *INT8, "-o", "out", "--name=net", "-v", *flags
        ).stderr
        return (nncc.folder / "out/libnet.a").read_bytes(), "calibration is from the cache" in notes

    first, was_known = build("-j1", "--cache-dir=cache")
    assert not was_known
    assert build("-j3", "--cache-size=0") == (first, False)
    assert build("-j2", "--cache-dir=cache") == (first, True)
    save_samples(nncc, 16, 24, 24, scale=2)
    other, was_known = build("--cache-dir=cache")
    assert other != first
    assert not was_known


def test_more_samples_take_no_more_memory(nncc):
    def kilobytes(count):
        for i in range(count):
            np.save(nncc.folder / f"samples/{i}.npy", noise(1, 2048, 128, seed=i))
        flags = ["--precision=int8", "--calibration=samples", FIXED]
        command = [PROGRAM, "inspect", nncc.save(mlp(rows=2048)), *flags]
        with subprocess.Popen(command, cwd=nncc.folder, env=nncc.environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    (nncc.folder / "samples").mkdir()
    # From here on, as many are kept for checking.
    few = kilobytes(144)
    assert kilobytes(300) < few + 50_000


def test_a_model_without_layers_is_built_with_a_warning(nncc):
    save_samples(nncc, 64)
    model = make_model("y = Relu(x)", {"x": [1, 64]})
    assert "changes nothing" in nncc("build", nncc.save(model), *INT8).stderr
