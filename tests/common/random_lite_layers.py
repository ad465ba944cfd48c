"""Quantized TFLite operators with random scales, many to a model."""

import functools

import numpy as np

from lite_models import TYPES


class Layers:
    """With `is_fed` false all operands are constants, so nncc computes the model as it imports it,
    and thousands of layers need no code."""

    def __init__(self, dtype, seed, is_fed):
        self.dtype, self.is_fed, self.random = dtype, is_fed, np.random.default_rng(seed)
        self.limits = np.iinfo(dtype)
        # Scales below are for 8 bits.
        self.unit = 256 / (self.limits.max - self.limits.min + 1)
        self.tensors, self.operators, self.outputs, self.feeds = [], [], [], {}
        self.values = functools.cache(self._values)

    def _values(self, shape, dtype, _variant):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def near(self, scale, spread=3):
        """One in ten is a power of two, which makes for ties."""
        drawn = scale * spread ** self.random.uniform(-1, 1)
        return float(
            np.float32(2 ** np.round(np.log2(drawn)) if self.random.random() < 0.1 else drawn)
        )

    def encoding(self, scale, dtype=None, zero=None):
        """`zero` counts from the lowest value."""
        dtype = dtype or self.dtype
        if dtype == "int16":
            return {"scale": [self.near(scale / 256)], "zero_point": [0]}
        if zero is None:
            zero = self.pick(0, *self.random.integers(40, 216, 5).tolist())
        return {"scale": [self.near(scale)], "zero_point": [zero + int(np.iinfo(dtype).min)]}

    def fixed(self, scale, zero):
        """An encoding that an operator demands."""
        if self.dtype == "int16":
            return {"scale": [2**-15], "zero_point": [0]}
        return {"scale": [scale], "zero_point": [zero + int(self.limits.min)]}

    def add(self, **tensor):
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def data(self, values, encoding):
        if not self.is_fed:
            return self.add(data=values, quantization=encoding)
        index = self.add(shape=values.shape, type=TYPES[values.dtype.name], quantization=encoding)
        self.feeds[f"t{index}"] = values
        return index

    def operand(self, shape=(4, 128), scale=0.03, encoding=None):
        values = self.values(shape, self.dtype, int(self.random.integers(4)))
        return self.data(values, encoding or self.encoding(scale))

    def integers(self, *values):
        return self.add(data=np.array(values, np.int32))

    def scale_of(self, tensor):
        return self.tensors[tensor]["quantization"]["scale"][0] / self.unit

    def encoding_of(self, tensor):
        return self.tensors[tensor]["quantization"]

    def weights_and_bias(self, x, shape, axis):
        """And the scale of a result that uses its range."""
        dtype = "uint8" if self.dtype == "uint8" else "int8"
        data = self.values(shape, dtype, int(self.random.integers(4)))
        encoding = self.encoding(0.002, dtype, int(self.random.integers(100, 156)))
        if dtype == "int8":
            count = self.pick(1, shape[axis])
            scales = [self.near(encoding["scale"][0], 1.5) for _ in range(count)]
            encoding = {"scale": scales, "zero_point": [0] * count, "axis": axis}
            data = np.maximum(data, -127)
        steps = np.float32(self.encoding_of(x)["scale"]) * np.float32(encoding["scale"])
        wide = (
            self.pick("int64", "int64" if axis else "int32") if self.dtype == "int16" else "int32"
        )
        bias = (self.random.integers(-3000, 3000, shape[axis]) / self.unit).astype(wide)
        stored = {"scale": steps.tolist(), "zero_point": [0] * len(steps)}
        tensors = [
            self.add(data=data, quantization=encoding),
            self.add(data=bias, quantization=stored),
        ]
        return tensors, self.scale_of(x) * encoding["scale"][0] * 256

    def activation(self):
        return {"fused_activation": self.pick("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")}

    def emit(self, name, inputs, result, kind=None, dtype=None, **options):
        """`result` is its encoding, or about its scale."""
        encoding = result if isinstance(result, dict) else self.encoding(result, dtype)
        if not isinstance(result, dict) and self.random.random() < 0.3:
            # Factors within a rounding of a simple fraction, so that their last bits decide ties.
            unit = 1 / 256 if (dtype or self.dtype) == "int16" else 1
            encoding["scale"] = [float(np.float32(result * unit * self.pick(1, 4 / 3, 0.8, 8 / 7)))]
        output = self.add(shape=[], type=TYPES[dtype or self.dtype], quantization=encoding)
        fields = {"inputs": inputs, "outputs": [output]}
        self.operators.append(
            (name, fields | ({"options_type": kind, "options": options} if kind else {}))
        )
        self.outputs.append(output)


