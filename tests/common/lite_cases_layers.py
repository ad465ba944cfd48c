"""TFLite's layers, and its operators that hold subgraphs or state."""

import itertools

import numpy as np
from flatbuffers import flexbuffers

from harness import noise
from lite_cases import Function
from operator_cases import CUBE, IMAGE, VOLUME, Op, X, Y, ints, weights

STRIDED = {"padding": "SAME", "stride_h": 2, "stride_w": 3}
DILATED = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "dilation_h": 2, "dilation_w": 3}
DENSE = {"dilation_h": 1, "dilation_w": 1}
POOL = {"kind": "PoolOptions", "filter_h": 3, "filter_w": 2, **STRIDED}
DEEP = {"kind": "Conv3DOptions", "stride_d": 1, "dilation_d": 1, **STRIDED, **DENSE}
RELU = {"fused_activation": "RELU"}

WINDOWS = [
    Op("AVERAGE_POOL_2D", IMAGE, **POOL, **RELU),
    Op("CONV_2D", IMAGE, weights(5, 3, 2, 4), weights(5), kind="Conv2DOptions", **DILATED, **RELU),
    Op("CONV_3D", VOLUME, weights(2, 3, 4, 2, 3), weights(3), **DEEP),
    Op("CONV_3D_TRANSPOSE", [1, 4, 9, 17, 3], weights(2, 3, 4, 3, 2), VOLUME, weights(3), **DEEP),
    Op(
        "DEPTHWISE_CONV_2D",
        IMAGE,
        weights(1, 3, 2, 8),
        weights(8),
        kind="DepthwiseOptions",
        unread_multiplier=2,
        **STRIDED,
        **DENSE,
    ),
    Op("L2_POOL_2D", IMAGE, **POOL),
    Op("MAX_POOL_2D", IMAGE, **POOL, fused_activation="RELU_N1_TO_1"),
    Op(
        "TRANSPOSE_CONV",
        [2, 11, 21, 5],
        weights(5, 3, 4, 4),
        IMAGE,
        weights(5),
        kind="TransposeConvOptions",
        **STRIDED,
        **RELU,
    ),
]

# LiteRT lacks MediaPipe's operator. Without padding, it means the same as the builtin one.
FILTER, BIAS, VALID = weights(5, 3, 4, 4), weights(5), 2
MEDIAPIPE = Op(
    "Convolution2DTransposeBias", IMAGE, FILTER, BIAS, custom=ints([VALID, 3, 2]).tobytes()
)
MEDIAPIPE_AS_BUILTIN = Op(
    "TRANSPOSE_CONV",
    [2, 13, 22, 5],
    FILTER,
    IMAGE,
    BIAS,
    kind="TransposeConvOptions",
    padding="VALID",
    stride_w=3,
    stride_h=2,
)

PRODUCTS = [
    Op("BATCH_MATMUL", CUBE, noise(3, 1, 5, 3), kind="BatchMatMulOptions", adj_x=True, adj_y=True),
    Op("FULLY_CONNECTED", CUBE, weights(5, 12), weights(5), kind="FullyConnectedOptions", **RELU),
    Op(
        "FULLY_CONNECTED",
        CUBE,
        weights(5, 4),
        None,
        kind="FullyConnectedOptions",
        keep_num_dims=True,
    ),
]

NORMALIZATIONS = [
    Op("L2_NORMALIZATION", CUBE, kind="L2Norm"),
    Op(
        "LOCAL_RESPONSE_NORMALIZATION",
        IMAGE,
        kind="LrnOptions",
        depth_radius=1,
        bias=1.5,
        alpha=0.3,
        beta=0.7,
    ),
    Op("LOG_SOFTMAX", X),
    Op("SOFTMAX", CUBE, kind="SoftmaxOptions", beta=0.6),
]

RESIZES = [
    Op("RESIZE_BILINEAR", IMAGE, [9, 4], kind="ResizeBilinearOptions", half_pixel_centers=True),
    Op("RESIZE_NEAREST_NEIGHBOR", IMAGE, [11, 5], kind="ResizeNearestOptions", align_corners=True),
]

