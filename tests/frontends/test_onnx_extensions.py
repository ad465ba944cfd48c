"""What ONNX's node tests lack: a model's own functions, and ONNX Runtime's operators."""

import numpy as np
import onnx
import pytest

from harness import (
    assert_agrees_with_onnx_runtime,
    assert_close,
    documented_operators,
    floats,
    make_model,
    noise,
)

RANDOM = np.random.default_rng(0)
X = noise(2, 5, 16)
MASK = np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], np.int32)
WORDS = np.array([[3, 1, 4, 1, 5], [2, 6, 5, 3, 5]], np.int32)
WEIGHTS = {
    name: noise(*shape, seed=seed) / 2
    for seed, (name, shape) in enumerate(
        {
            "g": [16],
            "b": [16],
            "w": [16, 48],
            "c": [48],
            "k": [3, 2, 3, 3],
            "e": [7, 16],
            "cos": [9, 4],
            "sin": [9, 4],
            "bias": [1, 4, 5, 5],
        }.items()
    )
} | {
    "step": floats(0.0317),
    "fine_step": floats(0.0139),
    "wide_step": floats(0.0731),
    "share": floats(1 / 256),
    "steps": np.abs(noise(48)) / 99,
    "zero": np.uint8(120),
    "other_zero": np.uint8(101),
    "lowest": np.uint8(0),
    "zero8": np.zeros(48, np.int8),
    # Of 7 bits, since ONNX Runtime's sums of pairs saturate on some CPUs.
    "w8": RANDOM.integers(-64, 64, (16, 48), np.int8),
    "w4": RANDOM.integers(0, 256, (48, 1, 8), np.uint8),
    "gates": RANDOM.integers(-64, 64, (1, 16, 48), np.int8),
    "recurrent": RANDOM.integers(-64, 64, (1, 12, 48), np.int8),
    "one_step": floats([0.007]),
    "one_zero": np.zeros(1, np.int8),
    "table": RANDOM.integers(0, 256, (7, 16), np.uint8),
    "table_steps": noise(7, 2),
}
INPUTS = {
    "x": X,
    "z": noise(2, 5, 16, seed=1),
    "image": noise(1, 2, 6, 6),
    "skip": noise(1, 3, 4, 4),
    "matrix": X[0],
    "mask": MASK,
    "lengths": MASK.sum(1, dtype=np.int32),
    "packed_lengths": np.int32([3, 5, 0, 5, 10, 0, 5, 10]),
    "grid": noise(1, 3, 4, 2),
    "words": WORDS,
    "places": WORDS.astype(np.int64),
    "past": noise(2, 2, 4, 3, 4),
    "old": noise(2, 4, 3, 4),
    "codes": RANDOM.integers(0, 256, (2, 3, 5, 6), np.uint8),
    "others": RANDOM.integers(0, 256, (2, 3, 5, 6), np.uint8),
    "rows": RANDOM.integers(0, 256, (5, 16), np.uint8),
    "tokens": RANDOM.integers(0, 256, (2, 5, 16), np.uint8),
    "chosen": noise(2, 3, 5, 6) > 0,
}
CALLS = [
    "y = Attention<num_heads = 4>(x, w, c, mask)",
    "y = Attention<num_heads = 4, scale = 0.3>(x, w, c, lengths, , bias)",
    "y, y2 = Attention<num_heads = 4, unidirectional = 1>(x, w, c, , past)",
    "y = MultiHeadAttention<num_heads = 4>(x, z, z, c, mask, bias)",
    "y, y2, y3 = MultiHeadAttention<num_heads = 4, unidirectional = 1>(x, z, x, , , , old, old)",
    "y = RotaryEmbedding(x, places, cos, sin)",
    "y = RotaryEmbedding<interleaved = 1, num_heads = 1, rotary_embedding_dim = 8>"
    "(x, places, cos, sin)",
    "y = BiasGelu(x, b)",
    "y = FastGelu(x, b)",
    "y = Gelu(x)",
    "y = QuickGelu<alpha = 1.3>(x)",
    "y = SkipLayerNormalization<epsilon = 0.01>(x, z, g, b, g)",
    "y = SkipSimplifiedLayerNormalization(x, z, g, b)",
    "y, y2 = EmbedLayerNormalization(words, mask, e, e, e, g, b, mask)",
    'y = FusedConv<activation = "Clip", activation_params = [-0.5, 1.0]>(image, k, , skip)',
    'y = FusedGemm<activation = "LeakyRelu", activation_alpha = 0.2>(matrix, w, c)',
    'y = FusedGemm<activation = "Selu", activation_alpha = 1.2, activation_gamma = 0.7>'
    "(matrix, w, c)",
    'y = FusedGemm<activation = "ThresholdedRelu", activation_alpha = 0.4>(matrix, w, c)',
    'y = FusedGemm<activation = "Softsign">(matrix, w, c)',
    "y = GridSample<align_corners = 1>(image, grid)",
    "y = Attention<num_heads = 4>(x, w, c, packed_lengths)",
    "y = FusedMatMul<transB = 1, alpha = 0.5>(x, z)",
    "y = FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(x, z)",
]
QUANTIZED_CALLS = [
    "y = DequantizeLinear(codes, step, zero)",
    "y = DynamicQuantizeMatMul(x, w8, steps, zero8, c)",
    "y, y2 = DynamicQuantizeLSTM<hidden_size = 12>"
    "(x, gates, recurrent, , , , , , one_step, one_zero, one_step, one_zero)",
    "y = GatherBlockQuantized<block_size = 16>(table, places, table_steps)",
    "y = QAttention<num_heads = 4>(tokens, w8, c, step, steps, mask, zero, zero8)",
    "y = MatMulIntegerToFloat(rows, w8, step, steps, zero, zero8, c)",
    "y = MatMulNBits<K = 16, N = 48, bits = 4, block_size = 16>(x, w4, steps)",
    "y = QGemm<alpha = 0.7>(rows, step, zero, w8, steps, zero8, , wide_step, other_zero)",
    "y = QLinearAdd(codes, step, zero, others, wide_step, other_zero, wide_step, zero)",
    "y = QLinearAveragePool<kernel_shape = [3, 2], strides = [1, 2]>"
    "(codes, step, zero, fine_step, other_zero)",
    "y = QLinearConcat<axis = 2>(step, zero, codes, step, zero, others, fine_step, other_zero)",
    "y = QLinearGlobalAveragePool<channels_last = 1>(codes, step, zero, fine_step, other_zero)",
    "y = QLinearLeakyRelu<alpha = 0.3>(codes, step, zero, wide_step, other_zero)",
    "y = QLinearMul(codes, step, zero, others, fine_step, other_zero, wide_step, zero)",
    "y = QLinearSigmoid(codes, step, zero, fine_step, other_zero)",
    "y = QLinearSoftmax<axis = 1, opset = 13>(codes, step, zero, share, lowest)",
    "y = QLinearWhere(chosen, codes, step, zero, others, fine_step, other_zero, wide_step, zero)",
    "y = QuantizeLinear(x, step, zero)",
]


