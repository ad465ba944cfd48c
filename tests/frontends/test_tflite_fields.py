"""What a TFLite file says is understood or refused, and results are what it declares."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as upstream

import lite_models
from harness import assert_close, assert_matches, floats, noise
from lite_models import TYPES, run_in_litert, save_model

RANDOM = np.random.default_rng(0)
BITS = {"int2": 2, "int4": 4, "uint4": 4, "int8": 8}
RELU = [("RELU", {"inputs": [0], "outputs": [1]})]


def packed(codes, dtype):
    """A constant of few bits."""
    bits = BITS[dtype]
    parts = (codes.astype(np.uint8) % 2**bits if bits < 8 else codes.astype(np.uint8)).reshape(
        -1, 8 // bits
    )
    data = (parts << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
    return {"data": data, "shape": codes.shape, "type": TYPES[dtype]}


def in_blocks(dtype, shape, block, has_zeros=False, **details):
    """The tensors 1 to 3 of a model, and the weights that they stand for."""
    lowest = 0 if dtype == "uint4" else -(2 ** (BITS[dtype] - 1))
    codes = RANDOM.integers(lowest, lowest + 2 ** BITS[dtype], shape)
    counts = [-(-size // step) for size, step in zip(shape, block, strict=True)]
    scales = RANDOM.uniform(0.01, 0.1, counts).astype(np.float16)
    zeros = RANDOM.integers(-2, 2, counts, np.int32) * has_zeros
    places = np.ix_(*(np.arange(size) // step for size, step in zip(shape, block, strict=True)))
    details = {"scales": 2, "zero_points": 3 if has_zeros else -1} | (
        details or {"block_size": block[-1]}
    )
    kind = "MultiAxis" if "axes" in details else "Blockwise"
    # Details take the place of a scale.
    stated = {"scale": [5.0], "details_type": kind, "details": details}
    tensors = [packed(codes, dtype) | {"quantization": stated}, {"data": scales}, {"data": zeros}]
    return tensors, ((codes - zeros[places]) * scales[places].astype("f")).astype("f")


@pytest.mark.parametrize(
    ("dtype", "block", "has_zeros"),
    [
        ("int4", 32, False),
        ("int2", 64, True),
        ("int8", 32, True),
        ("uint4", 16, True),
        ("int4", 6, False),
    ],
)
def test_blocks_in_a_product_a_table_and_a_conversion(nncc, dtype, block, has_zeros):
    tensors, weights = in_blocks(dtype, (64, 256), (1, block), has_zeros)
    x, bias, rows = noise(2, 3, 256), noise(64), np.array([63, 0, 7], np.int32)
    indices = {"shape": [3], "type": TYPES["int32"]}
    results = [{"shape": shape} for shape in ([2, 3, 64], [3, 256], [64, 256], [3, 256])]
    options = {"fused_activation": "RELU", "keep_num_dims": True}
    dense = {"options_type": "FullyConnectedOptions", "options": options}
    operators = [
        ("FULLY_CONNECTED", {"inputs": [0, 1, 4], "outputs": [6], **dense}),
        ("EMBEDDING_LOOKUP", {"inputs": [5, 1], "outputs": [7]}),
        ("DEQUANTIZE", {"inputs": [1], "outputs": [8]}),
        ("GATHER", {"inputs": [1, 5], "outputs": [9]}),
    ]
    tensors = [{"shape": x.shape}, *tensors, {"data": bias}, indices, *results]
    path = save_model(nncc, tensors, operators, [0, 5], [6, 7, 8, 9])
    got = nncc.run(path, {"t0": x, "t5": rows})
    assert_matches(got["t6"], np.maximum(x @ weights.T + bias, 0), 1e-5)
    assert np.array_equal(got["t8"], weights)
    assert np.array_equal(got["t7"], weights[rows])
    assert np.array_equal(got["t9"], weights[rows])
    if (dtype, block) == ("int4", 32):
        assert nncc.build(path, "--output", "t6")["weights_bytes"] < weights.size


@pytest.mark.parametrize(
    ("block", "details"),
    [
        ((2, 1, 3, 4), {"block_shape": [2, 1, 3, 4], "block_size": 9}),
        ((1, 1, 3, 1), {"axes": [0, 3]}),
    ],
)
def test_blocks_on_several_axes_in_a_convolution(nncc, block, details):
    tensors, weights = in_blocks("int4", (5, 1, 3, 8), block, True, **details)
    x = noise(1, 1, 3, 8)
    fields = {
        "inputs": [0, 1],
        "outputs": [4],
        "options_type": "Conv2DOptions",
        "options": {"padding": "VALID"},
    }
    tensors = [{"shape": x.shape}, *tensors, {"shape": [1, 1, 1, 5]}]
    got = nncc.run(save_model(nncc, tensors, [("CONV_2D", fields)]), {"t0": x})["t4"]
    assert_close(got.ravel(), (x * weights).sum((1, 2, 3)), 1e-5)


def test_a_result_of_four_bits_saturates(nncc):
    narrow = {"shape": [4], "type": TYPES["int4"], "quantization": {"scale": [0.5]}}
    operators = [
        ("QUANTIZE", {"inputs": [0], "outputs": [1]}),
        ("DEQUANTIZE", {"inputs": [1], "outputs": [2]}),
    ]
    path = save_model(nncc, [{"shape": [4]}, narrow, {"shape": [4]}], operators)
    assert nncc.run(path, {"t0": floats([-9, -0.8, 1.1, 9])})["t2"].tolist() == [-4, -1, 1, 3.5]
    assert "the file declares int4" in nncc.refuses(path, "--output", "t1")


def test_uint8_weights_are_signed_in_float_operators_alone(nncc):
    codes = RANDOM.integers(-127, 128, (4, 4), np.int8)
    stored = {"data": codes.view(np.uint8), "quantization": {"scale": [0.01], "zero_point": [0]}}
    x = floats([[1, -1, 1, 1]])  # LiteRT can quantize it with no loss.
    tensors = [
        {"shape": [1, 4]},
        stored,
        stored | {"shape": [4, 1, 1, 4]},
        {"data": np.zeros(4, "f")},
        {"data": np.array([2, 1], np.int32)},
        {"shape": [1, 1, 1, 4]},
        {"shape": [1, 4], "is_variable": True},
        *[{"shape": []}] * 5,
    ]
    window = {"stride_w": 1, "stride_h": 1, "dilation_w": 1, "dilation_h": 1}
    operators = [
        ("FULLY_CONNECTED", {"inputs": [0, 1, 3], "outputs": [7]}),
        (
            "CONV_2D",
            {
                "inputs": [5, 2, 3],
                "outputs": [8],
                "options_type": "Conv2DOptions",
                "options": window,
            },
        ),
        (
            "RNN",
            {
                "inputs": [0, 1, 1, 3, 6],
                "outputs": [9],
                "options_type": "RnnOptions",
                "options": {},
            },
        ),
        ("EMBEDDING_LOOKUP", {"inputs": [4, 1], "outputs": [10]}),
        ("DEQUANTIZE", {"inputs": [1], "outputs": [11]}),
    ]
    path = save_model(nncc, tensors, operators, [0, 5], range(7, 12))
    feeds = {"t0": x, "t5": x[None, None]}
    got = nncc.run(path, feeds)
    for name in ("t7", "t8", "t9"):
        assert_close(got[name].ravel(), (x @ codes.T / 100).ravel())
    assert_close(got["t10"], codes[[2, 1]] / 100)
    assert_close(got["t11"], codes.view(np.uint8) / 100)
    for name, expected in run_in_litert(nncc.folder / path, feeds).items():
        assert_close(got[name], expected, 1e-5)


def with_signatures(nncc, *names):
    """The first negates, and the second squares."""
    graphs = [([{"shape": [2]}] * 2, [(op, RELU[0][1])], [0], [1]) for op in ("NEG", "SQUARE")]
    signatures = [{"name": name, "subgraph": index} for index, name in enumerate(names)]
    return save_model(nncc, *graphs[0], graphs[1:], signatures=signatures)


def test_signatures(nncc):
    feeds = {"t0": floats([2, 3])}
    path = with_signatures(nncc, "embed", "serving_default")
    assert nncc.run(path, feeds)["t1"].tolist() == [4, 9]
    assert nncc.run(path, feeds, "--signature", "embed")["t1"].tolist() == [-2, -3]
    assert "the signatures are 'embed' and 'serving_default'" in nncc.refuses(
        path, "--signature", "other"
    )
    path = with_signatures(nncc, "decode", "encode")
    for flags in ([], ["--output", "t1"]):
        assert "no default signature, but 'decode' and 'encode'" in nncc.refuses(path, *flags)
    assert "signatures 'decode' and 'encode'" in nncc("inspect", path).stdout
    assert nncc.run(with_signatures(nncc, "only"), feeds)["t1"].tolist() == [-2, -3]
    assert "has no signatures" in nncc.refuses(with_signatures(nncc), "--signature", "only")


@pytest.mark.parametrize(
    ("old", "new", "change", "cause"),
    [
        (
            "  external_buffer: uint;",
            "  external_buffer: uint; later: int;",
            {"later": 1},
            "field 11 of its tensors",
        ),
        (
            "Details; axis: int;",
            "Details; axis: int; later: int;",
            {"quantization": {"later": 1}},
            "field 7 of its quantization",
        ),
        (
            "{ Blockwise = 2",
            "{ Port = 1, Blockwise = 2",
            {"quantization": {"details_type": "Port", "details": {}}},
            "kind of quantization",
        ),
        ("", "", {"external_buffer": 1}, "in another file"),
        ("", "", {"type": 21}, "float8_e4m3fn is not supported"),
    ],
)
def test_what_a_later_schema_says_of_a_tensor_is_refused(
    nncc, monkeypatch, old, new, change, cause
):
    later = nncc.folder / "later.fbs"
    later.write_text(lite_models.SCHEMA.read_text().replace(old, new))
    monkeypatch.setattr(lite_models, "SCHEMA", later)
    tensors = [{"shape": [2]}, {"data": floats([1, 2])} | change, {"shape": [2]}]
    assert cause in nncc.refuses(
        save_model(nncc, tensors, [("ADD", {"inputs": [0, 1], "outputs": [2]})])
    )


def with_upstream_options(nncc, path, kind, **fields):
    """Sets the options of the first operator through LiteRT's own schema."""
    model = upstream.ModelT.InitFromPackedBuf((nncc.folder / path).read_bytes(), 0)
    operator = model.subgraphs[0].operators[0]
    operator.builtinOptionsType = getattr(upstream.BuiltinOptions, kind)
    operator.builtinOptions = getattr(upstream, f"{kind}T")()
    vars(operator.builtinOptions).update(fields)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (nncc.folder / "other.tflite").write_bytes(builder.Output())
    return "other.tflite"


