"""Finding the inference in a graph as TensorFlow left it."""

import json

import numpy as np
import pytest

from graph_defs import Raw, called, const, function, node, placeholder, save_graph, shape
from harness import assert_close, floats

X = floats([[1, -2, 3]])
FLOAT, STRING = Raw("type: DT_FLOAT"), Raw("type: DT_STRING")


def ports(manifest):
    return [[(p["name"], p["shape"]) for p in manifest[side]] for side in ("inputs", "outputs")]


def dropout(x, keep):
    return [
        const("sizes", [1, 3]),
        node("random", "RandomUniform", "sizes", dtype=FLOAT, seed=0),
        node("sum", "Add", keep, "random"),
        node("mask", "Floor", "sum"),
        node("scaled", "RealDiv", x, keep),
        node("dropped", "Mul", "scaled", "mask"),
    ]


def test_an_unknown_batch_is_1_or_what_is_given(nncc):
    graph = save_graph(nncc, placeholder("x", [-1, 3]), node("y", "Relu", "x"))
    assert ports(nncc.build(graph)) == [[("x", [1, 3])], [("y", [1, 3])]]
    assert ports(nncc.build(graph, "--shape", "x:0=4x3", "--output", "y:0"))[1] == [("y", [4, 3])]
    assert_close(nncc.run(graph, {"x:0": X})["y"], [[1, 0, 3]])


def test_an_empty_shape_is_unknown_only_in_old_graphs(nncc):
    parts = placeholder("x", []), node("y", "Relu", "x")
    assert "has no shape" in nncc.refuses(save_graph(nncc, *parts, producer=21))
    assert ports(nncc.build(save_graph(nncc, *parts, producer=22)))[0] == [("x", [])]


def test_a_constant_can_become_the_input(nncc):
    graph = save_graph(nncc, const("c", [1.0, 2.0]), node("y", "Neg", "c"))
    assert ports(nncc.build(graph, "--input", "c")) == [[("c", [2])], [("y", [2])]]


def test_leftovers_give_no_inputs_or_outputs(nncc):
    graph = save_graph(
        nncc,
        node("y", "Neg", "x", "^check"),
        placeholder("x", [1, 3]),
        placeholder("labels", [1, 3]),
        placeholder("is_fine", [], "DT_BOOL"),
        node("check", "Assert", "is_fine"),
        node("largest", "Abs", "x"),
        node("summary", "HistogramSummary", "x", "largest"),
        node("loss", "SoftmaxCrossEntropyWithLogits", "x", "labels"),
        node("total", "NoSuchOperator", "loss"),
        node("init", "NoOp", "^total"),
    )
    assert ports(nncc.build(graph)) == [[("x", [1, 3])], [("y", [1, 3])]]


def test_dropout_behind_a_switch_disappears(nncc):
    graph = save_graph(
        nncc,
        placeholder("x", [1, 3]),
        placeholder("keep", []),
        const("no", False),
        node("training", "PlaceholderWithDefault", "no", dtype=Raw("type: DT_BOOL")),
        node("switch", "Switch", "x", "training"),
        *dropout("switch:1", "keep"),
        node("merged", "Merge", "dropped", "switch"),
        node("y", "Neg", "merged"),
    )
    assert_close(nncc.run(graph, {"x": X})["y"], -X)
    trained = nncc("build", graph, "--bind", "training=true", "--bind", "keep=0.5")
    assert "draws random numbers in 'random'" in trained.stderr


def test_keep_prob_can_be_bound(nncc):
    parts = placeholder("x", [1, 3]), placeholder("keep", []), *dropout("x", "keep")
    graph = save_graph(nncc, *parts)
    assert nncc.build(graph)["states"]
    assert not nncc.build(graph, "--bind", "keep=1")["states"]
    assert_close(nncc.run(graph, {"x": X}, "--bind", "keep=1")["dropped"], X)


@pytest.mark.parametrize("taken", [True, False])
def test_a_conditional_with_functions_folds_or_selects(nncc, taken):
    inner = {"keyword": "node_def"}
    graph = save_graph(
        nncc,
        placeholder("x", [1, 3]),
        placeholder("c", [], "DT_BOOL"),
        node("y", "StatelessIf", "c", "x", then_branch=called("f"), else_branch=called("g")),
        function(
            "f", ["a"], "n:output:0", node("n", "PartitionedCall", "a", f=called("h"), **inner)
        ),
        function("h", ["a"], "n:y:0", node("n", "Neg", "a", **inner)),
        function("g", ["a"], "n:output:0", const("n", [[7.0, 8.0, 9.0]], **inner)),
    )
    expected = -X if taken else [[7, 8, 9]]
    assert_close(nncc.run(graph, {"x": X, "c": np.array(taken)})["y"], expected)
    assert ports(nncc.build(graph))[1] == [("y", [1, 3])]
    bound = nncc.run(graph, {"x": X}, "--bind", f"c={str(taken).lower()}")
    assert_close(bound["y"], expected)


