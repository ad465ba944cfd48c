"""Branches, loops and recurrent layers, against ONNX Runtime."""

import numpy as np
import pytest

from harness import (
    ARM,
    assert_agrees_with_onnx_runtime,
    assert_one_build_agrees,
    floats,
    make_model,
    noise,
    parse_model,
)

HALVE_WHILE_LARGE = """g (float[3] x) => (float[3] y, float[?, 3] steps) {
    [loop] y, steps = Loop(, yes, x) <body = b
        (int64 i, bool c, float[3] v) => (bool d, float[3] w, float[3] s) {
        w = Mul(v, half)  s = Identity(v)
        m = ReduceMax<keepdims = 0>(w)  d = Greater(m, half) }> }"""


def halving():
    return parse_model(HALVE_WHILE_LARGE, yes=True, half=floats(0.5))


def test_a_loop_stacks_slices_until_one_is_cut_short(api):
    model = parse_model(
        """g (float[n] x, int64 count) => (float[?, ?] y) {
        [loop] y = Loop(count, yes) <body = b (int64 i, bool c) => (bool d, float[?] s) {
            d = Identity(c)  from = Unsqueeze(i, zero)  to = Add(from, two)
            s = Slice(x, from, to) }> }""",
        yes=True,
        zero=[0],
        two=[2],
    )
    feeds = [{"x": noise(n), "count": np.array(count)} for n, count in [(9, 8), (4, 1), (6, 3)]]
    compiled = assert_one_build_agrees(api, model, feeds, dim={"n": "2..9"}, limit={"loop": 20})
    with pytest.raises(api.Error, match="loop"):
        compiled(noise(4), np.array(4))


def test_a_branch_runs_only_if_it_is_taken(api):
    model = parse_model(
        """g (float[4] x, int64 i, bool c) => (float[?] y) {
        y = If(c) <then_branch = a () => (float[1] p) { q = Gather(x, i)  p = Unsqueeze(q, zero) },
                   else_branch = b () => (float[4] r) { r = Exp(x) }> }""",
        zero=[0],
    )
    feeds = [{"x": noise(4), "i": np.array(i), "c": np.array(i < 4)} for i in (2, 99, 0)]
    compiled = assert_one_build_agrees(api, model, feeds)
    with pytest.raises(api.Error, match="out of range"):
        compiled(noise(4), np.array(99), np.array(True))


def test_branches_on_sizes_and_on_data_within_each_other(api):
    model = parse_model(
        """g (float[n] x) => (float[?] y) {
        s = Size(x)  long = Greater(s, three)
        y = If(long) <then_branch = a () => (float[?] p) {
            total = ReduceSum<keepdims = 0>(x)  up = Greater(total, zero)
            p = If(up) <then_branch = c () => (float[?] u) {
                            u0 = NonZero(x)  u1 = Cast<to = 1>(u0)  u = Reshape(u1, flat) },
                        else_branch = d () => (float[?] v) { v = Neg(x) }> },
            else_branch = b () => (float[?] r) { r = Concat<axis = 0>(x, x) }> }""",
        three=3,
        zero=floats(0),
        flat=[-1],
    )
    feeds = [{"x": floats(x)} for x in ([1, 2], [1, 0, 3, 0, 5], [-1, -2, 0, 1], [7])]
    assert_one_build_agrees(api, model, feeds, dim={"n": "1..9"})


def test_a_loop_that_the_data_end(api, nncc):
    assert "--limit loop=1000" in nncc.refuses(halving())
    feeds = [{"x": floats([0, -1, top])} for top in (0, 5, 100)]
    compiled = assert_one_build_agrees(api, halving(), feeds, limit={"loop": 8})
    with pytest.raises(api.Error, match="a loop in 'loop' needs more than 8 iterations"):
        compiled(floats([0, 0, 200]))


def test_a_loop_is_not_unrolled_and_needs_no_limit_if_nothing_grows(api):
    model = parse_model(
        """g (float[2, 8] x, float[2, 8] z, int64 n) => (float[2, 8] y, float[2, 8] t) {
        y, t = Loop(n, , x, z) <body = b
            (int64 i, bool c, float[2, 8] p, float[2, 8] q)
            => (bool d, float[2, 8] r, float[2, 8] s) {
            d = Identity(c)  m = MatMul(p, w)  s = Tanh(m)  r = Identity(q) }> }""",
        w=noise(8, 8) / 4,
    )
    feeds = [{"x": noise(2, 8), "z": noise(2, 8, seed=1), "n": np.array(n)} for n in (0, 1, 2, 9)]
    compiled = assert_one_build_agrees(api, model, feeds)
    assert (
        sum(kernel["summary"].startswith("matmul") for kernel in compiled.manifest["kernels"]) == 1
    )