BATCH, FEATURES, UNITS = 2, 4, 5
STEP, SEQUENCE, BY_TIME = noise(BATCH, FEATURES), CUBE, noise(3, BATCH, FEATURES)
SEEDS = itertools.count()


def learned(count, *shape):
    return [weights(*shape, seed=next(SEEDS)) for _ in range(count)]


def states(count, size=UNITS):
    return [{"shape": [BATCH, size], "is_variable": True} for _ in range(count)]


def rnn():
    return [*learned(1, UNITS, FEATURES), *learned(1, UNITS, UNITS), *learned(1, UNITS), *states(1)]


def lstm():
    """With peepholes, and no projection."""
    return [*learned(4, UNITS, FEATURES), *learned(4, UNITS, UNITS), *learned(7, UNITS), None, None]


TANH = {"activation": "TANH"}
CLIPPED = {"activation": "TANH", "cell_clip": 0.6}

RECURRENT = [
    Op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        BY_TIME,
        *lstm(),
        *lstm(),
        *states(4),
        *[None] * 9,
        kind="BidirectionalLstmOptions",
        results=[np.float32] * 2,
        **CLIPPED,
    ),
    Op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        BY_TIME,
        *rnn(),
        *rnn(),
        *[None] * 3,
        kind="BidirectionalRnnOptions",
        time_major=True,
        merge_outputs=True,
        **TANH,
    ),
    Op("LSTM", STEP, *lstm(), *states(2), kind="LstmOptions", **CLIPPED),
    Op("RNN", STEP, *rnn(), kind="RnnOptions", activation="RELU"),
    Op(
        "SVDF",
        STEP,
        weights(2 * UNITS, FEATURES),
        weights(2 * UNITS, 3),
        weights(UNITS),
        *states(1, 2 * UNITS * 3),
        kind="SvdfOptions",
        rank=2,
        activation="RELU",
    ),
    Op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        SEQUENCE,
        *lstm(),
        *states(2),
        kind="SequenceLstmOptions",
        **CLIPPED,
    ),
    Op("UNIDIRECTIONAL_SEQUENCE_RNN", SEQUENCE, *rnn(), kind="SequenceRnnOptions", **TANH),
]

COUNT = ints(5)
BRANCHES = {
    "kind": "IfOptions",
    "unread_then": Function([X, Y], [Op("MAXIMUM", X, Y)]),
    "unread_else": Function([X, Y], [Op("SUB", X, Y, kind="Sub")]),
}
LOOP = {
    "kind": "WhileOptions",
    "unread_condition": Function([COUNT, X], [Op("GREATER", COUNT, 0, results=[bool])]),
    "unread_body": Function(
        [COUNT, X], [Op("SUB", COUNT, 2, kind="Sub", results=[np.int32]), Op("COS", X)]
    ),
}

CONTROL = [
    Op("IF", np.array(True), X, Y, **BRANCHES),
    Op("IF", np.array(False), X, Y, **BRANCHES),
    Op("WHILE", COUNT, X, **LOOP, results=[np.int32, np.float32]),
]

RESOURCE = {"type": 13}
HANDLE = Op(
    "VAR_HANDLE", kind="VariableOptions", unread_container="", unread_name="v", results=[RESOURCE]
)
START = Function([], [Op("ASSIGN_VARIABLE", HANDLE, weights(3, 5), results=[])])
READ = Op("READ_VARIABLE", HANDLE, results=[{"shape": X.shape}])

VARIABLES = [
    Op("CALL_ONCE", kind="CallOnceOptions", unread_subgraph=START, results=[]),
    READ,
    Op("ASSIGN_VARIABLE", HANDLE, Op("ADD", READ, X, kind="Add"), results=[]),
]

DETECTOR = {
    "max_detections": 4,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.25,
    "num_classes": 2,
    "y_scale": 8.0,
    "x_scale": 7.0,
    "h_scale": 6.0,
    "w_scale": 3.0,
}
ANCHORS = (np.abs(noise(20, 4, seed=2)) + 0.5).tolist()

DETECTION = [
    Op(
        "TFLite_Detection_PostProcess",
        noise(1, 20, 4),
        noise(1, 20, 3, seed=1),
        ANCHORS,
        custom=flexbuffers.Dumps(DETECTOR),
        results=[np.float32] * 4,
    )
]
