"""The operators of com.microsoft mean what ONNX Runtime computes, in their corners too."""

import itertools

import numpy as np
import onnx
import pytest

from harness import assert_matches, assert_one_build_agrees, floats, noise, onnx_runtime


class Calls:
    """Many nodes in one model. All operands are constants, so nncc needs no code for them."""

    def __init__(self):
        self.nodes, self.weights, self.labels = [], [], {}
        self.random = np.random.default_rng(0)

    def noise(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def integers(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def encoding(self, dtype, scale=0.05):
        zero = np.array(self.random.integers(100, 156) + np.iinfo(dtype).min, dtype)
        return [floats(scale * self.random.uniform(0.7, 1.4)), zero]

    def quantized(self, dtype, *shape):
        return [self.integers(dtype, *shape), *self.encoding(dtype)]

    def add(self, op, *operands, results=1, **attributes):
        prefix = f"n{len(self.nodes)}"
        names = ["" if x is None else f"{prefix}i{i}" for i, x in enumerate(operands)]
        self.weights += [
            onnx.numpy_helper.from_array(x, name)
            for x, name in zip(operands, names, strict=True)
            if name
        ]
        outputs = [f"{prefix}o{i}" for i in range(results)]
        self.nodes.append(
            onnx.helper.make_node(op, names, outputs, domain="com.microsoft", **attributes)
        )
        shapes = [None if x is None else x.shape for x in operands]
        self.labels |= dict.fromkeys(outputs, f"{op} {attributes} {shapes}")

    def check(self, nncc):
        """Integers may differ by a step at a tie, which is rare with these scales."""
        outputs = map(onnx.helper.make_empty_tensor_value_info, self.labels)
        graph = onnx.helper.make_graph(self.nodes, "calls", [], list(outputs), self.weights)
        opsets = [onnx.helper.make_opsetid(*each) for each in [("", 17), ("com.microsoft", 1)]]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
        expected = onnx_runtime(model).run(None, {})
        nncc("run", nncc.save(model), "--save", "out.npz")
        got = np.load(nncc.folder / "out.npz")
        for (name, label), theirs in zip(self.labels.items(), expected, strict=True):
            if theirs.dtype.kind == "f":
                assert_matches(got[name], theirs, label=label)
                continue
            np.testing.assert_allclose(
                got[name].astype(int), theirs.astype(int), 0, 1, err_msg=label, strict=True
            )
            assert np.count_nonzero(got[name] != theirs) <= theirs.size // 100, label


def masks(calls, queries, keys):
    """No query is left without a key, where rounding would decide."""
    by_key, by_pair = (
        calls.random.integers(0, 3, s, np.int32) for s in [(2, keys), (2, queries, keys)]
    )
    by_key[..., 0] = by_pair[..., 0] = 1
    return [None, np.array([keys, 1], np.int32), by_key, by_pair]


def test_multi_head_attention(nncc):
    calls = Calls()
    for queries, keys, past, causal in itertools.product((1, 3), (1, 3, 5), (0, 2), (0, 1)):
        for mask in masks(calls, queries, past + keys):
            old = [calls.noise(2, 2, past, 4) if past else None for _ in range(2)]
            bias = calls.noise(1, 2, queries, past + keys) if keys == 5 else None
            operands = [calls.noise(2, length, 8) for length in (queries, keys, keys)]
            options = {"num_heads": 2, "unidirectional": causal, "results": 3 if past else 1}
            calls.add("MultiHeadAttention", *operands, calls.noise(24), mask, bias, *old, **options)
    for causal in (0, 1):
        heads = calls.noise(2, 2, 5, 4), calls.noise(2, 2, 5, 4)
        options = {"num_heads": 2, "unidirectional": causal, "scale": 0.7}
        calls.add("MultiHeadAttention", calls.noise(2, 3, 8), *heads, calls.noise(24), **options)
        operands = calls.noise(2, 3, 8), calls.noise(2, 4, 8), calls.noise(2, 4, 6), calls.noise(22)
        calls.add(
            "MultiHeadAttention",
            *operands,
            masks(calls, 3, 4)[2],
            mask_filter_value=-2.0,
            **options,
        )
    calls.check(nncc)


def test_causal_attention_over_open_lengths(api):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
        "g (float[1, s, 8] q, float[1, t, 8] k) => (float[1, s, 8] y) {"
        "  y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(q, k, k) }"
    )
    feeds = [
        {"q": noise(1, s, 8), "k": noise(1, t, 8, seed=1)} for s, t in [(1, 4), (2, 5), (5, 3)]
    ]
    assert_one_build_agrees(api, model, feeds, dim={"s": "1..6", "t": "1..6"})


def test_attention(nncc):
    calls = Calls()
    for length, past, causal in itertools.product((1, 4), (0, 2), (0, 1)):
        ends_and_starts = np.array([past + length, past + length, 0, past], np.int32)
        for mask in [*masks(calls, length, past + length), ends_and_starts]:
            operands = calls.noise(2, length, 6), calls.noise(6, 24), calls.noise(24), mask
            old = calls.noise(2, 2, 2, past, 4) if past else None
            options = {"num_heads": 2, "unidirectional": causal, "results": 2 if past else 1}
            calls.add("Attention", *operands, old, **options)
    operands = calls.noise(2, 3, 6), calls.noise(6, 22), calls.noise(22), masks(calls, 3, 3)[2]
    options = {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 6], "mask_filter_value": -1.5}
    calls.add("Attention", *operands, None, calls.noise(2, 1, 3, 3), **options)
    calls.check(nncc)


