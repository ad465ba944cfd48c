import random

import numpy as np
import pytest

from harness import assert_close, floats, noise
from lite_models import TYPES, save_model


def dense_layer(nncc, weights, before="DENSIFY", **input_fields):
    options = {"options_type": "FullyConnectedOptions", "options": {"fused_activation": "RELU"}}
    return save_model(
        nncc,
        [{"shape": [1, 4], **input_fields}, weights, {"shape": [4, 4]}, {"shape": [1, 4]}],
        [
            (before, {"inputs": [1], "outputs": [2]}),
            ("FULLY_CONNECTED", {"inputs": [0, 2, -1], "outputs": [3], **options}),
        ],
    )


def test_float16_weights_and_an_open_batch(nncc):
    weights, x = noise(4, 4).astype(np.float16), noise(3, 4, seed=1)
    model = dense_layer(nncc, {"data": weights}, "DEQUANTIZE", shape_signature=[-1, 4])
    assert_close(nncc.run(model, {"t0": x})["t3"], np.maximum(x @ weights.T, 0), 1e-5)
    assert nncc.build(model)["inputs"][0]["shape"] == [1, 4]


def sparse_weights(last_index=1):
    """Blocks of 1x2, of which row 0 has its second, row 1 none, and rows 2 and 3 one and two."""
    rows = {
        "layout": "SPARSE",
        "segments_type": "UInt8Values",
        "segments": {"values": [0, 1, 1, 2, 4]},
        "indices_type": "Int32Values",
        "indices": {"values": [1, 0, 0, last_index]},
    }
    dimensions = [{"dense_size": 4}, rows, {"dense_size": 2}]
    sparsity = {"traversal_order": [0, 1, 2], "block_map": [1], "dimensions": dimensions}
    return {"data": floats(range(1, 9)), "shape": [4, 4], "sparsity": sparsity}


def test_sparse_weights(nncc):
    model = dense_layer(nncc, sparse_weights())
    assert nncc.run(model, {"t0": floats([[1, 10, 100, 1000]])})["t3"].tolist() == [
        [2100, 0, 43, 8765]
    ]
    assert (
        "sparse form is damaged"
        in nncc("build", dense_layer(nncc, sparse_weights(2)), status=1).stderr
    )


def test_mediapipes_transposed_convolution(nncc):
    same_with_strides_of_2 = list(np.array([1, 2, 2], np.int32).tobytes())
    fields = {"inputs": [0, 1, 2], "outputs": [3], "custom_options": same_with_strides_of_2}
    x, weights, bias = noise(1, 2, 4, 3), noise(5, 2, 2, 3, seed=1), noise(5, seed=2)
    tensors = [{"shape": x.shape}, {"data": weights}, {"data": bias}, {"shape": [1, 4, 8, 5]}]
    model = save_model(nncc, tensors, [("Convolution2DTransposeBias", fields)])
    expected = np.einsum("nyxc,oijc->nyixjo", x, weights).reshape(1, 4, 8, 5) + bias
    assert_close(nncc.run(model, {"t0": x})["t3"], expected, 1e-5)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("RELU", {"type": TYPES["int8"], "quantization": {"scale": [-0.5]}}, "the scale -0.5"),
        ("WHILE", {}, "(WHILE): its functions are missing"),
        ("OwnErf", {}, "OwnErf (1 node)"),
    ],
)
def test_what_cannot_be_compiled_is_named_and_inspected(nncc, name, fields, cause):
    tensor = {"shape": [4], **fields}
    model = save_model(nncc, [tensor, tensor], [(name, {"inputs": [0], "outputs": [1]})])
    assert cause in nncc.refuses(model)
    assert cause in nncc("inspect", model).stdout


def test_damage_anywhere_never_crashes_the_import(nncc):
    path = nncc.folder / dense_layer(nncc, sparse_weights())
    whole, chance = path.read_bytes(), random.Random(1)
    path.write_bytes(whole[: len(whole) // 2])
    assert "cut off or damaged" in nncc.refuses(path.name)
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 2, 3, 7, 64, 127, 255])
        path.write_bytes(damaged)
        assert nncc("inspect", path.name, status=None).returncode in (0, 1), damaged.hex()