def test_a_value_that_grows_in_loops_within_loops(api):
    model = parse_model(
        """g (float[n, 2] x) => (float[?, 2] y) {
        s = Shape(x)  n = Gather(s, zero)  start = Slice(x, first, first)
        y = Loop(n, , start) <body = outer
                (int64 i, bool c, float[?, 2] all) => (bool d, float[?, 2] more) {
            d = Identity(c)  k = Unsqueeze(i, first)  row = Gather(x, k)
            last = Loop(i, , row) <body = inner
                (int64 j, bool e, float[1, 2] v) => (bool f, float[1, 2] w) {
                f = Identity(e)  other = Gather(x, j)  w = Add(v, other) }>
            more = Concat<axis = 0>(all, last) }> }""",
        zero=0,
        first=[0],
    )
    assert_one_build_agrees(
        api, model, [{"x": noise(n, 2)} for n in (1, 12, 5)], dim={"n": "1..12"}
    )


def test_scan_multiplies_its_inputs_before_the_loop(api):
    model = parse_model(
        """g (float[2, t, 16] x, float[2, 8] h) => (float[2, 8] last, float[2, t, 8] y) {
        last, y = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
            scan_input_directions = [1],
            body = b (float[2, 8] s, float[2, 16] v) => (float[2, 8] n, float[2, 8] o) {
            p = MatMul(v, w)  q = MatMul(s, r)  a = Add(p, q)  n = Tanh(a)  o = Neg(n) }> }""",
        w=noise(16, 8) / 4,
        r=noise(8, 8) / 4,
    )
    feeds = [{"x": noise(2, t, 16), "h": noise(2, 8)} for t in (1, 6, 20)]
    compiled = assert_one_build_agrees(api, model, feeds, dim={"t": "1..20"})
    (product,) = (kernel for kernel in compiled.manifest["kernels"] if kernel["nodes"] == ["p"])
    assert "t" in product["summary"].removeprefix("matmul")


def recurrent(kind, attributes, has_lengths=False):
    gates, units = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind], 19
    ways = 2 if "bidirectional" in attributes else 1
    weights = {
        "w": noise(ways, gates * units, 7) / 3,
        "r": noise(ways, gates * units, units, seed=1) / 5,
        "b": noise(ways, 2 * gates * units),
        "p": noise(ways, 3 * units),
    }
    inputs = {"x": ["t", 3, 7], "h": [ways, 3, units]}
    if has_lengths:
        inputs["n"] = np.zeros(3, np.int32)
    results, more = ("y, a, c", ", h, p") if kind == "LSTM" else ("y, a", "")
    operands = f"x, w, r, b, {'n' * has_lengths}, h{more}"
    body = f"{results} = {kind}<hidden_size = {units} {attributes}>({operands})"
    feeds = [
        {"x": noise(t, 3, 7), "h": noise(ways, 3, units)}
        | ({"n": np.int32([t, 1, (t + 1) // 2])} if has_lengths else {})
        for t in (1, 2, 11)
    ]
    return make_model(body, inputs, weights, results.split(", "), opset=14), feeds


@pytest.mark.parametrize("has_lengths", [False, True])
@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", ', direction = "reverse", activations = ["Relu"]'),
        ("RNN", ', direction = "bidirectional"'),
        ("GRU", ", clip = 0.7"),
        ("GRU", ', direction = "bidirectional", linear_before_reset = 1'),
        ("LSTM", ', direction = "bidirectional", clip = 1.5'),
        ("LSTM", ", input_forget = 1"),
        (
            "LSTM",
            ', activations = ["HardSigmoid", "Softsign", "LeakyRelu"],'
            " activation_alpha = [0.3, 0.1], activation_beta = [0.4]",
        ),
    ],
)
def test_recurrent_layers(api, kind, attributes, has_lengths):
    model, feeds = recurrent(kind, attributes, has_lengths)
    assert_one_build_agrees(api, model, feeds, dim={"t": "1..11"})


@pytest.mark.parametrize("flags", [ARM, ["-mcpu=cortex-a7", "--device=qemu"]], ids=["a72", "a7"])
def test_loops_on_arm(nncc, flags):
    model, feeds = recurrent("LSTM", ', direction = "bidirectional"', True)
    assert_agrees_with_onnx_runtime(nncc, model, feeds[-1], "--dim=t=1..30", *flags)
    assert_agrees_with_onnx_runtime(
        nncc, halving(), {"x": floats([1, 9, 3])}, "--limit=loop=9", *flags
    )


def test_every_command_takes_loops_and_ranges(nncc):
    path = nncc.save(recurrent("GRU", "")[0])
    flags = ["--dim", "t=1..40:25", "--threads", "1"]
    assert "1..40" in nncc("inspect", path, *flags, "--report", "report.html").stdout
    assert "agree" in nncc("verify", path, *flags).stdout
    assert "matmul" in nncc("bench", path, *flags, "--profile").stdout
    nncc("tune", path, *flags, "--trials", "6")
    assert "measured" in {
        kernel["schedule_source"] for kernel in nncc.build(path, *flags)["kernels"]
    }
    nncc("tune", path, *flags, "--trials", "2", "-mcpu=cortex-a72")


def test_a_branch_may_name_its_result_as_the_node_does(nncc):
    model = parse_model(
        """g (float[3] x, bool flag) => (float[3] y) {
        y = If(flag) <then_branch = a () => (float[3] y) { y = Abs(x) },
                      else_branch = b () => (float[3] y) { y = Neg(x) }> }"""
    )
    x = floats([1, -2, 3])
    assert nncc.run(model, {"x": x, "flag": np.array(False)})["y"].tolist() == [-1, 2, -3]
