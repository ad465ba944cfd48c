"""State that stays in the context, and the C interface for sizes of a run."""

from pathlib import Path

import numpy as np
import pytest

from harness import assert_matches, floats, make_model, noise, onnx_runtime
from platforms import PLATFORMS, STRICT


@pytest.mark.parametrize("name", ["native", "aarch64", "armv7"])
def test_ranges_and_a_cache_from_c(nncc, name):
    model = make_model(
        """present = Concat<axis = 0>(past, x)  sums = ReduceSum<keepdims = 0>(present, first)
           a = Reshape(x, flat)  b = Greater(a, zero)  found = Compress(a, b)""",
        {"x": ["n", 8], "past": ["seen", 8]},
        {"first": [0], "flat": [-1], "zero": floats(0)},
        ["sums", "found", "present"],
    )
    flags, compiler, emulator = [], ["cc"], []
    if platform := PLATFORMS.get(name):
        flags, compiler, emulator = platform.flags, platform.compiler, platform.emulator
    manifest = nncc.build(
        model, "--dim=n=1..20", "--dim=seen=0..100", "--state=present=past", *flags
    )
    assert [port.get("depends_on_data", False) for port in manifest["outputs"]] == [False, True]
    source = Path(__file__).with_name("open_sizes.c")
    nncc.tool(*compiler, "-std=c99", *STRICT, source, "out/libnet.a", "-lm", "-pthread", "-static")
    assert nncc.tool(*emulator, "./a.out") == "done\n"


def stream(api, model, steps, start, **flags):
    """Compares with ONNX Runtime, which is handed its state. The first output is the only other."""
    compiled, session = api.compile(model, **flags), onnx_runtime(model)
    for _ in range(2):
        state = start
        for x in steps:
            expected, *results = session.run(None, {"x": x} | state)
            state = dict(zip(state, results, strict=True))
            assert_matches(compiled(x), expected)
        compiled.reset()
    return compiled


def test_a_recurrent_state(api):
    model = make_model(
        "y, h_next, c_next = LSTM<hidden_size = 8>(x, w, r, , , h, c)",
        {"x": ["t", 1, 5], "h": [1, 1, 8], "c": [1, 1, 8]},
        {"w": noise(1, 32, 5), "r": noise(1, 32, 8)},
        ["y", "h_next", "c_next"],
    )
    zeros = np.zeros((1, 1, 8), np.float32)
    steps = [noise(t, 1, 5, seed=t) for t in (3, 1, 4, 2)]
    stream(api, model, steps, {"h": zeros, "c": zeros}, dim={"t": "1..4"}, state={"*_next": "*"})


def test_states_that_take_each_others_places(api):
    model = make_model(
        """y = Sub(a, b)  a_next = Identity(b)
           c = Concat<axis = 0>(a, x)  b_next = Slice(c, one, end)""",
        {"x": [1], "a": [4], "b": [4]},
        {"one": [1], "end": [5]},
        ["y", "a_next", "b_next"],
    )
    zeros = np.zeros(4, np.float32)
    steps = [floats([i * i]) for i in range(1, 9)]
    stream(api, model, steps, {"a": zeros, "b": zeros}, state={"*_next": "*"})


def test_a_key_value_cache_grows_in_place(api):
    model = make_model(
        """k = MatMul(x, wk)  v = MatMul(x, wv)
           new_k = Concat<axis = 1>(old_k, k)  new_v = Concat<axis = 1>(old_v, v)
           t = Transpose<perm = [0, 2, 1]>(new_k)  s = MatMul(x, t)  p = Softmax(s)
           y = MatMul(p, new_v)""",
        {"x": [2, "n", 16], "old_k": [2, "seen", 16], "old_v": [2, "seen", 16]},
        {"wk": noise(16, 16) / 4, "wv": noise(16, 16, seed=1)},
        ["y", "new_k", "new_v"],
    )
    empty = np.zeros((2, 0, 16), np.float32)
    steps = [noise(2, n, 16, seed=i) for i, n in enumerate([9, 1, 1, 5, *[1] * 20])]
    compiled = stream(
        api,
        model,
        steps,
        {"old_k": empty, "old_v": empty},
        dim={"n": "1..9", "seen": "0..40"},
        state={"new_*": "old_*"},
    )
    summaries = [kernel["summary"] for kernel in compiled.manifest["kernels"]]
    assert [summary.split()[0] for summary in summaries if "seen" in summary] == ["attention"]