def test_embeddings_and_normalizations(nncc):
    calls = Calls()
    places = [np.array([2]), calls.random.integers(0, 9, (2, 3))]
    for shape, place, interleaved in itertools.product([(2, 3, 16), (2, 2, 3, 8)], places, (0, 1)):
        x = calls.noise(*shape)
        tables = calls.noise(9, 4), calls.noise(9, 4)
        calls.add("RotaryEmbedding", x, place, *tables, interleaved=interleaved)
        tables = calls.noise(9, 2), calls.noise(9, 2)
        options = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 4}
        calls.add("RotaryEmbedding", x, place, *tables, **options)
    words, table = calls.random.integers(0, 7, (2, 5), np.int32), calls.noise(7, 8)
    gains = calls.noise(8), calls.noise(8)
    for mask in (None, np.array([[1, 0, 1, 2, 0], [0, 1, 1, 1, 1]], np.int32)):
        for place in (None, words[:1], words):
            operands = words, words // 2, table, table[::-1].copy(), table, *gains, mask, place
            calls.add("EmbedLayerNormalization", *operands, results=3, mask_index_type=1)
    for skip in [(2, 5, 8), (1, 5, 8), (5, 8)]:
        x = calls.noise(2, 5, 8)
        calls.add("SkipLayerNormalization", x, calls.noise(*skip), gains[0], None, gains[1])
        calls.add("SkipSimplifiedLayerNormalization", x, calls.noise(*skip), *gains, epsilon=0.3)
    calls.check(nncc)


def test_fused_products(nncc):
    calls = Calls()
    names = "transA", "transB", "transBatchA", "transBatchB"
    for flags in itertools.product((0, 1), repeat=4):
        operands = calls.noise(3, 3, 3, 3), calls.noise(3, 3, 3, 3)
        calls.add("FusedMatMul", *operands, alpha=0.3, **dict(zip(names, flags, strict=True)))
    calls.add("FusedMatMul", calls.noise(3), calls.noise(2, 4, 3), transA=1, transB=1)
    activations = {
        "Relu": [],
        "Tanh": [],
        "Sigmoid": [],
        "LeakyRelu": [0.3],
        "HardSigmoid": [0.3, 0.4],
    }
    for name, values in activations.items():
        operands = calls.noise(1, 2, 4, 4), calls.noise(3, 2, 3, 3), calls.noise(3)
        listed = {"activation_params": values} if values else {}
        calls.add("FusedConv", *operands, calls.noise(1, 3, 2, 2), activation=name, **listed)
        named = dict(zip(("activation_alpha", "activation_beta"), values, strict=False))
        operands = calls.noise(4, 3), calls.noise(5, 4), calls.noise(5)
        options = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
        calls.add("FusedGemm", *operands, activation=name, **named, **options)
    calls.check(nncc)


