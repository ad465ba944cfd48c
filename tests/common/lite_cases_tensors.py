"""TFLite's operators that compute on, move or pick elements."""

import numpy as np

from harness import floats, noise
from lite_cases import typed
from lite_models import TYPES
from operator_cases import (
    BOXES,
    CUBE,
    DIVIDENDS,
    DIVISORS,
    HALVES,
    IMAGE,
    LEFT,
    OTHER_CUBE,
    OTHER_TRUTHS,
    POSITIVE,
    REPEATS,
    RIGHT,
    ROW,
    SCORES,
    SHIFTS,
    TIES,
    TRUTHS,
    Op,
    X,
    Y,
    ints,
    weights,
)

BOOL, INT, LONG = ({"results": [dtype]} for dtype in (bool, np.int32, np.int64))
CODES = typed(np.int8) | {"quantization": {"scale": [0.03], "zero_point": [-9]}}

UNARY = [
    *(Op(name, X) for name in ("ABS", "COS", "ELU", "EXP", "HARD_SWISH", "LOGISTIC", "NEG")),
    *(Op(name, X) for name in ("RELU", "RELU_0_TO_1", "RELU_N1_TO_1", "SIN", "SQUARE", "TANH")),
    *(Op(name, HALVES) for name in ("CEIL", "FLOOR", "ROUND", "SIGN")),
    *(Op(name, POSITIVE) for name in ("LOG", "RSQRT", "SQRT")),
    Op("CAST", X, **INT),
    Op("DEQUANTIZE", Op("QUANTIZE", X, results=[CODES])),
    Op("FAKE_QUANT", X, kind="FakeQuantOptions", min=-1.3, max=2.9, num_bits=5),
    Op("GELU", X, kind="GeluOptions", approximate=False),
    Op("GELU", X, kind="GeluOptions", approximate=True),
    Op("LEAKY_RELU", X, kind="LeakyReluOptions", alpha=0.35),
    Op("LOGICAL_NOT", TRUTHS, **BOOL),
    Op("RELU6", 3 * X),
]

