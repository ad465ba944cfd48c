"""TensorFlow's windows, products, normalizations, resizes, fake quantization and fused cells."""

from functools import partial

import numpy as np

import numpy_layers as layers
from harness import floats, noise
from operator_cases import CUBE, IMAGE, OTHER_CUBE, ROW, VOLUME, Op, X, Y, weights

FILTER, DEPTHWISE, FILTER_3D = weights(3, 2, 4, 5), weights(3, 2, 4, 2), weights(2, 3, 2, 2, 3)
SAME = {"strides": [1, 2, 2, 1], "padding": "SAME"}
SAME_3D = {"strides": [1, 1, 2, 3, 1], "padding": "SAME"}
DILATED = {"strides": [1, 1, 1, 1], "dilations": [1, 2, 3, 1], "padding": "VALID"}
PADDED = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}


def fused(*names):
    return {"fused_ops": ["BiasAdd", *names], "num_args": 1}


WINDOWS = [
    Op("AvgPool", IMAGE, ksize=[1, 3, 2, 1], **SAME).gives(
        layers.pool(np.nanmean, IMAGE, [3, 2], [2, 2], "SAME")
    ),
    Op("AvgPool3D", VOLUME, ksize=[1, 2, 3, 4, 1], **SAME_3D).gives(
        layers.pool(np.nanmean, VOLUME, [2, 3, 4], [1, 2, 3], "SAME")
    ),
    Op("Conv2D", IMAGE, FILTER, strides=[1, 2, 3, 1], **PADDED).gives(
        layers.convolve(IMAGE, FILTER, [2, 3], [(2, 0), (1, 3)])
    ),
    Op("Conv2DBackpropInput", [2, 6, 7, 4], FILTER, noise(2, 3, 4, 5), types="- T", **SAME).gives(
        partial(layers.convolution_gradient, strides=[2, 2], padding="SAME")
    ),
    Op("Conv3D", VOLUME, FILTER_3D, **SAME_3D).gives(
        layers.convolve(VOLUME, FILTER_3D, [1, 2, 3], "SAME")
    ),
    Op(
        "Conv3DBackpropInputV2",
        [1, 4, 5, 6, 2],
        FILTER_3D,
        noise(1, 4, 3, 2, 3),
        types="Tshape T",
        **SAME_3D,
    ).gives(partial(layers.convolution_gradient, strides=[1, 2, 3], padding="SAME")),
    Op("DepthwiseConv2dNative", IMAGE, DEPTHWISE, **SAME).gives(
        layers.convolve_depthwise(IMAGE, DEPTHWISE, [2, 2], "SAME")
    ),
    Op("MaxPool", IMAGE, ksize=[1, 3, 2, 1], **SAME).gives(
        layers.pool(np.nanmax, IMAGE, [3, 2], [2, 2], "SAME")
    ),
    Op("MaxPool3D", VOLUME, ksize=[1, 2, 3, 4, 1], **SAME_3D).gives(
        layers.pool(np.nanmax, VOLUME, [2, 3, 4], [1, 2, 3], "SAME")
    ),
    Op("MaxPoolV2", IMAGE, [1, 2, 3, 1], [1, 3, 2, 1], padding="VALID").gives(
        layers.pool(np.nanmax, IMAGE, [2, 3], [3, 2], "VALID")
    ),
    Op(
        "_FusedConv2D", IMAGE, FILTER, weights(5), TArgs=[np.float32], **DILATED, **fused("Relu")
    ).gives(lambda x, w, b: np.maximum(layers.convolve(x, w, [1, 1], "VALID", [2, 3]) + b, 0)),
    Op("_FusedDepthwiseConv2dNative", IMAGE, DEPTHWISE, weights(8), **SAME, **fused("Relu6")).gives(
        lambda x, w, b: np.clip(layers.convolve_depthwise(x, w, [2, 2], "SAME") + b, 0, 6)
    ),
]

PRODUCTS = [
    Op("BatchMatMul", CUBE, OTHER_CUBE, adj_x=True).gives(CUBE.mT @ OTHER_CUBE),
    Op("BatchMatMulV2", CUBE, noise(3, 1, 5, 4), adj_y=True).gives(lambda a, b: a @ b.mT),
    Op("BatchMatMulV3", CUBE, weights(4, 5), types="Ta Tb", Tout=np.float32).gives(np.matmul),
    Op("Cross", noise(4, 3), noise(4, 3, seed=1)).gives(np.cross),
    Op("Einsum", CUBE, X, equation="bij,ik->kbj", N=2).gives(partial(np.einsum, "bij,ik->kbj")),
    Op("MatMul", X, noise(4, 3), transpose_a=True, transpose_b=True).gives(lambda a, b: a.T @ b.T),
    Op(
        "_FusedMatMul", X, weights(5, 4), weights(4), leakyrelu_alpha=0.3, **fused("LeakyRelu")
    ).gives(lambda x, w, b: np.maximum(x @ w + b, 0.3 * (x @ w + b))),
]

