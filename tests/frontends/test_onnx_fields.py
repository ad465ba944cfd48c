"""What an ONNX file says is understood or refused, and results are what it declares."""

import numpy as np
import onnx
import pytest

from harness import assert_close, floats, make_model, noise, parse_model

# Field 100, with the value 1.
LATER_FIELD = b"\xa0\x06\x01"


def small_model():
    return make_model(
        "a = Add(x, w)  y = LeakyRelu<alpha = 0.5>(a)", {"x": [2]}, {"w": floats([1, 2])}
    )


@pytest.mark.parametrize(
    "part",
    [
        lambda graph: graph,
        lambda graph: graph.node[0],
        lambda graph: graph.node[1].attribute[0],
        lambda graph: graph.initializer[0],
    ],
    ids=["graph", "node", "attribute", "tensor"],
)
def test_a_field_of_a_later_version_is_refused(nncc, part):
    model = small_model()
    part(model.graph).MergeFromString(LATER_FIELD)
    assert "field 100" in nncc.refuses(model)


def test_fields_that_nncc_does_not_follow_are_refused(nncc):
    model = small_model()
    model.graph.initializer[0].segment.begin = 2
    assert "segments" in nncc.refuses(model)
    model = small_model()
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    model.graph.initializer[0].external_data.add(key="compression", value="zip")
    assert "the key 'compression'" in nncc.refuses(model)
    model = small_model()
    model.graph.node[1].attribute[0].ref_attr_name = "slope"
    assert "outside of one" in nncc.refuses(model)
    model = small_model()
    model.graph.node[1].attribute.append(onnx.helper.make_attribute("alpha", 0.1))
    assert "given twice" in nncc.refuses(model)
    model = make_model("y = com.microsoft.Gelu(x)", {"x": [2]})
    model.opset_import[1].version = 2
    assert "version 2 of com.microsoft" in nncc.refuses(model)


def test_the_later_of_two_weights_with_one_name_counts(nncc):
    model = small_model()
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats([5, 6]), "w"))
    assert_close(nncc.run(model, {"x": floats([0, 0])})["y"], [5, 6])


def test_a_function_has_its_own_opset(nncc):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18, "own": 1]>'
        "graph (float[1, 2, 2] x) => (y, z) { y = own.F(x)  z = Softmax(x) }"
        '<domain: "own", opset_import: ["": 11]> F (v) => (r) { r = Softmax(v) }'
    )
    got = nncc.run(model, {"x": np.zeros((1, 2, 2), "f")})
    assert (set(got["y"].flat), set(got["z"].flat)) == ({0.25}, {0.5})


def test_a_quotient_in_double_precision(nncc):
    """In float32 it would be the tie 2.5."""
    x, weights = np.array([2.5 + 1e-9]), {"s": floats(1)}
    assert nncc.compute("y = QuantizeLinear<precision = 11>(x, s)", {"x": x}, weights, 23) == 3


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ("(int64[2, 3] y)", "'y' has the type float32, but the file declares int64"),
        (
            "(float[2, 3] y) <double[2, 3] a>",
            "'a' has the type float32, but the file declares float64",
        ),
        ("(float[6] y)", "'y' has the shape [2, 3], but the file declares [6]"),
    ],
)
def test_a_result_that_is_not_as_declared_is_refused(nncc, results, cause):
    assert cause in nncc.refuses(
        parse_model(f"g (float[2, 3] x) => {results} {{ a = Neg(x) y = Abs(a) }}")
    )


@pytest.mark.parametrize("batch", ["4", "n"])
def test_sizes_that_an_edit_has_left_stale_get_a_warning(nncc, batch):
    model = parse_model(f"g (float[{batch}, 3] x) => (float[1, 3] y) {{ y = Neg(x) }}")
    x = noise(4, 3)
    assert_close(nncc.run(model, {"x": x})["y"], -x)
    warning = "warning: 'y' has the shape [4, 3], but the file declares [1, 3]"
    assert warning in nncc("build", "model.onnx", "--shape", "4x3").stderr
