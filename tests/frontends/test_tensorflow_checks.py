"""What TensorFlow checks, and what its files say beside their operators."""

import numpy as np
import pytest

from checkpoints import save_model
from graph_defs import Raw, called, const, function, node, placeholder, save_graph, shape
from harness import assert_close, floats, noise

X = floats([[1, 2], [3, 4], [5, 6]])
WEIGHTS = noise(4, 5, 6)
INNER = {"keyword": "node_def"}


def status_of(nncc, graph, *flags, **feeds):
    np.savez(nncc.folder / "bad.npz", **feeds)
    return nncc("run", graph, "--feed", "bad.npz", *flags, status=1).stderr


def indexing(nncc, op, operands, sizes, **attributes):
    return save_graph(
        nncc,
        placeholder("i", sizes, "DT_INT32"),
        const("x", X),
        const("zero", 0),
        const("one", 1),
        const("sizes", [3, 2]),
        const("updates", floats([[10, 20], [30, 40], [50, 60]])),
        node("list", "TensorListFromTensor", "x", "sizes"),
        node("y", op, *operands.split(), **attributes),
    )


@pytest.mark.parametrize(
    ("op", "operands", "sizes", "attributes"),
    [
        ("Gather", "x i", [3], {}),
        ("GatherV2", "x i one", [3], {"batch_dims": 1}),
        ("GatherNd", "x i", [3, 1], {"bad_indices_policy": "DEFAULT"}),
        ("ScatterNd", "i updates sizes", [3, 1], {"bad_indices_policy": ""}),
        ("TensorScatterAdd", "x i updates", [3, 1], {"bad_indices_policy": "ERROR"}),
        ("TensorListGather", "list i sizes", [3], {}),
        ("ReverseSequence", "x i", [3], {"seq_dim": 1}),
    ],
)
def test_a_negative_index_is_a_status(nncc, op, operands, sizes, attributes):
    graph = indexing(nncc, op, operands, sizes, **attributes)
    good = np.array([1, 0, 1], np.int32).reshape(sizes)
    assert nncc.run(graph, {"i": good})["y"].any()
    assert "out of range" in status_of(nncc, graph, i=-good)


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("GatherNd", "x i", [[0, 0], [3, 4], [0, 0]]),
        ("ScatterNd", "i updates sizes", [[0, 0], [30, 40], [0, 0]]),
        ("TensorScatterUpdate", "x i updates", [[1, 2], [30, 40], [5, 6]]),
    ],
)
def test_bad_indices_can_be_ignored(nncc, op, operands, expected):
    graph = indexing(nncc, op, operands, [3, 1], bad_indices_policy="IGNORE")
    assert nncc.run(graph, {"i": np.array([[-1], [1], [3]], np.int32)})["y"].tolist() == expected
    assert "'WRAP'" in nncc.refuses(indexing(nncc, op, operands, [3, 1], bad_indices_policy="WRAP"))


def test_each_coordinate_of_a_point_counts(nncc):
    graph = indexing(nncc, "GatherNd", "x i", [3, 2], bad_indices_policy="IGNORE")
    points = np.array([[0, 2], [1, -1], [2, 1]], np.int32)
    assert nncc.run(graph, {"i": points})["y"].tolist() == [0, 0, 6]


def asserting(nncc, *condition):
    """It prints a string, which nncc cannot import."""
    text = node("text", "Const", value=Raw('tensor { dtype: DT_STRING string_val: "oh" }'))
    check = node("check", "Assert", "holds", "text", summarize=3)
    parts = placeholder("x", [-1, 2]), node("y", "Neg", "x", "^check")
    return save_graph(nncc, *parts, text, check, *condition)


def test_an_assertion_on_sizes_is_kept(nncc):
    graph = asserting(
        nncc, node("count", "Size", "x"), const("most", 5), node("holds", "Less", "count", "most")
    )
    assert "checks" not in nncc("build", graph, "--shape", "2x2").stderr
    assert "the assertion in 'check' fails" in nncc.refuses(graph, "--shape", "3x2")
    assert_close(nncc.run(graph, {"x": X[:2]}, "--shape", "1..4x2")["y"], -X[:2])
    assert "the assertion in 'check' fails" in status_of(nncc, graph, "--shape", "1..4x2", x=X)