def test_a_function_that_calls_itself(nncc):
    again = node("n", "f", "a", keyword="node_def")
    parts = placeholder("x", [3]), node("y", "f", "x"), function("f", ["a"], "n:r:0", again)
    assert "more than 64 deep" in nncc.refuses(save_graph(nncc, *parts))


def test_a_queue_is_cut_where_numbers_leave_it(nncc):
    types = [Raw("type: DT_INT32"), FLOAT]
    shapes = [Raw(f"shape {shape([])}"), Raw(f"shape {shape([3])}")]
    graph = save_graph(
        nncc,
        placeholder("path", [], "DT_STRING"),
        node("file", "ReadFile", "path"),
        node("image", "DecodeJpeg", "file", channels=3),
        node("pixels", "Cast", "image", DstT=FLOAT),
        node("queue", "FIFOQueueV2", component_types=types, shapes=shapes),
        node("fill", "QueueEnqueueV2", "queue", "pixels"),
        node("close", "QueueCloseV2", "queue"),
        const("count", 2),
        node("batch", "QueueDequeueManyV2", "queue", "count", component_types=types),
        node("y", "Relu", "batch:1"),
    )
    assert "'batch:1' (QueueDequeueManyV2) becomes an input" in nncc("build", graph).stderr
    assert ports(nncc.build(graph)) == [[("batch:1", [2, 3])], [("y", [2, 3])]]
    manifest = nncc.build(graph, "--output", "pixels", "--shape", "4x5x3")
    assert manifest["inputs"] == [{"name": "image", "dtype": "uint8", "shape": [4, 5, 3]}]


def test_where_the_cut_is_not_clear_the_error_has_flags_to_paste(nncc):
    graph = save_graph(
        nncc,
        placeholder("text", [3], "DT_STRING"),
        node("clean", "StringStrip", "text"),
        node("numbers", "StringToNumber", "clean"),
        node("y", "Neg", "numbers"),
    )
    error = nncc.refuses(graph)
    assert "StringStrip (1 node), StringToNumber (1 node)" in error
    assert "try: --input numbers\n" in error
    assert_close(nncc.run(graph, {"numbers": X}, "--input", "numbers")["y"], -X)
    report = json.loads(nncc("inspect", graph, "--json").stdout)
    assert (report["compiles"], set(report["unsupported"])) == (
        False,
        {"StringStrip", "StringToNumber"},
    )


def test_a_graph_that_was_never_frozen(nncc):
    parts = placeholder("x", [-1, -1]), node("w", "VariableV2"), node("y", "MatMul", "x", "w")
    error = nncc.refuses(save_graph(nncc, *parts))
    assert "never frozen" in error
    assert "convert_variables_to_constants" in error
    training = save_graph(nncc, *parts, node("step", "ApplyAdam", "w", "y"))
    assert "never frozen" in nncc.refuses(training)


def test_a_cycle_half_a_loop_and_a_missing_node(nncc):
    x = placeholder("x", [3])
    cycle = save_graph(nncc, x, node("a", "Add", "x", "y"), node("y", "Neg", "a"))
    assert "a cycle" in nncc.refuses(cycle, "--output", "y")
    loop = [node("a", "Enter", "x"), node("m", "Merge", "a", "n"), node("n", "NextIteration", "m")]
    assert "cannot be cut within a loop" in nncc.refuses(
        save_graph(nncc, x, *loop, node("y", "Exit", "m"))
    )
    assert "'gone' is not in the graph" in nncc.refuses(
        save_graph(nncc, x, node("y", "Add", "x", "gone"))
    )


def test_a_graph_of_constants_says_that_it_has_no_inputs(nncc):
    path = save_graph(nncc, const("c", floats([1, 2])), node("y", "Neg", "c"))
    assert "the graph has no inputs" in nncc.refuses(path)
    assert_close(nncc.run(path, {"c": floats([3, 4])}, "--input", "c")["y"], [-3, -4])