SCALE, OFFSET, MEAN = (weights(4, seed=seed) for seed in range(3))
VARIANCE = [0.5, 2.0, 0.01, 1.2]
NORMALIZED = layers.batch_norm(IMAGE, SCALE, OFFSET, MEAN, floats(VARIANCE), 0.1)
INFERENCE = {"epsilon": 0.1, "is_training": False}
RESPONSE = {"depth_radius": 1, "bias": 1.5, "alpha": 0.3, "beta": 0.7}

NORMALIZATIONS = [
    Op(
        "BatchNormWithGlobalNormalization",
        IMAGE,
        MEAN,
        VARIANCE,
        OFFSET,
        SCALE,
        variance_epsilon=0.1,
        scale_after_normalization=True,
    ).gives(NORMALIZED),
    Op("FusedBatchNorm", IMAGE, SCALE, OFFSET, MEAN, VARIANCE, **INFERENCE).gives(NORMALIZED),
    Op("FusedBatchNormV2", IMAGE, SCALE, OFFSET, [], [], types="T U", epsilon=0.1).gives(
        layers.batch_norm(IMAGE, SCALE, OFFSET, IMAGE.mean((0, 1, 2)), IMAGE.var((0, 1, 2)), 0.1)
    ),
    Op(
        "FusedBatchNormV3",
        np.moveaxis(IMAGE, 3, 1).copy(),
        SCALE,
        OFFSET,
        MEAN,
        VARIANCE,
        types="T U",
        data_format="NCHW",
        **INFERENCE,
    ).gives(np.moveaxis(NORMALIZED, 3, 1)),
    Op("LRN", IMAGE, **RESPONSE).gives(layers.local_response(IMAGE, **RESPONSE)),
    Op("LogSoftmax", X).gives(np.log(layers.softmax(X))),
    Op("Softmax", CUBE).gives(layers.softmax),
]


def resize(name, sizes, kernel, **flags):
    return Op(name, IMAGE, sizes, **flags).gives(layers.resize(IMAGE, sizes, kernel, **flags))


RESIZES = [
    # TensorFlow looks bicubic weights up in 1024ths of a pixel, which is exact for these sizes.
    resize("ResizeBicubic", [8, 4], layers.cubic(-0.75)),
    resize("ResizeBicubic", [4, 16], layers.cubic(-0.5), half_pixel_centers=True),
    resize("ResizeBilinear", [9, 4], layers.tent, half_pixel_centers=True),
    resize("ResizeNearestNeighbor", [11, 5], layers.nearest, align_corners=True),
]

NARROW = {"num_bits": 4, "narrow_range": True}

FAKE_QUANTIZATION = [
    Op("FakeQuantWithMinMaxArgs", X, types="", min=-1.3, max=2.9, num_bits=5).gives(
        layers.fake_quantize(X, -1.3, 2.9, 5)
    ),
    Op("FakeQuantWithMinMaxVars", X, -2.2, 1.7, types="", **NARROW).gives(
        partial(layers.fake_quantize, **NARROW)
    ),
    Op(
        "FakeQuantWithMinMaxVarsPerChannel",
        Y,
        (ROW - 3).tolist(),
        [1.0, 2.1, 0.4, 3.3, 0.9],
        types="",
        num_bits=10,
    ).gives(partial(layers.fake_quantize, num_bits=10)),
]

STEPS, CELL, HIDDEN = noise(4, 2, 5), noise(2, 3, seed=1), noise(2, 3, seed=2)
LSTM = [CELL, HIDDEN, weights(8, 12), *(weights(3, seed=seed) for seed in range(3)), weights(12)]
GATES = {"forget_bias": 0.4, "cell_clip": 0.7}
PEEPHOLES = {"types": "- T", "use_peephole": True}


def cell_and_hidden(*operands):
    """TensorFlow leaves the other outputs unset after the last step."""
    _, cell, *_, hidden = layers.lstm_layer(*operands, forget_bias=0, cell_clip=0.7, order="ifco")
    return None, cell, None, None, None, None, hidden


CELLS = [
    Op("BlockLSTM", np.int64(4), STEPS, *LSTM, **PEEPHOLES, **GATES).gives(
        partial(layers.lstm_layer, **GATES)
    ),
    Op("BlockLSTMV2", np.array(3), STEPS, *LSTM, **PEEPHOLES, cell_clip=0.7).gives(cell_and_hidden),
    Op(
        "GRUBlockCell", STEPS[0], HIDDEN, weights(8, 6), weights(8, 3), weights(6), weights(3)
    ).gives(layers.gru_cell),
    Op("LSTMBlockCell", STEPS[0], *LSTM, **PEEPHOLES, **GATES).gives(
        partial(layers.lstm_cell, **GATES)
    ),
]