def window(layers):
    strides = {"stride_w": layers.pick(1, 2), "stride_h": 1}
    return {"padding": layers.pick("SAME", "VALID"), **strides, **layers.activation()}


def convolution(layers, name):
    is_depthwise = name == "DEPTHWISE_CONV_2D"
    channels = layers.pick(1, 4)
    x = layers.operand((1, 16, 16, channels))
    shape, axis = ((1, 1, 2, 8), 3) if is_depthwise else ((8, 1, 2, channels), 0)
    rest, scale = layers.weights_and_bias(x, shape, axis)
    kind = "DepthwiseOptions" if is_depthwise else "Conv2DOptions"
    layers.emit(name, [x, *rest], scale, kind, dilation_w=1, dilation_h=1, **window(layers))


def transposed_convolution(layers, name):
    x = layers.operand((1, 12, 8, 2))
    (weights, bias), scale = layers.weights_and_bias(x, (8, 1, 3, 2), 0)
    options = {"padding": "SAME", "stride_w": 2, "stride_h": 1, **layers.activation()}
    inputs = [layers.integers(1, 12, 16, 8), weights, x, bias]
    layers.emit(name, inputs, scale, "TransposeConvOptions", **options)


def fully_connected(layers, name):
    x = layers.operand((64, 3))
    (weights, bias), scale = layers.weights_and_bias(x, (24, 3), 0)
    inputs = [x, weights, layers.pick(bias, bias, -1)]
    layers.emit(name, inputs, scale, "FullyConnectedOptions", **layers.activation())


def batch_matmul(layers, name):
    a, is_turned = layers.operand((2, 32, 3)), layers.pick(False, True)
    b = layers.operand((24, 3) if is_turned else (2, 3, 24))
    scale = layers.scale_of(a) * layers.scale_of(b) * 256
    layers.emit(name, [a, b], scale, "BatchMatMulOptions", adj_y=is_turned)


def arithmetic(layers, name):
    a, b = layers.operand((8, 128)), layers.operand(layers.pick((8, 128), (128,)))
    first, second = layers.scale_of(a), layers.scale_of(b)
    if name == "SQUARED_DIFFERENCE":
        return layers.emit(name, [a, b], max(first, second) ** 2 * 256)
    scale = first * second * 128 if name == "MUL" else first + second
    # With int16 and powers of two alone, LiteRT would take a path that refuses most of them.
    options = layers.activation() | ({} if name == "MUL" else {"unread_shifts": False})
    return layers.emit(name, [a, b], scale, name.title(), **options)


def division(layers, name):
    """LiteRT gives garbage for a small dividend, where it shifts by more than 31 bits."""

    def at_least(steps):
        encoding = layers.encoding(0.03, zero=int(layers.random.integers(40, 216)))
        values, (zero,) = layers.values((4, 128), layers.dtype, steps), encoding["zero_point"]
        is_small = np.abs(values.astype(int) - zero) < steps
        return layers.data(np.where(is_small, zero + steps, values).astype(values.dtype), encoding)

    a, b = at_least(33), at_least(1)
    layers.emit(name, [a, b], layers.scale_of(a) / layers.scale_of(b) / 32, "Div")


def comparison(layers, name):
    a = layers.operand((256,))
    scale = layers.scale_of(a) * layers.random.uniform(0.9, 1.1)
    b = layers.operand((8, 1), encoding=layers.encoding_of(a) | {"scale": [scale]})
    layers.emit(name, [a, b], {}, dtype="bool")


def rescaling(layers, name):
    x = layers.operand()
    options = {}
    if name == "LEAKY_RELU":
        options = {"kind": "LeakyReluOptions", "alpha": layers.near(0.2)}
    if name == "GELU":
        options = {"kind": "GeluOptions", "approximate": layers.pick(False, True)}
    slopes = [layers.operand((128,), 0.004)] if name == "PRELU" else []
    slope = layers.scale_of(slopes[0]) * 128 if slopes else options.get("alpha", 1)
    layers.emit(name, [x, *slopes], layers.scale_of(x) * layers.pick(1, slope), **options)


def positive_curve(layers, name):
    values = layers.values((4, 128), layers.dtype, 0)
    x = layers.data(
        np.maximum(values, 2000) if layers.unit < 1 else values, layers.encoding(0.03, zero=0)
    )
    layers.emit(name, [x], 0.03)


def bounded(layers, name):
    results = {
        "LOGISTIC": layers.fixed(1 / 256, 0),
        "SOFTMAX": layers.fixed(1 / 256, 0),
        "TANH": layers.fixed(1 / 128, 128),
        "L2_NORMALIZATION": layers.fixed(1 / 128, 128),
        "LOG_SOFTMAX": layers.fixed(1 / 16, 255),
    }
    options = {"kind": "SoftmaxOptions", "beta": layers.pick(1, 0.6)} if name == "SOFTMAX" else {}
    x = layers.operand(layers.pick((256, 2), (64, 10), (4, 200)), layers.pick(0.01, 0.05, 0.2))
    layers.emit(name, [x], results[name], **options)


