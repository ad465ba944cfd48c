"""What ONNX's node tests lack: a model's own functions, and ONNX Runtime's operators."""

import numpy as np
import onnx
import pytest

from harness import assert_agrees_with_onnx_runtime, assert_close, floats, make_model, noise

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
}
INPUTS = {
    "x": X,
    "z": noise(2, 5, 16, seed=1),
    "image": noise(1, 2, 6, 6),
    "skip": noise(1, 3, 4, 4),
    "matrix": X[0],
    "mask": MASK,
    "lengths": MASK.sum(1, dtype=np.int32),
    "words": WORDS,
    "places": WORDS.astype(np.int64),
    "past": noise(2, 2, 4, 3, 4),
    "old": noise(2, 4, 3, 4),
}


@pytest.mark.parametrize(
    "call",
    [
        "y = Attention<num_heads = 4>(x, w, c, mask)",
        "y = Attention<num_heads = 4, scale = 0.3>(x, w, c, lengths, , bias)",
        "y, y2 = Attention<num_heads = 4, unidirectional = 1>(x, w, c, , past)",
        "y = MultiHeadAttention<num_heads = 4>(x, z, z, c, mask, bias)",
        "y, y2, y3 = MultiHeadAttention<num_heads = 4, unidirectional = 1>"
        "(x, z, x, , , , old, old)",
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
        "y = FusedMatMul<transB = 1, alpha = 0.5>(x, z)",
        "y = FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(x, z)",
    ],
)
def test_operator_of_onnx_runtime(nncc, call):
    outputs = call.split(" = ")[0].split(", ")
    model = make_model(call.replace(" = ", " = com.microsoft.", 1), {}, outputs=outputs)
    (node,) = model.graph.node
    inputs = {name: INPUTS[name] for name in node.input if name in INPUTS}
    weights = {name: WEIGHTS[name] for name in node.input if name in WEIGHTS}
    model = make_model("", inputs, weights, outputs)
    model.graph.node.append(node)
    model.opset_import.add(domain="com.microsoft", version=1)
    assert_agrees_with_onnx_runtime(nncc, model, inputs)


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
