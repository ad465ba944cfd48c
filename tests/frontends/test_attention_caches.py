"""ONNX Runtime's GroupQueryAttention, through a prompt and the tokens after it."""

import numpy as np
import onnx
import pytest

from harness import EVERY_CPU, assert_agrees_with_onnx_runtime, assert_matches, noise, onnx_runtime

HEADS, KEY_HEADS, DEPTH, POSITIONS = 6, 2, 32, 1000
SIZES = {"n": "1..90", "seen": f"0..{POSITIONS - 90}"}
STATE = {"new_*": "old_*"}


def attention(batch=1, dtype=np.float32, packed=False, rotated=0, sinks=False, **attributes):
    """Its lengths come from a mask, as in the files of onnxruntime-genai."""
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    widths = [HEADS * DEPTH, KEY_HEADS * DEPTH, KEY_HEADS * DEPTH]
    angles = np.arange(POSITIONS)[:, None] * 0.7 ** np.arange(max(rotated // 2, 1))
    weights = {"one": [1], "unit": 1, "widths": widths}
    weights |= {"cos": np.cos(angles).astype(dtype), "sin": np.sin(angles).astype(dtype)}
    weights["sinks"] = noise(HEADS).astype(dtype)
    operands = ["x", "", ""] if packed else ["q", "k", "v"]
    operands += ["old_k", "old_v", "last", "total", *(["cos", "sin"] if rotated else ["", ""])]
    operands += ["", "", "sinks"] if sinks else []
    lengths = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> g () => () {
        q, k, v = Split<axis = 2>(x, widths)
        ones = ReduceSum(mask, one)  less = Sub(ones, one)  last = Cast<to = 6>(less)
        sizes = Shape(mask)  length = Gather(sizes, unit)  total = Cast<to = 6>(length) }"""
    model = onnx.parser.parse_model(lengths)
    attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": int(rotated > 0)}
    outputs = ["y", "new_k", "new_v"]
    model.graph.node.append(
        onnx.helper.make_node(
            "GroupQueryAttention", operands, outputs, domain="com.microsoft", **attributes
        )
    )
    declare, cache = onnx.helper.make_tensor_value_info, [batch, KEY_HEADS, "seen", DEPTH]
    model.graph.input.extend(
        [
            declare("x", element, [batch, "n", sum(widths)]),
            declare("mask", onnx.TensorProto.INT64, [batch, "all"]),
            *(declare(name, element, cache) for name in ("old_k", "old_v")),
        ]
    )
    model.graph.output.extend(declare(name, element, None) for name in outputs)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    return model


def compiled_with_state(api, model, **flags):
    return api.compile(model, dim=SIZES | {"all": f"1..{POSITIONS}"}, state=STATE, **flags)


def tokens(count, seen, batch=1, dtype=np.float32):
    x = noise(batch, count, (HEADS + 2 * KEY_HEADS) * DEPTH, seed=seen).astype(dtype)
    return {"x": x, "mask": np.ones((batch, seen + count), np.int64)}


def converse(api, model, counts, batch=1, dtype=np.float32, tolerance=1e-5):
    compiled, session = compiled_with_state(api, model), onnx_runtime(model)
    keys = values = np.zeros((batch, KEY_HEADS, 0, DEPTH), dtype)
    for count in counts:
        feed = tokens(count, keys.shape[2], batch, dtype)
        expected, keys, values = session.run(None, feed | {"old_k": keys, "old_v": values})
        assert_matches(compiled(**feed), expected, tolerance, f"{keys.shape[2]} keys")
    assert_matches(compiled.state["old_k"], keys, tolerance)
    return compiled


VARIANTS = {
    "plain": {},
    "packed_and_rotated": {"packed": True, "rotated": DEPTH, "scale": 0.1},
    "partly_rotated_pairs": {"rotated": DEPTH // 2, "rotary_interleaved": 1},
    "window_and_cap": {"local_window_size": 5, "softcap": 1.5},
    "sinks": {"sinks": True},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_conversation(api, name):
    converse(api, attention(**VARIANTS[name]), [19, 1, 1, 4, 1])


@pytest.mark.parametrize("capacity", [5, 8])
def test_a_cache_that_is_hardly_longer_than_its_window(api, capacity):
    model = attention(rotated=DEPTH, local_window_size=5, sliding_window_cache=1)
    sizes = {"n": "1..20", "all": "1..99", "seen": capacity}
    compiled, session = api.compile(model, dim=sizes, state=STATE), onnx_runtime(model)
    keys = values = np.zeros((1, KEY_HEADS, capacity, DEPTH), np.float32)
    seen = 0
    for count in (3, 1, 1, 1, 1, 1, 1, 1, 19, 1, 2):
        feed, seen = tokens(count, seen), seen + count
        expected, keys, values = session.run(None, feed | {"old_k": keys, "old_v": values})
        assert_matches(compiled(**feed), expected, 1e-5, f"{seen} tokens")
        assert_matches(compiled.state["old_k"][:, :, : min(seen, 5)], keys[:, :, : min(seen, 5)])


def test_a_batch(api):
    converse(api, attention(batch=3, rotated=DEPTH), [7, 1, 1], batch=3)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 3e-3)])
def test_only_attention_goes_through_a_long_cache(api, dtype, tolerance):
    counts = [90] * 4 + [22, 1, 1, 1, 2] + [90] * 5 + [1, 3]
    compiled = converse(api, attention(dtype=dtype, rotated=DEPTH), counts, 1, dtype, tolerance)
    summaries = [kernel["summary"] for kernel in compiled.manifest["kernels"]]
    long = [text for text in summaries if "seen" in text and f"x{DEPTH}" in text]
    assert [text.split()[0] for text in long] == ["attention"]


def test_threads_do_not_change_what_a_long_cache_gives(api):
    def last_step(threads):
        compiled = compiled_with_state(api, attention(), threads=threads)
        compiled.state.update(dict.fromkeys(compiled.state, noise(1, KEY_HEADS, 900, DEPTH)))
        return compiled(**tokens(1, 900))

    np.testing.assert_array_equal(last_step(1), last_step(2))


@pytest.mark.parametrize("flags", EVERY_CPU[1:], ids=lambda flags: flags[0])
def test_one_token_after_many_on_arm(nncc, flags):
    caches = {name: noise(1, KEY_HEADS, 801, DEPTH, seed=len(name)) for name in ("old_k", "old_v")}
    assert_agrees_with_onnx_runtime(nncc, attention(), tokens(1, 801) | caches, *flags)


def test_a_mask_with_zeros_after_the_prompt_is_an_error(api):
    compiled = compiled_with_state(api, attention())
    compiled(**tokens(4, 0))
    feed = tokens(1, 4)
    feed["mask"][0, 0] = 0
    with pytest.raises(api.Error, match="mask has zeros"):
        compiled(**feed)