def conversion(layers, name):
    x = layers.operand()
    if name == "DEQUANTIZE":
        return layers.emit(name, [x], {}, dtype="float32")
    others = {"int8": ["uint8"], "uint8": ["int8", "int16"], "int16": ["int8"]}[layers.dtype]
    return layers.emit(name, [x], layers.scale_of(x), dtype=layers.pick(layers.dtype, *others))


def from_floats(layers, _):
    encoding = layers.encoding(0.03)
    halves = layers.values((4, 128), layers.dtype, 0).astype(np.float32) + np.float32(0.5)
    layers.emit("QUANTIZE", [layers.data(halves * np.float32(encoding["scale"][0]), {})], encoding)


def pooling(layers, name):
    x = layers.operand((1, 7, 6, 8))
    sizes = {"filter_w": layers.pick(1, 2, 3, 6), "filter_h": layers.pick(2, 3, 7)}
    layers.emit(name, [x], layers.encoding_of(x), "PoolOptions", **sizes, **window(layers))


def reduction(layers, name):
    x, axes = layers.operand((2, 3, 7, 24)), layers.pick((1, 2), (1,), (3,), (0, 1))
    result = layers.scale_of(x) * (4 if name == "SUM" else 0.5)
    if name.startswith("REDUCE") or layers.random.random() < 0.2:
        result = layers.encoding_of(x)
    options = {"keep_dims": layers.pick(False, True)}
    layers.emit(name, [x, layers.integers(*axes)], result, "ReducerOptions", **options)


def resize(layers, name):
    x = layers.operand((1, *layers.random.integers(1, 14, 2).tolist(), 3))
    # Each shape of a result takes a kernel, even if that is only copied.
    sizes = (
        layers.random.integers(1, 24, 2) if layers.is_fed else layers.pick((1, 9), (8, 22), (17, 3))
    )
    size = layers.integers(*sizes)
    kind = "ResizeBilinearOptions" if name == "RESIZE_BILINEAR" else "ResizeNearestOptions"
    options = layers.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    layers.emit(name, [x, size], layers.encoding_of(x), kind, **options)


def concatenation(layers, name):
    a = layers.operand()
    b = layers.operand(encoding=None if layers.dtype == "uint8" else layers.encoding_of(a))
    layers.emit(name, [a, b], layers.encoding_of(a), "ConcatenationOptions", axis=1)


def extreme(layers, name):
    a = layers.operand()
    layers.emit(name, [a, layers.operand(encoding=layers.encoding_of(a))], layers.encoding_of(a))


ALL, BYTES, SIGNED = "int8 uint8 int16", "int8 uint8", "int8 int16"
# The operators, the types that LiteRT has for them, and what adds one to a model.
OPERATORS = [
    ("CONV_2D DEPTHWISE_CONV_2D", ALL, convolution),
    ("TRANSPOSE_CONV", ALL, transposed_convolution),
    ("FULLY_CONNECTED", ALL, fully_connected),
    ("BATCH_MATMUL", SIGNED, batch_matmul),
    ("ADD SUB MUL", ALL, arithmetic),
    ("SQUARED_DIFFERENCE", "int8", arithmetic),
    ("DIV", BYTES, division),
    ("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", BYTES, comparison),
    ("RELU RELU6 LEAKY_RELU GELU", ALL, rescaling),
    ("RELU_N1_TO_1 RELU_0_TO_1 PRELU HARD_SWISH", BYTES, rescaling),
    ("ABS EXP", SIGNED, rescaling),
    ("ELU", "int8", rescaling),
    ("RSQRT LOG", SIGNED, positive_curve),
    ("LOGISTIC TANH SOFTMAX", ALL, bounded),
    ("LOG_SOFTMAX L2_NORMALIZATION", BYTES, bounded),
    ("QUANTIZE DEQUANTIZE", ALL, conversion),
    ("QUANTIZE_FLOATS", ALL, from_floats),
    ("AVERAGE_POOL_2D MAX_POOL_2D", ALL, pooling),
    ("MEAN SUM REDUCE_MAX REDUCE_MIN", ALL, reduction),
    ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ALL, resize),
    ("CONCATENATION", ALL, concatenation),
    ("MAXIMUM MINIMUM", ALL, extreme),
]
MAKERS = {
    (name, dtype): functools.partial(lambda make, name, layers: make(layers, name), make, name)
    for names, dtypes, make in OPERATORS
    for name in names.split()
    for dtype in dtypes.split()
}