def test_state_that_does_not_fit_is_refused(nncc):
    model = make_model("y = Neg(x)  z = Concat<axis = 0>(x, x)", {"x": [3]}, outputs="yz")
    assert "cannot become input 'x'" in nncc.refuses(model, "--state=z=x")
    assert "the inputs are 'x'" in nncc.refuses(model, "--state=y=w")
    assert "the outputs are 'y'" in nncc.refuses(model, "--state=w=x")


def remembering(api):
    model = make_model(
        "present = Concat<axis = 1>(past, x)  y = ReduceSum<keepdims = 0>(present, second)",
        {"x": [3, "n", 700], "past": [3, "seen", 700]},
        {"second": [1]},
        ["y", "present"],
    )
    return api.compile(model, dim={"n": "1..5", "seen": "0..9"}, state={"present": "past"})


def test_state_is_read_written_cut_and_reordered(api):
    compiled, first, more = remembering(api), noise(3, 5, 700), noise(3, 2, 700, seed=1)

    def assert_holds(expected):
        np.testing.assert_array_equal(compiled.state["past"], expected)
        assert_matches(compiled(more), expected.sum(1) + more.sum(1))

    assert compiled.state["past"].shape == (3, 0, 700)
    compiled(first)
    saved = dict(compiled.state)
    assert_holds(first)
    compiled.state.cut(3, axis=1)
    assert_holds(first[:, :3])
    compiled.state.update(saved)
    compiled.state.reorder([2, 0, 0])
    assert_holds(first[[2, 0, 0]])
    compiled.state["past"] = first
    compiled.state.reorder([4, 1], axis=-2)
    assert_holds(first[:, [4, 1]])


def test_a_wrong_change_leaves_the_state_as_it_was(api):
    compiled, first = remembering(api), noise(3, 5, 700)
    compiled(first)
    for change in (
        lambda state: state.cut(6, axis=1),
        lambda state: state.cut(2, axis=0),
        lambda state: state.reorder([0, 1, 3]),
        lambda state: state.reorder([0, 1, -1]),
        lambda state: state.update({"past": noise(3, 99, 700)}),
        lambda state: state.update({"past": first.astype(float)}),
    ):
        with pytest.raises((ValueError, TypeError, api.Error), match="'past'"):
            change(compiled.state)
        np.testing.assert_array_equal(compiled.state["past"], first)


def test_a_branch_that_gives_nothing_keeps_the_state(api):
    """As the merged decoders of Optimum do with the keys of their cross-attention."""
    model = make_model(
        """y, present = If<
            then_branch = later () => (a, b) { a = MatMul(x, past)  b = Identity(nothing) },
            else_branch = first () => (c, d) { d = Neg(memory)  c = MatMul(x, d) }>(has_cache)""",
        {"x": [1, 1, 4], "memory": [1, 4, 6], "past": [1, 4, 6], "has_cache": np.array([True])},
        {"nothing": np.zeros((0, 1, 6), np.float32)},
        ["y", "present"],
    )
    compiled, x, memory = (
        api.compile(model, state={"present": "past"}),
        noise(1, 1, 4),
        noise(1, 4, 6),
    )
    assert_matches(compiled(x, memory, np.array([False])), x @ -memory)
    for _ in range(2):
        assert_matches(compiled(x, 0 * memory, np.array([True])), x @ -memory)
