"""Operators and layers that the public cases lack, as SavedModel and as TFLite."""

from functools import partial

import numpy as np
import pytest

from harness import noise

tf = pytest.importorskip("tensorflow", reason="./dev frameworks runs these")
keras = pytest.importorskip("keras")
xla = pytest.importorskip("tensorflow.compiler.tf2xla.python.xla")
layers = keras.layers

X = noise(2, 7, 9, 8)
ATTENTION = layers.MultiHeadAttention(2, 4)
SEPARABLE = layers.SeparableConv1D(3, 2, dilation_rate=2)
CAUSAL = layers.Conv1D(3, 3, padding="causal", dilation_rate=2)
EMBEDDING = layers.Embedding(8, 3)


def weights(*sizes):
    return noise(*sizes, seed=1)


def resized(method, **flags):
    return lambda x: getattr(tf.raw_ops, method)(images=x, size=[11, 5], **flags)


def volume(x):
    return tf.reshape(x, [1, 2, 7, 9, 8])


def points(x):
    """Some of them are the same."""
    return tf.stack([tf.argmax(x[0, 0, :, :2], -1), tf.argmax(x[0, 1, :, :7], -1)], -1)


def segments(reduce):
    return lambda x: reduce(x, tf.argmax(x[:, :, 0], -1) - 1, 9)


def integers(x):
    return tf.cast(x * 1000, tf.int32)