def model_of(call):
    outputs = call.split(" = ")[0].split(", ")
    model = make_model(call.replace(" = ", " = com.microsoft.", 1), {}, outputs=outputs)
    (node,) = model.graph.node
    inputs = {name: INPUTS[name] for name in node.input if name in INPUTS}
    weights = {name: WEIGHTS[name] for name in node.input if name in WEIGHTS}
    model = make_model("", inputs, weights, outputs)
    model.graph.node.append(node)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model, inputs


@pytest.mark.parametrize("call", CALLS + QUANTIZED_CALLS)
def test_operator_of_onnx_runtime(nncc, call):
    assert_agrees_with_onnx_runtime(nncc, *model_of(call))


def test_every_documented_operator_of_onnx_runtime_has_a_case():
    rows = documented_operators("ONNX")
    documented = set().union(*(rows[kind] for kind in rows if kind.startswith("com.microsoft")))
    tested = {model_of(call)[0].graph.node[0].op_type for call in CALLS + QUANTIZED_CALLS}
    # That one has tests of its own.
    assert documented - tested == {"GroupQueryAttention"}


def test_rms_normalization_as_onnx_runtime_names_it(nncc):
    model = make_model("y = SimplifiedLayerNormalization(x, g)", {"x": X}, {"g": WEIGHTS["g"]})
    assert_agrees_with_onnx_runtime(nncc, model, {"x": X})


def with_functions(body, functions):
    return onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18, "own": 1]>'
        f"graph (float[2] x) => (float[2] y) {{ {body} }}"
        + "".join(f'<domain: "own", opset_import: ["": 18, "own": 1]> {f}' for f in functions)
    )


def test_functions_nest_and_take_attributes_with_defaults(nncc):
    model = with_functions(
        "t = own.Twice<slope = 0.5>(x)  y = own.Leak(t)",
        [
            "Leak <a: float = 0.1> (v, low) => (r) { t = LeakyRelu<alpha: float = @a>(v)"
            "  r = Clip(t, low) }",
            "Twice <slope> (v) => (r) { t = own.Leak<a: float = @slope>(v)"
            "  r = own.Leak<a: float = @slope>(t) }",
        ],
    )
    assert_close(nncc.run(model, {"x": floats([-8, 3])})["y"], [-0.2, 3])


def test_a_function_that_calls_itself_is_refused(nncc):
    model = with_functions("y = own.F(x)", ["F (v) => (r) { r = own.F(v) }"])
    assert "more than 64 deep" in nncc.refuses(model)


def test_a_condition_can_be_bound(nncc):
    branches = "then_branch = a () => (t) { t = Neg(x) }, else_branch = b () => (t) { t = Abs(x) }"
    model = make_model(f"y = If<{branches}>(c)", {"x": [2], "c": np.array(True)})
    assert_close(nncc.run(model, {"x": floats([1, -2])}, "--bind", "c=false")["y"], [1, 2])