BINARY = [
    *(Op(name, LEFT, RIGHT, **BOOL) for name in ("EQUAL", "GREATER", "GREATER_EQUAL")),
    *(Op(name, LEFT, RIGHT, **BOOL) for name in ("LESS", "LESS_EQUAL", "NOT_EQUAL")),
    *(Op(name, TRUTHS, OTHER_TRUTHS, **BOOL) for name in ("LOGICAL_AND", "LOGICAL_OR")),
    *(Op(name, X, ROW) for name in ("FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
    *(Op(name, DIVIDENDS, DIVISORS, **INT) for name in ("BITWISE_XOR", "FLOOR_DIV")),
    Op("ADD", X, ROW, kind="Add", fused_activation="RELU"),
    Op("ADD_N", X, Y, POSITIVE),
    Op("ATAN2", X, Y),
    Op("DIV", X, ROW, kind="Div", fused_activation="RELU6"),
    Op("MUL", X, ROW, kind="Mul", fused_activation="RELU_N1_TO_1"),
    Op("POW", POSITIVE, ROW),
    Op("PRELU", CUBE, weights(1, 4)),
    Op("RIGHT_SHIFT", DIVIDENDS, SHIFTS, **INT),
    Op("SELECT", OTHER_TRUTHS, X, Y),
    Op("SELECT_V2", OTHER_TRUTHS, LEFT, -9.0),
    Op("SUB", X, ROW, kind="Sub", fused_activation="RELU"),
]

KEEP, DROP = ({"kind": "ReducerOptions", "keep_dims": keeps} for keeps in (True, False))

REDUCTIONS = [
    Op("ARG_MAX", TIES, [1], kind="ArgMax", unread_type=TYPES["int32"], **INT),
    Op("ARG_MIN", CUBE, [-2], kind="ArgMin", unread_type=TYPES["int64"], **LONG),
    Op("CUMSUM", CUBE, 1, kind="CumsumOptions", exclusive=True, reverse=True),
    Op("MEAN", CUBE, [1, 2], **KEEP),
    Op("REDUCE_ALL", TRUTHS, [1], **DROP, **BOOL),
    Op("REDUCE_ANY", TRUTHS, [-1], **KEEP, **BOOL),
    Op("REDUCE_MAX", CUBE, [-1, 0], **DROP),
    Op("REDUCE_MIN", CUBE, [1], **KEEP),
    Op("REDUCE_PROD", CUBE, [2], **DROP),
    Op("SUM", CUBE, [-2], **DROP),
    Op("TOPK_V2", TIES, 3, results=[np.float32, np.int32]),
]

PADS = [[1, 2], [3, 0]]
SPARSE_ROWS = {
    "layout": "SPARSE",
    "segments_type": "Int32Values",
    "segments": {"values": [0, 2, 2, 3]},
    "indices_type": "Int32Values",
    "indices": {"values": [1, 4, 0]},
}
SPARSITY = {"traversal_order": [0, 1], "dimensions": [{"dense_size": 3}, SPARSE_ROWS]}

MOVEMENT = [
    Op("BROADCAST_TO", noise(3, 1), [2, 3, 4]),
    Op("CONCATENATION", CUBE, OTHER_CUBE, kind="ConcatenationOptions", axis=-2),
    # LiteRT renames the result of DENSIFY, so that cannot be an output.
    Op("NEG", Op("DENSIFY", {"data": floats([7, 8, 9]), "shape": [3, 5], "sparsity": SPARSITY})),
    Op("EXPAND_DIMS", X, -2),
    Op("MIRROR_PAD", X, PADS, kind="MirrorPadOptions", mode="REFLECT"),
    Op("MIRROR_PAD", X, PADS, kind="MirrorPadOptions", mode="SYMMETRIC"),
    Op("PACK", X, Y, kind="PackOptions", unread_count=2, axis=1),
    Op("PAD", X, PADS),
    Op("PADV2", X, PADS, 2.5),
    Op("RESHAPE", CUBE, [4, -1]),
    Op("REVERSE_V2", CUBE, [1]),
    Op("SPLIT", -1, CUBE, kind="Split", num_split=2, results=[np.float32] * 2),
    Op("SPLIT_V", X, [1, -1, 2], 1, kind="SplitV", num_split=3, results=[np.float32] * 3),
    Op("SQUEEZE", X.reshape(1, 3, 1, 5), kind="SqueezeOptions", squeeze_dims=[-2]),
    Op("TILE", X, [2, 3]),
    Op("TRANSPOSE", CUBE, [2, 0, 1]),
    Op("UNPACK", CUBE, kind="UnpackOptions", num=3, axis=1, results=[np.float32] * 3),
]

INDEXING = [
    Op("BUCKETIZE", LEFT, kind="BucketizeOptions", boundaries=[0, 2, 2.5], **INT),
    Op("EMBEDDING_LOOKUP", ints([2, 0, 2, 1]), weights(3, 5)),
    Op("GATHER", CUBE, ints([[2, 0], [1, 3]]), kind="GatherOptions", axis=2, batch_dims=1),
    Op("GATHER_ND", CUBE, ints([[1, 2], [0, 0], [1, 1]])),
    Op("MATRIX_DIAG", LEFT),
    Op("MATRIX_SET_DIAG", CUBE, LEFT),
    Op("ONE_HOT", ints([2, -1, 0, 3]), 3, 5.0, -1.0, kind="OneHot", axis=0),
    Op(
        "REVERSE_SEQUENCE",
        CUBE,
        ints([2, 3, 1, 3]),
        kind="ReverseSequenceOptions",
        seq_dim=1,
        batch_dim=2,
    ),
    Op("SLICE", CUBE, [0, 1, 1], [-1, -1, 2]),
    Op(
        "STRIDED_SLICE",
        CUBE,
        [-1, 1, 3],
        [0, 0, 0],
        [1, 1, -2],
        kind="StridedSliceOptions",
        shrink_axis_mask=1,
        end_mask=2,
    ),
]

# Segment 2 has two members, 1 and 3 have none, and one row is in no segment.
SEGMENTED = noise(4, 5), ints([2, 0, 2, -1]), 4

SCATTERS = [
    Op("DYNAMIC_UPDATE_SLICE", LEFT, floats([[7, 8]]), ints([1, 2])),
    Op("SCATTER_ND", ints([[2], [0], [2]]), Y, [4, 5]),
    Op("SEGMENT_SUM", X, [0, 0, 1]),
    Op("SPARSE_TO_DENSE", ints([[0, 1], [1, 2]]), [2, 3], floats([7, 8]), 0.5),
    *(Op(f"UNSORTED_SEGMENT_{name}", *SEGMENTED) for name in ("MAX", "MIN", "PROD", "SUM")),
]

BLOCKS = [
    Op("BATCH_TO_SPACE_ND", noise(12, 4, 3, 2), [2, 3], [[1, 1], [2, 0]]),
    Op("DEPTH_TO_SPACE", noise(2, 2, 3, 12), kind="DepthToSpace", block_size=2),
    Op("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 1], [2, 0]]),
    Op("SPACE_TO_DEPTH", noise(2, 4, 6, 3), kind="SpaceToDepth", block_size=2),
]

CONSTANTS = [
    Op("BROADCAST_ARGS", [2, 1, 4], [3, 1], **INT),
    Op("FILL", [2, 3], floats(1.5)),
    Op("RANGE", 11, 2, -4, **INT),
    Op("RANK", CUBE, **INT),
    Op("SHAPE", CUBE, kind="Shape", unread_type=TYPES["int64"], **LONG),
    Op("ZEROS_LIKE", X),
]

SEARCHES = [
    Op("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 5, 0.4, 0.2, results=[np.int32] * 2),
    Op(
        "NON_MAX_SUPPRESSION_V5",
        BOXES,
        SCORES,
        4,
        0.6,
        0.4,
        0.0,
        results=[np.int32, np.float32, np.int32],
    ),
    Op("UNIQUE", REPEATS, kind="Unique", unread_type=TYPES["int64"], results=[np.int32, np.int64]),
    Op("WHERE", TRUTHS, **LONG),
]

SPECTRUM = Op("RFFT2D", CUBE, [2, 8], results=[np.complex64])
SIGNALS = [Op(name, SPECTRUM) for name in ("COMPLEX_ABS", "IMAG", "REAL")]