BOTH = {
    "scatter": lambda x: tf.scatter_nd(tf.cast(points(x), tf.int32), x[1, 2], [2, 7, 8]),
    "sparse_to_dense": lambda x: tf.compat.v1.sparse_to_dense(
        [[0, 1], [2, 0]], [3, 2], x[0, 0, 0, :2], 7.0
    ),
    "segment_sum": lambda x: tf.math.segment_sum(x[0], [0, 0, 2, 2, 2, 3, 5]),
    "unsorted_sum": segments(tf.math.unsorted_segment_sum),
    "unsorted_prod": segments(tf.math.unsorted_segment_prod),
    "unsorted_min": segments(tf.math.unsorted_segment_min),
    "unsorted_max": segments(tf.math.unsorted_segment_max),
    "update_slice": lambda x: xla.dynamic_update_slice(
        x, -x[:1, :3, :2], tf.argmax(x[0, :4, 0], -1, tf.int32)
    ),
    "reverse_sequence": lambda x: tf.reverse_sequence(x, tf.argmax(x[0, :, 0], -1), 3, 1),
    "set_diagonal": lambda x: tf.linalg.set_diag(x, 2 * x[:, :, 0]),
    "bucketize": lambda x: tf.raw_ops.Bucketize(input=tf.round(x), boundaries=[-1, 0, 0.5]),
    "bits": lambda x: tf.bitwise.right_shift(integers(x) ^ 0x55, integers(x[:1]) % 7),
    "bilinear_half": resized("ResizeBilinear", half_pixel_centers=True),
    "bilinear_corners": resized("ResizeBilinear", align_corners=True),
    "nearest": resized("ResizeNearestNeighbor"),
    "nearest_half": resized("ResizeNearestNeighbor", half_pixel_centers=True),
    "nearest_corners": resized("ResizeNearestNeighbor", align_corners=True),
    "explicit_pads": lambda x: tf.nn.conv2d(
        x, weights(3, 2, 8, 4), [1, 2], [[0, 0], [2, 1], [0, 3], [0, 0]]
    ),
    "grouped": lambda x: tf.nn.conv2d(x, weights(3, 3, 2, 12), 1, "SAME"),
    "atrous": lambda x: tf.nn.relu(tf.nn.atrous_conv2d(x, weights(3, 3, 8, 4), 3, "SAME")),
    "depthwise_dilated": lambda x: tf.nn.depthwise_conv2d(
        x, weights(3, 2, 8, 2), [1, 1, 1, 1], "SAME", dilations=[2, 3]
    ),
    "transposed_same": lambda x: tf.nn.conv2d_transpose(
        x, weights(3, 4, 5, 8), [2, 13, 27, 5], [2, 3], "SAME"
    ),
    "transposed_valid": lambda x: tf.nn.conv2d_transpose(
        x, weights(3, 1, 5, 8), [2, 16, 18, 5], 2, "VALID"
    ),
    "conv3d": lambda x: tf.nn.conv3d(volume(x), weights(2, 3, 4, 8, 3), [1, 1, 2, 3, 1], "SAME"),
    "transposed_3d": lambda x: tf.nn.conv3d_transpose(
        volume(x), weights(2, 3, 2, 3, 8), [1, 2, 14, 27, 3], [1, 2, 3], "SAME"
    ),
    "pools": lambda x: (
        tf.nn.avg_pool2d(x, [3, 2], [2, 3], "SAME") + tf.nn.max_pool2d(x, [2, 4], [2, 3], "SAME")
    ),
    "lrn": lambda x: tf.nn.local_response_normalization(x, 2, 1.5, 0.3, 0.7),
    "unit_length": lambda x: tf.math.l2_normalize(x, -1),
    "batch_matmul": lambda x: tf.matmul(x, x[:1], transpose_b=True),
    "mirror": lambda x: tf.pad(
        tf.pad(x, [[0, 0], [2, 1], [0, 3], [0, 0]], "SYMMETRIC"),
        [[1, 0], [0, 2], [1, 1], [0, 0]],
        "REFLECT",
    ),
    "blocks": lambda x: tf.batch_to_space(
        2 * tf.space_to_batch(x, [2, 3], [[1, 0], [2, 1]]), [3, 2], [[1, 1], [0, 1]]
    ),
    "slices": lambda x: x[-1, None, ::-2, ..., 6:1:-3],
    "split": lambda x: tf.concat(tf.split(x, [2, -1, 3], 2)[::-1], 2),
    "gather_points": lambda x: tf.gather_nd(x, [[1, 6], [0, 2]]),
    "gather_batched": lambda x: tf.gather(x, tf.argmin(x[:, :3, 0], -1), axis=2, batch_dims=1),
    "one_hot": lambda x: tf.one_hot(tf.argmax(x, -1), 6, 2.0, -1.0, axis=1),
    "top_k": lambda x: tf.math.top_k(x, 3)[0] + tf.cast(tf.math.top_k(x, 3)[1], tf.float32),
    "cumsum": lambda x: tf.cumsum(x, 2, exclusive=True, reverse=True),
    "floors": lambda x: x // 0.3 + x % -0.7 + tf.sign(x) + tf.round(3 * x),
    "select": lambda x: tf.where(tf.reduce_any(x > 2, -1, keepdims=True), x, tf.reverse(x, [2])),
    "tile": lambda x: (
        tf.tile(x, [1, 2, 1, 2])[..., 3:11] + tf.broadcast_to(x[:, :1], [2, 14, 9, 8])
    ),
    "activations": lambda x: (
        tf.nn.gelu(x, True) + tf.nn.leaky_relu(x, 0.3) + tf.nn.elu(x) + tf.nn.log_softmax(x)
    ),
    "attention": lambda x: ATTENTION(x[0], x[1], use_causal_mask=True),
    "layer_norm": layers.LayerNormalization(axis=[2, 3]),
    "group_norm": layers.GroupNormalization(2),
    "prelu": layers.PReLU("random_normal", shared_axes=[1, 2]),
    "separable_1d": lambda x: SEPARABLE(x[0]),
    "causal_1d": lambda x: CAUSAL(x[0]),
    "embedding": lambda x: EMBEDDING(tf.argmax(x, -1)),
    "upsampling": layers.UpSampling2D((2, 3)),
}
ONLY_TENSORFLOW = {
    "scatter_update": lambda x: tf.tensor_scatter_nd_update(x[..., 0, :], points(x), x[1, 2]),
    "scatter_max": lambda x: tf.tensor_scatter_nd_max(x[..., 0, :], points(x), x[1, 2]),
    "unsorted_top_k": lambda x: tf.sort(tf.math.top_k(tf.reshape(x, [2, -1]), 20, sorted=False)[1]),
    "argsort": lambda x: tf.argsort(integers(x) // 300, 2, stable=True),
    "shift_left": lambda x: tf.bitwise.left_shift(integers(x) & 255 | 3, integers(x) % 40 - 3),
    "bicubic": resized("ResizeBicubic"),
    "bicubic_half": resized("ResizeBicubic", half_pixel_centers=True),
    "area": resized("ResizeArea"),
    "area_aligned": resized("ResizeArea", align_corners=True),
    **{
        f"{method}_{antialias}": partial(
            tf.image.resize, size=[11, 4], method=method, antialias=antialias
        )
        for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
        for antialias in (False, True)
    },
    **{
        f"crops_{method}": lambda x, method=method: tf.image.crop_and_resize(
            x, x[0, :, 0, :4] / 2 + 0.5, [0, 1] * 3 + [0], [3, 4], method, 9
        )
        for method in ("bilinear", "nearest")
    },
    "patches": lambda x: tf.image.extract_patches(
        x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 2, 1, 1], "SAME"
    ),
    "argmax_pool": lambda x: tf.nn.max_pool_with_argmax(
        x, 3, 2, "SAME", include_batch_in_index=True
    )[1],
    "suppress_classes": lambda x: tf.concat(
        [
            tf.reshape(tf.cast(part, "float32"), [-1])
            for part in tf.image.combined_non_max_suppression(
                x[..., :4], x[..., 0], 3, 40, 0.1, -0.5
            )
        ],
        0,
    ),
    "suppress_softly": lambda x: tf.image.non_max_suppression_with_scores(
        x[0, 0, :, :4], tf.abs(x[1, 0, :, 0]), 7, 0.1, 0.2, 0.3
    )[1],
    "bincount": lambda x: tf.math.bincount(
        tf.abs(integers(x[0, 0])) // 400, minlength=4, maxlength=4, axis=-1
    ),
    "exact_gelu": tf.nn.gelu,
    "roll": lambda x: tf.roll(x, [2, -3], [1, 3]),
    "band": lambda x: tf.linalg.band_part(x, 1, 2),
    "safe": lambda x: tf.math.divide_no_nan(x, tf.round(x)) + tf.math.xlogy(tf.nn.relu(x), x),
    "conditional": lambda x: tf.cond(x[0, 0, 0, 0] > 0, lambda: x + 1, lambda: x * 2),
}


