"""Quantized operators against LiteRT's reference kernels."""

import json

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from harness import EVERY_CPU
from lite_models import TYPES, save_model

IMAGE = [2, 13, 11, 24]
both_types = pytest.mark.parametrize("dtype", ["int8", "uint8"])
activations = pytest.mark.parametrize("activation", ["NONE", "RELU", "RELU6"])


class Case:
    """One operator. Its tensors get scales that are all different, and near the ones asked for."""

    def __init__(self, nncc, dtype):
        self.nncc, self.dtype, self.random = nncc, dtype, np.random.default_rng(0)
        self.tensors, self.feeds = [], {}

    def values(self, shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        return self.random.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)

    def encoding(self, scale, dtype=None):
        zero = int(self.random.integers(90, 160)) + np.iinfo(dtype or self.dtype).min
        return {"scale": [scale * self.random.uniform(0.8, 1.2)], "zero_point": [zero]}

    def add(self, **tensor):
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(self, shape=IMAGE, scale=0.05):
        index = self.add(shape=shape, type=TYPES[self.dtype], quantization=self.encoding(scale))
        self.feeds[f"t{index}"] = self.values(shape)
        return index

    def weights_and_bias(self, shape, axis):
        """After the input."""
        data, encoding = self.values(shape), self.encoding(0.002)
        if self.dtype == "int8":
            scales = self.random.uniform(0.001, 0.003, shape[axis]).tolist()
            encoding = {"scale": scales, "zero_point": [0] * shape[axis], "axis": axis}
            data = np.maximum(data, -127)
        steps = np.float32(self.tensors[-1]["quantization"]["scale"]) * np.float32(
            encoding["scale"]
        )
        bias = self.random.integers(-9999, 9999, shape[axis], np.int32)
        stored = {"scale": steps.tolist(), "zero_point": [0] * len(steps)}
        return [
            self.add(data=data, quantization=encoding),
            self.add(data=bias, quantization=stored),
        ]

    def constant(self, *values):
        return self.add(data=np.array(values, np.int32))

    def check(self, name, inputs, kind=None, result=0.08, dtype=None, cpus=((),), **options):
        """`result` is its scale, or its encoding."""
        encoding = result if isinstance(result, dict) else self.encoding(result, dtype)
        output = self.add(shape=[], type=TYPES[dtype or self.dtype], quantization=encoding)
        fields = {"inputs": inputs, "outputs": [output]}
        if kind:
            fields |= {"options_type": kind, "options": options}
        fed = [int(name[1:]) for name in self.feeds]
        path = save_model(self.nncc, self.tensors, [(name, fields)], fed)
        lite = Interpreter(
            str(self.nncc.folder / path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        lite.allocate_tensors()
        for index, values in zip(fed, self.feeds.values(), strict=True):
            lite.set_tensor(index, values)
        lite.invoke()
        expected = lite.get_tensor(output)
        assert len(np.unique(expected)) > 10, "the case says too little"
        got, *others = (self.nncc.run(path, self.feeds, *flags)[f"t{output}"] for flags in cpus)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(got, expected)
        assert all(np.array_equal(other, got) for other in others)
        return path


def window(activation, stride=1):
    return {"padding": "SAME", "stride_w": stride, "stride_h": 1, "fused_activation": activation}


@both_types
@activations
@pytest.mark.parametrize("size", [1, 3])
def test_conv(nncc, dtype, activation, size):
    case = Case(nncc, dtype)
    inputs = [case.input(), *case.weights_and_bias([19, size, size, 24], 0)]
    dilations = {"dilation_w": 1, "dilation_h": 1}
    cpus = EVERY_CPU if activation == "NONE" else [[]]
    case.check("CONV_2D", inputs, "Conv2DOptions", cpus=cpus, **window(activation), **dilations)


@both_types
@pytest.mark.parametrize("multiplier", [1, 2])
def test_depthwise_conv(nncc, dtype, multiplier):
    case = Case(nncc, dtype)
    inputs = [case.input(), *case.weights_and_bias([1, 3, 3, 24 * multiplier], 3)]
    options = window("NONE", 2) | {"dilation_w": 1, "dilation_h": 2}
    case.check("DEPTHWISE_CONV_2D", inputs, "DepthwiseOptions", 0.02, cpus=EVERY_CPU, **options)


@both_types
def test_transposed_conv(nncc, dtype):
    case = Case(nncc, dtype)
    x, weights, bias = case.input(), *case.weights_and_bias([5, 3, 3, 24], 0)
    inputs = [case.constant(2, 13, 22, 5), weights, x, bias]
    case.check("TRANSPOSE_CONV", inputs, "TransposeConvOptions", **window("NONE", 2))


@both_types
@activations
def test_fully_connected(nncc, dtype, activation):
    case = Case(nncc, dtype)
    inputs = [case.input(), *case.weights_and_bias([70, 24], 0)]
    cpus = EVERY_CPU if activation == "NONE" else [[]]
    case.check(
        "FULLY_CONNECTED", inputs, "FullyConnectedOptions", cpus=cpus, fused_activation=activation
    )


@pytest.mark.parametrize(
    "name", ["FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D"]
)
def test_a_product_without_weights_is_refused(nncc, name):
    case = Case(nncc, "int8")
    x = case.input()
    y = case.add(shape=[], type=TYPES["int8"], quantization=case.encoding(0.1))
    path = save_model(nncc, case.tensors, [(name, {"inputs": [x], "outputs": [y]})], [x])
    assert "its input 1 is missing" in nncc.refuses(path)


def test_batch_matmul(nncc):
    case = Case(nncc, "int8")
    inputs = [case.input([3, 20, 300]), case.input([3, 300, 21])]
    case.check("BATCH_MATMUL", inputs, "BatchMatMulOptions", 5, cpus=EVERY_CPU)


@both_types
@pytest.mark.parametrize("other", [IMAGE, [24]], ids=["same", "broadcast"])
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul"])
def test_arithmetic(nncc, dtype, other, name):
    case = Case(nncc, dtype)
    inputs = [case.input(), case.input(other, 0.03)]
    options = {"fused_activation": "NONE" if other == IMAGE else "RELU"}
    case.check(name.upper(), inputs, name, cpus=EVERY_CPU if other == IMAGE else [[]], **options)


@both_types
@pytest.mark.parametrize("size", [2, 3, 6, 40])
@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pooling(nncc, dtype, size, name):
    case = Case(nncc, dtype)
    x = case.input()
    # Otherwise a large window would give much the same everywhere.
    case.feeds["t0"] = np.sort(case.feeds["t0"], axis=3)
    options = window("RELU" if size == 3 else "NONE", 2) | {"filter_w": size, "filter_h": size}
    case.check(name, [x], "PoolOptions", case.tensors[x]["quantization"], **options)


@both_types
@pytest.mark.parametrize("axes", [(1, 2), (3,)])
def test_mean(nncc, dtype, axes):
    case = Case(nncc, dtype)
    case.check("MEAN", [case.input(), case.constant(*axes)], "ReducerOptions", 0.01, keep_dims=True)


@both_types
@pytest.mark.parametrize("to", ["int8", "uint8"])
def test_requantize(nncc, dtype, to):
    case = Case(nncc, dtype)
    case.check("QUANTIZE", [case.input()], result=0.03, dtype=to)


def test_quantize_rounds_ties_away_from_zero(nncc):
    case = Case(nncc, "int8")
    case.feeds["t0"] = np.arange(-150, 150, dtype="f") / 4
    result = {"scale": [0.5], "zero_point": [3]}
    case.check("QUANTIZE", [case.add(shape=[300])], result=result, cpus=EVERY_CPU)


@both_types
@pytest.mark.parametrize(
    ("name", "scale", "zero", "options"),
    [
        ("SOFTMAX", 1 / 256, 0, {"kind": "SoftmaxOptions", "beta": 1.0}),
        ("SOFTMAX", 1 / 256, 0, {"kind": "SoftmaxOptions", "beta": 0.7}),
        ("LOGISTIC", 1 / 256, 0, {}),
        ("TANH", 1 / 128, 128, {}),
        ("HARD_SWISH", 0.03, 20, {}),
        ("LEAKY_RELU", 0.04, 70, {"kind": "LeakyReluOptions", "alpha": 0.2}),
        ("RELU6", 0.03, 0, {}),
    ],
)
def test_curves(nncc, dtype, name, scale, zero, options):
    case = Case(nncc, dtype)
    result = {"scale": [scale], "zero_point": [zero + np.iinfo(dtype).min]}
    case.check(name, [case.input()], result=result, cpus=EVERY_CPU, **options)


@both_types
def test_resize(nncc, dtype):
    case = Case(nncc, dtype)
    inputs, result = [case.input(), case.constant(20, 31)], case.tensors[0]["quantization"]
    case.check("RESIZE_BILINEAR", inputs, "ResizeBilinearOptions", result, cpus=EVERY_CPU)


@both_types
def test_padding_is_the_zero_point_and_the_ports_are_described(nncc, dtype):
    case = Case(nncc, dtype)
    inputs = [case.input(), case.constant([0, 0], [1, 2], [2, 1], [0, 0])]
    encoding = case.tensors[0]["quantization"]
    path = case.check("PAD", inputs, result=encoding)
    manifest = nncc.build(path)
    for port in manifest["inputs"] + manifest["outputs"]:
        assert port["quantization"] == {
            "scales": [pytest.approx(encoding["scale"][0])],
            "zero_points": encoding["zero_point"],
        }
    layers = json.loads(nncc("inspect", path, "--json").stdout)["layers"]
    assert [layer["arithmetic"] for layer in layers] == ["integer"]


def test_int8_weights_of_a_float_model_stay_int8(nncc):
    weights = Case(nncc, "int8").values([64, 128])
    tensors = [
        {"shape": [1, 128]},
        {"data": weights, "quantization": {"scale": [0.25]}},
        {"shape": [1, 64]},
    ]
    path = save_model(nncc, tensors, [("FULLY_CONNECTED", {"inputs": [0, 1, -1], "outputs": [2]})])
    x = np.arange(128, dtype="f")[None]
    assert np.array_equal(nncc.run(path, {"t0": x})["t2"], x @ weights.T / 4)
    assert nncc.build(path)["weights_bytes"] < 1.1 * weights.size


def test_fake_quant(nncc):
    x = np.linspace(-3, 3, 999, dtype="f")
    options = {"min": -1.1, "max": 2.0, "num_bits": 5}
    fields = {"inputs": [0], "outputs": [1], "options_type": "FakeQuantOptions", "options": options}
    path = save_model(nncc, [{"shape": [999]}] * 2, [("FAKE_QUANT", fields)])
    expected = np.clip(np.floor(x / 0.1 + 0.5), -11, 20) * 0.1
    np.testing.assert_allclose(nncc.run(path, {"t0": x})["t1"], expected, atol=1e-6)
