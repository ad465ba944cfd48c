"""QDQ graphs, the integer operators, and weights of few bits."""

import json
import re

import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization

from harness import EVERY_CPU, assert_agrees_with_onnx_runtime, floats, make_model, noise

on_every_cpu = pytest.mark.parametrize(
    "flags",
    [*EVERY_CPU, ["-mcpu=neoverse-v1", "--device=qemu"]],
    ids=["local", "a72", "a76", "armv7", "v1"],
)


def integers(dtype, *shape, least=None, most=None):
    limits = np.iinfo(dtype)
    bounds = (limits.min if least is None else least, limits.max if most is None else most)
    return np.random.default_rng(0).integers(*bounds, shape, dtype, endpoint=True)


def layers_of(nncc, model):
    return json.loads(nncc("inspect", nncc.save(model), "--json").stdout)["layers"]


@on_every_cpu
@pytest.mark.parametrize("weight", [127, -128, 64, 65])
def test_products_never_saturate(nncc, flags, weight):
    for depth, columns in [(2, 1), (64, 67)]:
        inputs = {"x": np.full((3, depth), 255, np.uint8)}
        weights = {"w": np.full((depth, columns), weight, np.int8)}
        for model, fed in [
            (make_model("y = MatMulInteger(x, w)", inputs, weights), inputs),
            (make_model("y = MatMulInteger(x, w)", inputs | weights), inputs | weights),
        ]:
            assert (nncc.run(model, fed, *flags)["y"] == 255 * weight * depth).all()


@on_every_cpu
def test_quantizing_rounds_to_even_and_saturates_in_body_and_tail(nncc, flags):
    inputs = {"x": np.resize(floats([0.5, 1.5, 2.5, -2.5, 300, -np.inf, np.nan]), 67)}
    for zero in (0, 1):
        model = make_model(
            "y = QuantizeLinear(x, s, z)", inputs, {"s": floats(1), "z": np.int8(zero)}
        )
        expected = [*np.add([0, 2, 2, -2], zero), 127, -128, -128]
        assert np.array_equal(nncc.run(model, inputs, *flags)["y"], np.resize(expected, 67))


@on_every_cpu
def test_requantizing_rounds_alike_in_body_and_tail(nncc, flags):
    inputs = {"x": np.arange(-60, 60, dtype=np.int8).reshape(120, 1)}
    weights = {"w": np.ones((1, 67), np.int8), "one": floats(1), "two": floats(2), "z": np.int8(0)}
    model = make_model("y = QLinearMatMul(x, one, z, w, one, z, two, z)", inputs, weights)
    assert (nncc.run(model, inputs, *flags)["y"] == np.round(inputs["x"] / 2)).all()


@pytest.mark.parametrize(
    ("body", "shape", "axis", "arithmetic"),
    [
        ("c = Conv(a, b)", (6, 6, 1, 1), 0, "integer"),
        ("c = Conv(a, b)", (6, 6, 1, 1), 1, "float"),
        ("c = ConvTranspose(a, b)", (6, 6, 2, 2), 1, "integer"),
        ("c = MatMul(a, b)", (6, 6), 1, "integer"),
        ("c = MatMul(a, b)", (6, 6), 0, "float"),
        ("t = Transpose(b)  c = MatMul(a, t)", (6, 6), 0, "integer"),
    ],
)
def test_scales_follow_their_axis(nncc, body, shape, axis, arithmetic):
    inputs = {"x": integers(np.uint8, 1, 6, 6, 6, most=15)}
    weights = {"w": integers(np.int8, *shape), "s": floats(1), "each": 2 ** floats(range(6))}
    model = make_model(
        f"""a = DequantizeLinear(x, s)  b = DequantizeLinear<axis = {axis}>(w, each)
            {body}  y = Neg(c)""",
        inputs,
        weights,
    )
    assert_agrees_with_onnx_runtime(nncc, model, inputs, tolerance=0)
    assert max(layers_of(nncc, model), key=lambda layer: layer["flops"])["arithmetic"] == arithmetic


def test_a_float_bias_is_not_rounded_to_the_steps_of_the_sums(nncc):
    inputs = {"x": integers(np.uint8, 3, 4, most=3)}
    weights = {"w": integers(np.int8, 4, 5), "s": floats(1), "bias": noise(5)}
    body = (
        "a = DequantizeLinear(x, s)  b = DequantizeLinear(w, s)  c = MatMul(a, b)  y = Add(c, bias)"
    )
    assert_agrees_with_onnx_runtime(nncc, make_model(body, inputs, weights), inputs, tolerance=1e-7)