def test_options_that_nncc_does_not_know_are_refused(nncc):
    tensors = [{"shape": [1, 2]}, {"data": floats([[1, 2]])}, {"shape": [1, 1]}]
    path = save_model(nncc, tensors, [("FULLY_CONNECTED", {"inputs": [0, 1], "outputs": [2]})])
    dense = "FullyConnectedOptions"
    harmless = with_upstream_options(
        nncc, path, dense, asymmetricQuantizeInputs=True, quantizedBiasType=2
    )
    assert nncc.run(harmless, {"t0": floats([[3, 4]])})["t2"] == 11
    assert "field 5 of its options" in nncc.refuses(
        with_upstream_options(nncc, path, dense, quantSpec=[1])
    )
    assert "field 0 of its options" in nncc.refuses(
        with_upstream_options(nncc, path, "HashtableOptions", tableId=1)
    )


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("RELU", {"inputs": [0, 0]}, "its input 1 is not supported"),
        ("RELU", {"second_options_type": 1}, "builtin_options_2"),
        ("LEAKY_RELU", {}, "its options are missing"),
    ],
)
def test_what_an_operator_leaves_unread_is_refused(nncc, name, fields, cause):
    assert cause in nncc.refuses(
        save_model(nncc, [{"shape": [2]}] * 2, [(name, RELU[0][1] | fields)])
    )