@pytest.mark.parametrize("name", BOTH | ONLY_TENSORFLOW)
def test_operator_matches_tensorflow(nncc, name):
    compute = (BOTH | ONLY_TENSORFLOW)[name]
    expected = np.asarray(compute(tf.constant(X)))
    function = tf.function(lambda x: compute(x), autograph=False).get_concrete_function(
        tf.TensorSpec(X.shape)
    )
    module = tf.Module()
    module.used = list(function.variables)
    tf.saved_model.save(module, nncc.folder / "saved", function)
    paths = ["saved"]
    if name in BOTH:
        converter = tf.lite.TFLiteConverter.from_saved_model(str(nncc.folder / "saved"))
        (nncc.folder / "model.tflite").write_bytes(converter.convert())
        paths.append("model.tflite")
    for path in paths:
        (got,) = nncc.run(path, {"arr_0": X}).values()
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4, err_msg=path, strict=True)


def test_a_model_that_keeps_state_is_refused(nncc):
    module = tf.Module()
    module.total = tf.Variable(0.0)
    function = tf.function(lambda x: module.total.assign_add(x) * 2, autograph=False)
    tf.saved_model.save(
        module, nncc.folder / "saved", function.get_concrete_function(tf.TensorSpec([]))
    )
    assert "each run would change the variable" in nncc.refuses("saved")


def test_partitioned_variables(nncc):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [1, 300])
        matrix = v1.get_variable("w", [300, 4], partitioner=v1.fixed_size_partitioner(3))
        y = x @ tf.convert_to_tensor(matrix)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(nncc.folder / "saved"), {"in": x}, {"out": y})
        expected = session.run(y, {x: noise(1, 300)})
    np.testing.assert_allclose(nncc.run("saved", {"in": noise(1, 300)})["out"], expected, atol=1e-5)


def test_weights_that_the_converter_made_sparse(nncc):
    matrix = weights(64, 32) * np.repeat(noise(16, 32, seed=2) > 1, 4, axis=0)
    function = tf.function(lambda x: x @ matrix, autograph=False).get_concrete_function(
        tf.TensorSpec([1, 64])
    )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    (nncc.folder / "model.tflite").write_bytes(converter.convert())
    assert (nncc.folder / "model.tflite").stat().st_size < matrix.nbytes / 2
    (got,) = nncc.run("model.tflite", {"arr_0": noise(1, 64)}).values()
    np.testing.assert_allclose(got, noise(1, 64) @ matrix, atol=1e-5)


def test_a_checkpoint_in_shards_of_a_limited_size(nncc):
    module = tf.Module()
    module.kernel = tf.Variable(weights(3, 3, 8, 300))
    module.call = tf.function(
        lambda x: tf.nn.conv2d(x, module.kernel, 1, "SAME"), [tf.TensorSpec(X.shape)]
    )
    policy = tf.train.experimental.MaxShardSizePolicy(5000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(module, str(nncc.folder / "saved"), module.call, options)
    assert len(list(nncc.folder.glob("saved/variables/*.data-*"))) > 10
    (got,) = nncc.run("saved", {"x": X}).values()
    np.testing.assert_allclose(got, module.call(X), atol=1e-3)


def test_assertions_as_tensorflow_writes_them(nncc):
    def checked(x):
        tf.debugging.assert_less(tf.shape(x)[0], 3)
        tf.debugging.assert_less(x, 100.0)
        return -x

    module = tf.Module()
    module.call = tf.function(checked, [tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, str(nncc.folder / "saved"), module.call)
    assert "checks of its data" in nncc("build", "saved", "--shape", "2x2").stderr
    assert "the assertion" in nncc.refuses("saved", "--shape", "3x2")