both_types = pytest.mark.parametrize("dtype", [np.int8, np.uint8])


@both_types
def test_quantized_pooling(nncc, dtype):
    calls = Calls()
    paddings = [{"pads": [0, 0, 0, 0]}, {"pads": [1, 0, 1, 1]}]
    paddings += [{"auto_pad": word} for word in ("VALID", "SAME_UPPER", "SAME_LOWER")]
    names = "ceil_mode", "count_include_pad", "channels_last"
    for padding, flags in itertools.product(paddings, itertools.product((0, 1), repeat=3)):
        options = padding | dict(zip(names, flags, strict=True))
        operands = *calls.quantized(dtype, 2, 8, 8, 7), *calls.encoding(dtype, 0.03)
        calls.add("QLinearAveragePool", *operands, kernel_shape=[3, 2], strides=[2, 2], **options)
    for shape, is_last in itertools.product([(2, 6, 6), (2, 6, 6, 6, 6)], (0, 1)):
        operands = *calls.quantized(dtype, *shape), *calls.encoding(dtype, 0.03)
        window = {"kernel_shape": [3] * (len(shape) - 2), "strides": [2] * (len(shape) - 2)}
        options = {"ceil_mode": 1, "count_include_pad": 1, "channels_last": is_last}
        calls.add("QLinearAveragePool", *operands, **window, **options)
        calls.add("QLinearGlobalAveragePool", *operands, channels_last=is_last)
    calls.check(nncc)


@both_types
def test_other_quantized_operators(nncc, dtype):
    calls = Calls()
    x, other = calls.quantized(dtype, 4, 10, 12), calls.quantized(dtype, 10, 1)
    result = calls.encoding(dtype, 0.1)
    for op in ("QLinearAdd", "QLinearMul"):
        calls.add(op, *x, *other, *result)
        calls.add(op, *other, *x, *result)
    calls.add("QLinearLeakyRelu", *x, *result)
    calls.add("QLinearLeakyRelu", *x, *result, alpha=0.4)
    calls.add("QLinearSigmoid", *x, *calls.encoding(dtype, 0.01))
    calls.add("QLinearConcat", *result, *x, *calls.quantized(dtype, 4, 3, 12), axis=-2)
    calls.add("QLinearWhere", calls.noise(4, 1, 12) > 0, *x, *other, *result)
    lowest = np.array(np.iinfo(dtype).min, dtype)
    for opset, axis, scale in itertools.product((11, 13), ({}, {"axis": 1}), (1 / 256, 0.021)):
        calls.add("QLinearSoftmax", *x, floats(scale), lowest, opset=opset, **axis)
    for axis in ({}, {"axis": 2}):
        size = 12 if axis else 1
        encoding = np.abs(calls.noise(size)).squeeze() / 9, calls.integers(dtype, size).squeeze()
        calls.add("QuantizeLinear", calls.noise(4, 10, 12), *encoding, **axis)
        calls.add("DequantizeLinear", x[0], *encoding, **axis)
    calls.check(nncc)


@both_types
def test_quantized_products(nncc, dtype):
    calls = Calls()
    for count in (1, 12):
        # Of 7 bits, since ONNX Runtime's sums of pairs saturate on some CPUs.
        weights = calls.integers(dtype, 12, 12) // 2
        scales, zeros = np.abs(calls.noise(count)) / 99, calls.integers(dtype, count) // 8
        left, bias = (
            calls.quantized(np.uint8, 12, 12),
            calls.integers(np.int16, 12).astype(np.int32),
        )
        for first, second in itertools.product((0, 1), (0, 1)):
            for result in ([], calls.encoding(np.uint8, 1)):
                options = {"transA": first, "transB": second, "alpha": 0.6}
                calls.add("QGemm", *left, weights, scales, zeros, bias, *result, **options)
        operands = left[0], weights, left[1], scales, left[2], zeros, calls.noise(12)
        calls.add("MatMulIntegerToFloat", *operands)
        x = calls.noise(2, 3, 12)
        calls.add("DynamicQuantizeMatMul", x, weights, scales, zeros, calls.noise(12))
        calls.add("DynamicQuantizeMatMul", np.abs(x), weights, scales)
    calls.check(nncc)
