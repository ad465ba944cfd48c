"""ai.onnx.ml against ONNX Runtime. The frameworks' tests have trained models."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

from harness import (
    EVERY_CPU,
    assert_agrees_with_onnx_runtime,
    assert_one_build_agrees,
    declare,
    documented_operators,
    floats,
    noise,
    onnx_runtime,
)

FEATURES = 4
# Thresholds are among these too, so that values lie on them.
LEVELS = floats([-np.inf, -1.5, -0.0, 0, 1e-45, 0.1, 1, 2, np.inf])
ROWS = np.random.default_rng(0).choice(floats([*LEVELS, np.nan, 0.7]), (301, FEATURES))
X = noise(37, FEATURES)
WHOLE = np.random.default_rng(0).integers(-2, 9, (5, FEATURES))
MODES = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]


def node(name, inputs="x", outputs="y", **attributes):
    return helper.make_node(name, list(inputs), list(outputs), domain="ai.onnx.ml", **attributes)


def model_of(x, *nodes, version=4, **weights):
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    given = declare("x", x)
    given.type.tensor_type.shape.dim[0].dim_param = "rows"
    graph = helper.make_graph(nodes, "g", [given], outputs)
    graph.initializer.extend(from_array(np.asarray(value), name) for name, value in weights.items())
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def trees(prefix, targets, count=19, depth=11, lowest=-1):
    """Unbalanced, with every kind of test. `targets` gives those of a tree."""
    random, nodes, leaves = np.random.default_rng(1), [], []

    def grow(tree, first, left):
        own = [tree, len(nodes) - first, "LEAF", 0, 0.0, 0, 0, 0]
        nodes.append(own)
        if left > 0 and random.random() < 0.75:
            test = [random.choice(MODES), random.integers(FEATURES), float(random.choice(LEVELS))]
            own[2:6] = [*test, random.integers(2)]
            own[6:] = [grow(tree, first, left - 1) for _ in range(2)]
        else:
            leaves.extend([tree, own[1], t, random.uniform(lowest, 1) / 9] for t in targets(tree))
        return own[1]

    for tree in range(count):
        grow(tree, len(nodes), depth)
    of_nodes = "treeids nodeids modes featureids values missing_value_tracks_true"
    names = [f"nodes_{name}" for name in [*of_nodes.split(), "truenodeids", "falsenodeids"]]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*leaves, strict=True)]
    return {name: np.array(column).tolist() for name, column in zip(names, columns, strict=True)}


def classifier(targets, classes, lowest=-1, **attributes):
    lists = trees("class", targets, lowest=lowest)
    return node(
        "TreeEnsembleClassifier", "x", "ls", classlabels_int64s=classes, **lists, **attributes
    )


def regressor(targets, count, **attributes):
    return node("TreeEnsembleRegressor", n_targets=count, **trees("target", targets), **attributes)


TREES = {
    "forest": classifier(lambda _: range(3), [4, 9, 2], 0),
    "boosted": classifier(
        lambda t: [t % 3], [0, 1, 2], post_transform="SOFTMAX", base_values=[0.1, 0.0, 0.2]
    ),
    "binary_forest": classifier(lambda t: [0] * (t < 9), [5, 7], 0),
    "binary_boosted": classifier(
        lambda _: [0], [5, 7], post_transform="LOGISTIC", base_values=[0.1]
    ),
    "sum": regressor(lambda _: [0], 1, base_values=[3.0]),
    "average": regressor(lambda _: [0, 1], 2, aggregate_function="AVERAGE"),
    "least": regressor(lambda t: [t % 2], 3, aggregate_function="MIN"),
    "most": regressor(lambda _: [0], 1, aggregate_function="MAX"),
}


@pytest.mark.parametrize("name", TREES)
def test_trees_take_the_branches_of_their_source(api, name):
    feeds = [{"x": ROWS[:count]} for count in (1, 7, 8, 301)]
    assert_one_build_agrees(api, model_of(ROWS, TREES[name]), feeds, 1e-6, dim={"rows": "1..301"})


@pytest.mark.parametrize("flags", EVERY_CPU, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_trees_on_every_cpu(nncc, flags, dtype):
    x = ROWS.astype(dtype)
    assert_agrees_with_onnx_runtime(nncc, model_of(x, TREES["boosted"]), {"x": x}, *flags)


NEW_TREES = node(
    "TreeEnsemble",
    n_targets=2,
    tree_roots=[0, 2],
    nodes_featureids=[0, 1, 2],
    nodes_modes=from_array(np.uint8([6, 1, 6])),
    nodes_splits=from_array(floats([0, 1, 0])),
    membership_values=from_array(floats([1, 2, 5, np.nan, 0, np.nan])),
    nodes_missing_value_tracks_true=[0, 1, 0],
    nodes_truenodeids=[1, 0, 3],
    nodes_trueleafs=[0, 1, 1],
    nodes_falsenodeids=[2, 1, 0],
    nodes_falseleafs=[1, 1, 1],
    leaf_targetids=[0, 1, 0, 1],
    leaf_weights=from_array(floats([1, 10, 100, 1000])),
)


def test_trees_with_sets(nncc):
    got = nncc.run(model_of(ROWS, NEW_TREES, version=5), {"x": ROWS})["y"]
    first = np.where(np.isin(ROWS[:, 0], [1, 2]), np.where(ROWS[:, 1] >= 1, 1, 0), 2)
    second = np.where(ROWS[:, 2] == 0, 3, 0)
    leaves = floats([[1, 0], [0, 10], [100, 0], [0, 1000]])
    np.testing.assert_array_equal(got, leaves[first] + leaves[second])


def reals(count, seed=1):
    return (noise(count, seed=seed) / 2).tolist()


def machine(counts, kernel, **attributes):
    pairs = len(counts) * (len(counts) - 1) // 2
    return node(
        "SVMClassifier",
        "x",
        "ls",
        classlabels_ints=[3 * i for i in range(len(counts))],
        vectors_per_class=counts,
        support_vectors=reals(sum(counts) * FEATURES),
        coefficients=reals(sum(counts) * (len(counts) - 1), 2),
        rho=reals(pairs, 3),
        kernel_type=kernel,
        kernel_params=attributes.pop("kernel_params", [0.3, 0.5, 3.0]),
        **attributes,
    )


def linear(rows, classes, **attributes):
    lists = {"coefficients": reals(rows * FEATURES), "intercepts": reals(rows, 2)}
    return node("LinearClassifier", "x", "ls", classlabels_ints=classes, **lists, **attributes)


SUPPORTS = {"n_supports": 5, "support_vectors": reals(20), "coefficients": reals(5), "rho": [0.1]}
SUPPORTS["kernel_params"] = [0.3, 0.0, 0.0]
CASES = [
    (X, linear(3, [7, 8, 9], post_transform="SOFTMAX")),
    (X, linear(3, [7, 8, 9], post_transform="SOFTMAX_ZERO")),
    (X, linear(1, [5, 7], post_transform="LOGISTIC")),
    (X, node("LinearRegressor", coefficients=reals(8), intercepts=reals(2), targets=2)),
    (
        X / 99,
        node("LinearRegressor", coefficients=reals(4), intercepts=[0.4], post_transform="PROBIT"),
    ),
    (X, machine([3, 2], "LINEAR")),
    (X, machine([3, 2, 4], "POLY")),
    (X, machine([3, 2], "RBF", kernel_params=[40.0, 0.0, 0.0])),
    (X, machine([3, 2], "SIGMOID", prob_a=[-2.0], prob_b=[0.1])),
    (X, machine([3, 2, 4, 1], "RBF", prob_a=reals(6), prob_b=reals(6, 2))),
    (X, node("SVMRegressor", kernel_type="RBF", **SUPPORTS)),
    (X, node("SVMRegressor", kernel_type="RBF", one_class=1, **SUPPORTS)),
    (X, node("ArrayFeatureExtractor", "xi")),
    (X, node("Binarizer", threshold=0.3)),
    (X, node("FeatureVectorizer", "xx", inputdimensions=[2, 6])),
    (ROWS, node("Imputer", imputed_value_floats=reals(4), replaced_value_float=np.nan)),
    (WHOLE, node("Imputer", imputed_value_int64s=[77], replaced_value_int64=-1)),
    (WHOLE, node("LabelEncoder", keys_int64s=[8, 1, 3, -2, 5], values_floats=reals(5))),
    (ROWS, node("LabelEncoder", keys_floats=[2.0, np.nan, 0.1], values_int64s=[1, 2, 3])),
    *((np.vstack([X, 0 * X[:1]]), node("Normalizer", norm=norm)) for norm in ("MAX", "L1", "L2")),
    (WHOLE, node("OneHotEncoder", cats_int64s=[1, 5, 2])),
    (WHOLE, node("Scaler", offset=reals(4), scale=reals(4, 2))),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1].op_type)
def test_operator(nncc, case):
    assert_agrees_with_onnx_runtime(nncc, model_of(*case, i=[[3], [0]]), {"x": case[0]})


def test_labels_and_maps_become_tables(nncc):
    names = ['say "cat"', "dög", "*/ ??/"]
    scores = node("LinearClassifier", "x", "ls", classlabels_strings=names, coefficients=reals(12))
    scores.attribute.append(helper.make_attribute("intercepts", [0.0] * 3))
    maps = node("ZipMap", "s", "m", classlabels_strings=names)
    numbers = node("CategoryMapper", "l", "n", cats_strings=names[::-1], cats_int64s=[7, 8, 9])
    model = model_of(X, scores, numbers, maps)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, "ln"))
    expected = onnx_runtime(model).run(None, {"x": X})
    got = nncc.run(model, {"x": X})
    assert [names[i] for i in got["l"]] == list(expected[1])
    np.testing.assert_array_equal(got["n"], expected[2])
    np.testing.assert_allclose(got["m"], [[row[k] for k in names] for row in expected[0]], 1e-4)

    assert [port.get("labels") for port in nncc.build(model)["outputs"]] == [names, names, None]
    (nncc.folder / "main.c").write_text("""#include <stdio.h>
        #include "out/net.h"
        static const char *const kLabels[NET_OUTPUT1_LABEL_COUNT] = NET_OUTPUT1_LABELS;
        int main(void) { for (int i = 0; i < 3; ++i) puts(kLabels[i]); }""")
    nncc.tool("cc", "-std=c99", "-Wall", "-Werror", "main.c")
    assert nncc.tool("./a.out").splitlines() == names


def test_a_label_is_no_number(nncc):
    label = node("LabelEncoder", "x", "l", keys_int64s=[1], values_strings=["7"])
    model = model_of(WHOLE, label, helper.make_node("Cast", "l", "y", to=onnx.TensorProto.INT64))
    assert "between strings and numbers" in nncc.refuses(model)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("truenodeids", 0, "cycle"),
        ("falsenodeids", 9999, "no node"),
        ("featureids", 4, "feature 4"),
    ],
)
def test_damaged_trees_are_refused(nncc, name, value, message):
    lists = trees("target", lambda _: [0])
    lists[f"nodes_{name}"][lists["nodes_modes"].index("BRANCH_LEQ")] = value
    assert message in nncc.refuses(model_of(X, node("TreeEnsembleRegressor", n_targets=1, **lists)))


def test_every_documented_operator_has_a_case():
    rows = documented_operators("ONNX")
    documented = set().union(*(rows[kind] for kind in rows if kind.startswith("ai.onnx.ml")))
    nodes = [*TREES.values(), NEW_TREES, *(case[1] for case in CASES)]
    assert documented - {each.op_type for each in nodes} == {"CategoryMapper", "ZipMap"}