def test_checks_of_the_data_get_a_note(nncc):
    graph = asserting(
        nncc,
        node("finite", "CheckNumerics", "x", message="oh"),
        node("is_finite", "IsFinite", "finite"),
        const("axes", [0, 1]),
        node("holds", "All", "is_finite", "axes"),
    )
    assert "checks of its data in 'check' and 'finite'" in nncc("build", graph).stderr


def test_an_assertion_in_a_branch_fails_only_if_that_is_taken(nncc):
    def graph(*condition):
        return save_graph(
            nncc,
            placeholder("x", [3, 2]),
            *condition,
            node("y", "If", "c", "x", then_branch=called("f"), else_branch=called("g")),
            function("f", ["a"], "n:y:0", node("n", "Neg", "a", **INNER)),
            function(
                "g",
                ["a"],
                "n:y:0",
                const("no", False, **INNER),
                node("check", "Assert", "no:output:0", **INNER),
                node("n", "Abs", "a", "^check", **INNER),
            ),
        )

    assert_close(nncc.run(graph(const("c", True)), {"x": X})["y"], -X)
    assert "the assertion in 'y/else/check' fails" in nncc.refuses(graph(const("c", False)))
    path = graph(placeholder("c", [], "DT_BOOL"))
    assert_close(nncc.run(path, {"x": X, "c": np.array(True)})["y"], -X)
    assert "the assertion" in status_of(nncc, path, x=X, c=np.array(False))


def test_a_demanded_shape(nncc):
    demand = node("y", "EnsureShape", "x", shape=Raw(f"shape {shape([3, -1])}"))
    graph = save_graph(nncc, placeholder("x", [-1, 2]), demand)
    assert_close(nncc.run(graph, {"x": X})["y"], X)
    assert "shape [4, 2] is not the [3, -1]" in nncc.refuses(graph, "--shape", "4x2")


def test_what_cannot_be_read_is_not_taken_for_zero(nncc):
    x = placeholder("x", [2])
    pack = node("y", "Pack", "x", "x", axis=Raw('placeholder: "axis"'))
    assert "'axis' has the wrong type" in nncc.refuses(save_graph(nncc, x, pack))
    later = node("c", "Const", value=Raw("tensor { dtype: DT_FLOAT version_number: 1 }"))
    assert "does not know" in nncc.refuses(save_graph(nncc, x, later, node("y", "Add", "x", "c")))


# As MaxShardSizePolicy cuts a variable: along one axis, and what is left along another.
PARTS = [((0, 1), None, None), ((1, 3), (0, 5), (0, 2)), ((1, 3), (0, 5), (2, 4))]


@pytest.mark.parametrize(
    ("wanted", "place"), [("", np.s_[:]), ("4 5 6 0,2:-:1,3", np.s_[:2, :, 1:4])]
)
def test_a_variable_is_put_together_from_its_parts(nncc, wanted, place):
    expected = WEIGHTS[place]
    path = save_model(nncc, WEIGHTS, PARTS, expected.shape, wanted)
    assert np.array_equal(nncc.run(path, {"x": np.zeros_like(expected)})["y"], expected)


@pytest.mark.parametrize(
    "parts", [PARTS[:2], [*PARTS, PARTS[0]], [((0, 2), None, None), ((1, 2), None, None)]]
)
def test_parts_must_cover_a_variable_once(nncc, parts):
    assert "overlap" in nncc.refuses(save_model(nncc, WEIGHTS, parts, WEIGHTS.shape))


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ('name: "y:0" dtype: DT_INT32', "'y' has the type float32, but the file declares int32"),
        ('coo_sparse { values_tensor_name: "y:0" }', "the output 'y' is sparse or ragged"),
    ],
)
def test_the_outputs_of_a_signature_are_as_it_says(nncc, outputs, cause):
    assert cause in nncc.refuses(save_model(nncc, WEIGHTS, PARTS, WEIGHTS.shape, outputs=outputs))