def float_network():
    return make_model(
        """a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  b = Relu(a)
           c = Conv<pads = [1, 1, 1, 1], group = 16>(b, w2)
           d = Add(c, b)  e = Sigmoid(d)  f = Mul(d, e)
           g = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(f)
           h = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(g)  i = LeakyRelu(h)
           j = Concat<axis = 1>(g, i)  k = GlobalAveragePool(j)  l = Flatten(k)
           m = Gemm<transB = 1>(l, w3, b3)  y = Softmax(m)""",
        {"x": [4, 3, 12, 12]},
        {
            "w1": noise(16, 3, 3, 3) / 5,
            "b1": noise(16),
            "w2": noise(16, 1, 3, 3) / 3,
            "w3": noise(10, 32) / 9,
            "b3": noise(10),
        },
    )


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.batches = iter([inputs])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("activations", ["QUInt8", "QInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_statically_quantized_network(nncc, form, activations):
    inputs, path = {"x": noise(4, 3, 12, 12)}, nncc.folder / nncc.save(float_network())
    quantization.quantize_static(
        path,
        path,
        Calibration(inputs),
        quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType[activations],
    )
    assert_agrees_with_onnx_runtime(nncc, path, inputs, tolerance=0.03)
    here, *others = (nncc.run(path, inputs, *flags)["y"] for flags in EVERY_CPU)
    assert all(np.array_equal(other, here) for other in others)
    products = [layer for layer in layers_of(nncc, path) if layer["summary"].startswith("conv")]
    assert [layer["arithmetic"] for layer in products] == ["integer"] * 3
    assert re.search(r"quantized +\d of \d+ layers stay float", nncc("inspect", path).stdout)
    nncc("verify", path)
    assert " 0 failed" in nncc("tune", path, "--trials=6").stdout


@pytest.mark.parametrize("fuses", [False, True])
def test_a_dynamically_quantized_network(nncc, fuses):
    inputs = {"x": noise(2, 9, 40), "i": np.array([3, 1])}
    model = make_model(
        "e = Gather(table, i)  a = MatMul(x, w1)  b = Relu(a)  y = MatMul(b, w2)  z = Neg(e)",
        inputs,
        {"table": noise(50, 8), "w1": noise(40, 24), "w2": noise(24, 7)},
        outputs=("y", "z"),
    )
    path = nncc.folder / nncc.save(model)
    options = {"DefaultTensorType": 1}
    quantization.quantize_dynamic(
        path, path, per_channel=True, reduce_range=True, extra_options=options
    )
    if fuses:
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        settings.optimized_model_filepath = str(path.with_name("fused.onnx"))
        onnxruntime.InferenceSession(path, settings)
        path = path.with_name("fused.onnx")
        assert "DynamicQuantizeMatMul" in nncc("inspect", path).stdout
    assert_agrees_with_onnx_runtime(nncc, path, inputs, tolerance=0.005)
    nncc("verify", path)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize(("bits", "depth", "rows"), [(4, 96, 1), (4, 70, 13), (8, 64, 5)])
def test_blocks_of_few_bits(nncc, zeros, bits, depth, rows):
    columns, blocks = 67, -(-depth // 32)
    inputs = {"x": noise(2, rows, depth)}
    codes = integers(np.uint8, columns, blocks * 32, most=2**bits - 1)
    offsets = integers(np.uint8, columns, blocks, most=2**bits - 1)

    def packed(values):
        even = np.pad(values, [(0, 0), (0, values.shape[1] % 2)])
        return values if bits == 8 else even[:, ::2] + 16 * even[:, 1::2]

    weights = {"w": packed(codes).reshape(columns, blocks, -1), "s": noise(columns, blocks)}
    if zeros:
        weights["z"] = packed(offsets) if zeros == "packed" else offsets.astype("f")
    else:
        offsets[:] = 2 ** (bits - 1)
    attributes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = 32"
    body = f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(weights)})"
    model = make_model(body, inputs, weights)
    real = (codes - offsets.repeat(32, 1).astype("d")) * weights["s"].repeat(32, 1)
    expected = inputs["x"] @ real[:, :depth].T
    np.testing.assert_allclose(
        nncc.run(model, inputs)["y"], expected, atol=1e-5 * abs(expected).max()
    )
    if zeros == "packed":
        assert_agrees_with_onnx_runtime(nncc, model, inputs)
        assert nncc.build(model)["weights_bytes"] < 1.5 * codes.size * (bits + 2) / 8


@pytest.mark.parametrize(
    ("dtype", "share", "error"), [("float16", 0.5, 1e-3), ("int8", 0.25, 2e-2)]
)
def test_narrow_weights_are_smaller_and_verify_says_what_they_cost(nncc, dtype, share, error):
    inputs = {"i": np.array([5, 299])}
    weights = {"table": noise(300, 128), "w": noise(128, 256) * np.geomspace(1, 9, 256, dtype="f")}
    model = make_model("a = Gather(table, i)  y = MatMul(a, w)", inputs, weights)
    flag, expected = f"--weight-type={dtype}", weights["table"][inputs["i"]] @ weights["w"]
    assert (
        nncc.build(model, flag)["weights_bytes"] < 1.05 * share * nncc.build(model)["weights_bytes"]
    )
    found = abs(nncc.run(model, inputs, flag)["y"] - expected).max() / abs(expected).max()
    assert error / 30 < found < error
    said = re.search(
        r"changes it by up to (\S+)", nncc("verify", "model.onnx", flag, "--feed=in.npz").stdout
    )
    assert float(said[1]) == pytest.approx(found, 0.06)


def test_a_product_with_many_rows_keeps_its_weights(nncc):
    model = nncc.save(make_model("y = MatMul(x, w)", {"x": [200, 128]}, {"w": noise(128, 128)}))
    assert "--weight-type changes nothing" in nncc("build", model, "--weight-type=int8").stderr


@pytest.mark.parametrize(
    ("cpu", "largest", "wanted", "unwanted"),
    [
        ("x86-64-v3", 127, "vpmaddwd", "vpmaddubsw"),
        ("x86-64-v3", 64, "vpmaddubsw", "vpmulld"),
        ("cascadelake", 127, "vpdpbusd", "vpmaddubsw"),
        ("sapphirerapids", 127, "tile", "vpdpbusd"),
        ("alderlake", 127, "vpdpwssd", "vpmaddubsw"),
        ("cortex-a72", 127, "sadalp", "sdot"),
        ("cortex-a76", 127, "sdot", "sadalp"),
        ("neoverse-v1", 127, "smmla", "sdot"),
        ("cortex-a7", 127, "vmlal.s16", "vmla.i32"),
    ],
)
def test_each_cpu_multiplies_with_its_own_instruction(nncc, cpu, largest, wanted, unwanted):
    weights = {"w": integers(np.int8, 256, 64, least=-largest, most=largest)}
    model = make_model("y = MatMulInteger(x, w)", {"x": np.zeros((96, 256), np.uint8)}, weights)
    assembly = nncc("build", nncc.save(model), f"-mcpu={cpu}", "--dump=asm").stdout
    assert assembly.count(wanted) >= 8 and assembly.count(unwanted) < 8


@pytest.mark.parametrize(("cpu", "feature"), [("sapphirerapids", "amx-int8"), ("apple-m2", "i8mm")])
def test_only_a_library_that_uses_a_units_own_feature_requires_it(nncc, cpu, feature):
    def features(model):
        return nncc.build(nncc.save(model), f"-mcpu={cpu}")["target"]["features"]

    x, w = np.zeros((96, 256), np.uint8), integers(np.int8, 256, 64)
    assert feature in features(make_model("y = MatMulInteger(x, w)", {"x": x}, {"w": w}))
    floats = make_model("y = MatMul(x, w)", {"x": [96, 256]}, {"w": noise(256, 64)})
    assert feature not in features(floats)


@pytest.mark.parametrize(
    ("cpus", "flags"),
    [
        ("x86-64,x86-64-v3,cascadelake,sapphirerapids", []),
        ("cortex-a53,cortex-a76", ["--device=qemu"]),
        ("cortex-a76,neoverse-v1", ["--device=qemu"]),
    ],
)
def test_several_cpus_share_their_weights(nncc, cpus, flags):
    inputs = {"x": integers(np.uint8, 1, 16, 12, 12)}
    weights = {"w": integers(np.int8, 32, 16, 3, 3, least=-60, most=60), "z": np.uint8(7)}
    model = make_model("y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, z)", inputs, weights)
    assert_agrees_with_onnx_runtime(nncc, model, inputs, f"-mcpu={cpus}", *flags, tolerance=0)