def test_results_are_checked_against_their_declarations(nncc):
    def model(result, **given):
        return save_model(nncc, [{"shape": [2, 3], **given}, result], RELU)

    assert "'t1' has the type float32, but the file declares bool" in nncc.refuses(
        model({"shape": [2, 3], "type": TYPES["bool"]})
    )
    assert "'t1' has the shape [2, 3], but the file declares [3, 2]" in nncc.refuses(
        model({"shape": [3, 2]})
    )
    # Old converters write these for what they do not know.
    for shape in ([], [1, 3]):
        assert "warning" not in nncc("build", model({"shape": shape})).stderr
    stale = model({"shape": [2, 3]}, shape_signature=[-1, 3])
    assert nncc.run(stale, {"t0": noise(5, 3)})["t1"].shape == (5, 3)


@pytest.mark.parametrize("name", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "SCATTER_ND"])
def test_a_negative_index_is_a_status(nncc, name):
    shape = [1, 1] if name.endswith("ND") else [1]
    tensors = [
        {"shape": shape, "type": TYPES["int32"]},
        {"data": noise(1 if name == "SCATTER_ND" else 3, 2)},
        {"data": np.array([3, 2], np.int32)},
        {"shape": []},
    ]
    inputs = {"EMBEDDING_LOOKUP": [0, 1], "SCATTER_ND": [0, 1, 2]}.get(name, [1, 0])
    path = save_model(nncc, tensors, [(name, {"inputs": inputs, "outputs": [3]})])
    good, bad = ({"t0": np.full(shape, index, np.int32)} for index in (2, -1))
    assert_close(nncc.run(path, good)["t3"], run_in_litert(nncc.folder / path, good)["t3"])
    with pytest.raises(RuntimeError):
        run_in_litert(nncc.folder / path, bad)
    np.savez(nncc.folder / "bad.npz", **bad)
    assert "out of range" in nncc("run", path, "--feed", "bad.npz", status=1).stderr
