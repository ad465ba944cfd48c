"""Small files that ask for a terabyte, or for work without end."""

import resource
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from graph_defs import Raw, called, const, function, node, placeholder, save_graph, shape
from harness import make_model, noise
from lite_models import save_model

X = {"x": [1]}
# 256 tensors of this many floats are a terabyte, and each is within the limit.
MANY = 2**30 - 1024
TOO_LARGE, TOO_DEEP = "is too large: the limit", "more than 64 deep"
CONSTANTS, NODES = "constants take more than 4.0 GiB", "nodes, the limit for its size"


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (2_000_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refusal(nncc, model, *flags, command="build"):
    path = nncc.save(model)
    assert (nncc.folder / path).stat().st_size < 100_000
    return nncc(command, path, *flags, status=1, preexec_fn=confine).stderr


def summed(statement, **weights):
    """`statement` makes `c{i}`."""
    body = " ".join(
        f"{statement.format(i=i)}  y{i + 1} = Add({f'y{i}' if i else 'x'}, c{i})"
        for i in range(256)
    )
    return make_model(body, X, weights, ["y256"], opset=18)


@pytest.mark.parametrize(
    ("statement", "weights"),
    [
        ("c{i} = ConstantOfShape(n)", {}),
        ("c{i} = Expand(one, n)", {"one": np.float32([1])}),
        ("c{i} = Tile(one, n)", {"one": np.float32([1])}),
        ("c{i} = HannWindow(n)", {}),
        ("a{i} = ConstantOfShape(n)  b{i} = Mul(a{i}, a{i})  c{i} = ReduceSum(b{i})", {}),
        ("a{i} = Range(zero, n, one)  c{i} = Cast<to = 1>(a{i})", {"zero": 0, "one": 1}),
    ],
)
@pytest.mark.parametrize("size", [2**38, MANY])
def test_a_terabyte_of_constants(nncc, statement, weights, size):
    message = refusal(nncc, summed(statement, n=[size], **weights))
    assert (CONSTANTS if size == MANY else TOO_LARGE) in message


def test_a_terabyte_of_tensors(nncc):
    assert TOO_LARGE in refusal(nncc, make_model("y = Relu(x)", {"x": [2**19, 2**19]}))
    names = [f"y{i}" for i in range(256)]
    body = " ".join(f"{name} = Expand(x, n)" for name in names)
    message = refusal(nncc, make_model(body, X, {"n": [MANY]}, names))
    assert "GiB for its tensors, and the limit is 256.0 GiB" in message


def test_a_constant_that_would_take_hours(nncc):
    body = "a = ConstantOfShape(n)  b = MatMul(a, a)  y = Add(x, b)"
    assert "operations to compute" in refusal(nncc, make_model(body, X, {"n": [2**13, 2**13]}))


def test_a_list_of_axes_that_is_a_gigabyte(nncc):
    model = make_model(
        "a = ConstantOfShape<value = int64[1] {0}>(n)  y = Unsqueeze(x, a)", X, {"n": [2**27]}
    )
    assert "a list has 134217728 entries" in refusal(nncc, model)


def test_sparse_weights(nncc):
    model = summed("c{i} = Identity(w{i})")
    for i in range(256):
        values = onnx.numpy_helper.from_array(noise(1), f"w{i}")
        indices = onnx.numpy_helper.from_array(np.array([0]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [MANY]))
    assert CONSTANTS in refusal(nncc, model)


def test_a_tensorflow_constant_that_is_only_a_shape(nncc):
    value = Raw(f"tensor {{ dtype: DT_FLOAT tensor_shape {shape([MANY])} float_val: 1 }}")
    names = [f"c{i}" for i in range(256)]
    parts = [node(name, "Const", value=value) for name in names]
    graph = save_graph(nncc, placeholder("x", [MANY]), *parts, node("y", "AddN", "x", *names))
    assert CONSTANTS in refusal(nncc, graph)


def test_tflite_variables(nncc):
    tensors = [{"shape": [MANY]}] + [{"shape": [MANY], "is_variable": True}] * 257
    sum_of_all = ("ADD_N", {"inputs": list(range(257)), "outputs": [257]})
    assert CONSTANTS in refusal(nncc, save_model(nncc, tensors, [sum_of_all]))


@pytest.mark.parametrize(("levels", "expected"), [(40, NODES), (100, TOO_DEEP), (0, TOO_DEEP)])
def test_onnx_functions_that_each_call_the_next_twice(nncc, levels, expected):
    """With no levels, it calls itself."""
    model = make_model("y = own.f0(x)", X)
    for level in range(levels + 1):
        op, domain = ("Relu", "") if 0 < levels == level else (f"f{min(level + 1, levels)}", "own")
        body = [helper.make_node(op, [a], [b], domain=domain) for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("own", f"f{level}", ["a"], ["c"], body, []))
    assert expected in refusal(nncc, model)


@pytest.mark.parametrize(("levels", "expected"), [(40, NODES), (100, TOO_DEEP)])
def test_tensorflow_functions_that_do_so(nncc, levels, expected):
    def call(name, argument, level, keyword="node_def"):
        if level == levels:
            return node(name, "Relu", argument, keyword=keyword)
        return node(name, "PartitionedCall", argument, keyword=keyword, f=called(f"f{level}"))

    functions = [
        function(f"f{i}", "a", "c:output:0", call("b", "a", i + 1), call("c", "b:output:0", i + 1))
        for i in range(levels)
    ]
    graph = save_graph(nncc, placeholder("x", [1]), call("y", "x", 0, "node"), *functions)
    assert expected in refusal(nncc, graph)


@pytest.mark.parametrize(("levels", "expected"), [(40, NODES), (100, TOO_DEEP)])
def test_tflite_branches_that_do_so(nncc, levels, expected):
    tensors = [{"shape": [1]}, {"shape": [], "type": 6}, {"shape": [1]}]

    def graph(level):
        options = {"unread_then": level + 1, "unread_else": level + 1}
        fields = {"inputs": [1, 0, 1], "outputs": [2], "options_type": "IfOptions"}
        last = ("RELU", {"inputs": [0], "outputs": [2]})
        return tensors, [last if level == levels else ("IF", fields | {"options": options})], [0, 1]

    inner = [(*graph(level), None) for level in range(1, levels + 1)]
    assert expected in refusal(nncc, save_model(nncc, *graph(0), functions=inner))


def field(number, content):
    """Python's protobuf refuses to nest so deeply."""
    length, size = b"", len(content)
    while size >= 128:
        length, size = length + bytes([size % 128 + 128]), size // 128
    return bytes([number * 8 + 2]) + length + bytes([size]) + content


@pytest.mark.parametrize(("levels", "expected"), [(30, NODES), (500, TOO_DEEP)])
def test_onnx_loops_within_loops(nncc, levels, expected):
    """Each body is imported several times."""

    def around(inner, outline, carried):
        loop = helper.make_node("Loop", ["n", "", carried], ["y"]).SerializeToString()
        body = onnx.AttributeProto(name="body", type=onnx.AttributeProto.GRAPH).SerializeToString()
        return outline.SerializeToString() + field(1, loop + field(5, body + field(6, inner)))

    names = [[*map(helper.make_empty_tensor_value_info, side)] for side in ("ica", "cy")]
    graph = helper.make_graph([helper.make_node("Exp", "a", "y")], "", *names).SerializeToString()
    for _ in range(levels):
        graph = around(graph, helper.make_graph([], "", *names), "a")
    model = make_model("z = Identity(x)", X, {"n": 2})
    graph = around(graph, model.graph, "x")
    model.ClearField("graph")
    (nncc.folder / "model.onnx").write_bytes(model.SerializeToString() + field(7, graph))
    assert expected in refusal(nncc, "model.onnx")


def test_text_that_nests_without_end(nncc):
    (nncc.folder / "graph").write_text("nncc-graph\n%x = input type=float32[" + "(" * 90_000)
    assert "nested too deeply" in refusal(nncc, "graph")
    graph = save_graph(nncc, const("c", 1), "unknown { " * 9_000)
    assert "is damaged" in refusal(nncc, graph)


def test_data_that_claims_a_terabyte(nncc):
    with (nncc.folder / "x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**38,)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(nncc.folder / "in.npz", "w") as archive:
        archive.write(nncc.folder / "x.npy", "x.npy")
    for feed in ("x.npy", "in.npz"):
        model = make_model("y = Relu(x)", X)
        assert TOO_LARGE in refusal(nncc, model, "--feed", feed, command="run")


def test_an_archive_that_unpacks_to_far_more_than_numpy_could_pack(nncc):
    with zipfile.ZipFile(nncc.folder / "in.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", bytes(2**22))
    model = make_model("y = Relu(x)", X)
    assert "unpacks to more" in refusal(nncc, model, "--feed", "in.npz", command="run")
