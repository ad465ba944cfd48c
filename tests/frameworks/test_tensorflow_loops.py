"""Loops, lists, recurrent layers and sizes of a run, as TensorFlow saves them."""

import numpy as np
import pytest

from harness import assert_matches, noise

tf = pytest.importorskip("tensorflow", reason="./dev frameworks runs these")
keras = pytest.importorskip("keras")
layers = keras.layers


def halve(x):
    return tf.while_loop(lambda v: tf.reduce_max(v) > 0.1, lambda v: [v / 2], [x])[0]


def prefix_sums(x):
    def step(i, sums):
        return i + 1, sums.write(i, tf.reduce_sum(x[: i + 1], 0))

    sums = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, sums])[1].stack()


def nested(x):
    def row(v):
        return tf.cond(v[0] > 0, lambda: halve(v), lambda: -v)

    return tf.map_fn(row, x)


FUNCTIONS = {
    "while": halve,
    "scan": lambda x: tf.scan(lambda a, v: tf.tanh(a + v), x),
    "growing_array": prefix_sums,
    "nested": nested,
    "mask": lambda x: tf.boolean_mask(x, x[:, 0] > 0) * 2,
    "unique": lambda x: tf.unique(tf.round(x[:, 1]))[0],
    "suppression": lambda x: tf.image.non_max_suppression(x, x[:, 0], 5, 0.1),
    "same_padding": lambda x: tf.nn.conv1d(x[None], noise(3, 4, 2), 2, "SAME"),
}
FEEDS = [noise(length, 4, seed=length) for length in (1, 12, 5)]


def check(compiled, compute, feeds):
    for x in feeds:
        assert_matches(compiled(x), np.asarray(compute(tf.constant(x))))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_saved_model(api, name):
    function = tf.function(FUNCTIONS[name], autograph=False)
    tf.saved_model.save(
        tf.Module(), "saved", function.get_concrete_function(tf.TensorSpec([None, 4]))
    )
    check(api.compile("saved", shape=("1..12", 4)), function, FEEDS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_frames_of_tensorflow_1(api, name):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.identity(FUNCTIONS[name](v1.placeholder(tf.float32, [None, 4], "x")), "y")
    finally:
        v1.enable_control_flow_v2()
    compiled = api.compile(
        graph.as_graph_def().SerializeToString(), shape=("1..12", 4), outputs="y"
    )
    with v1.Session(graph=graph) as session:
        for x in FEEDS:
            assert_matches(compiled(x), session.run("y:0", {"x:0": x}))


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_keras_layers(api, kind):
    def network(length):
        cell = getattr(layers, kind)
        first = layers.Bidirectional(cell(6, return_sequences=True))
        return keras.Sequential([keras.Input((length, 4), 2), first, cell(5)])

    model = network(None)
    model.export("saved", verbose=False, input_signature=[tf.TensorSpec([2, None, 4])])
    check(api.compile("saved", shape=(2, "1..12", 4)), model, [noise(2, n, 4) for n in (1, 12, 5)])

    model = network(7)
    model.export("fixed", verbose=False, input_signature=[tf.TensorSpec([2, 7, 4])])
    lite = tf.lite.TFLiteConverter.from_saved_model("fixed").convert()
    check(api.compile(lite), model, [noise(2, 7, 4)])
