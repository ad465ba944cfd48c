"""TensorFlow's operators that move, pick or make elements."""

import numpy as np

from harness import floats, noise
from operator_cases import (
    BOXES,
    CUBE,
    IMAGE,
    LEFT,
    OTHER_CUBE,
    REPEATS,
    ROW,
    SCORES,
    TRUTHS,
    Op,
    X,
    Y,
    ints,
)

PADS = [[1, 2], [3, 0]]

MOVEMENT = [
    Op("BroadcastTo", noise(3, 1), [2, 3, 4]).gives(np.broadcast_to),
    Op("CheckNumerics", X, message="not finite").gives(X),
    Op("Concat", 1, X, Y[:, :2].copy(), types="- T", N=2).gives(np.hstack([X, Y[:, :2]])),
    Op("ConcatV2", CUBE, OTHER_CUBE, CUBE, -2, N=3).gives(np.hstack([CUBE, OTHER_CUBE, CUBE])),
    Op("EnsureShape", X, shape=(-1, 5)).gives(X),
    Op("ExpandDims", X, -2).gives(X[:, None]),
    Op("Identity", X).gives(X),
    Op("MirrorPad", X, PADS, mode="REFLECT").gives(np.pad(X, PADS, "reflect")),
    Op("MirrorPad", X, PADS, mode="SYMMETRIC").gives(np.pad(X, PADS, "symmetric")),
    Op("Pack", X, Y, axis=-1, N=2).gives(np.stack([X, Y], -1)),
    Op("Pad", X, PADS).gives(np.pad),
    Op("PadV2", X, PADS, 2.5).gives(np.pad(X, PADS, constant_values=2.5)),
    Op("ParallelConcat", X[:1], Y[:1], N=2, shape=(2, 5)).gives(np.stack([X[0], Y[0]])),
    Op("PlaceholderWithDefault", X, types="dtype", shape=(-1, 5)).gives(X),
    Op("PreventGradient", X, message="no gradient").gives(X),
    Op("Reshape", CUBE, [4, -1]).gives(CUBE.reshape(4, 6)),
    Op("ReverseV2", CUBE, [0, -1]).gives(CUBE[::-1, :, ::-1]),
    Op("Roll", CUBE, [-1, 7], [1, 2], types="T Tshift Taxis").gives(np.roll(CUBE, (-1, 7), (1, 2))),
    Op("Snapshot", X).gives(X),
    Op("Split", -1, CUBE, types="- T", num_split=2).gives(*np.split(CUBE, 2, -1)),
    Op("SplitV", X, [1, -1, 2], 1, types="T Tlen", num_split=3).gives(*np.split(X, [1, 3], 1)),
    Op("Squeeze", X.reshape(1, 3, 1, 5), squeeze_dims=[-2]).gives(X[None]),
    Op("StopGradient", X).gives(X),
    Op("Tile", X, [2, 3]).gives(np.tile),
    Op("Transpose", CUBE, [2, 0, 1]).gives(np.transpose),
    Op("Unpack", CUBE, axis=1, num=3).gives(*CUBE.swapaxes(0, 1)),
]

PICKS, POINTS = ints([[2, 0], [1, 2]]), ints([[1, 2], [0, 0], [1, 1]])
GATHER = {"types": "Tparams Tindices Taxis"}
DIAGONALS = noise(2, 3, seed=1)
WITH_DIAGONALS = np.where(np.eye(3, 4), DIAGONALS[..., None], CUBE)

INDEXING = [
    Op("Bucketize", LEFT, boundaries=[0.0, 2.0, 2.5]).gives([[1, 2, 3], [0, 1, 3]]),
    Op("Diag", LEFT).gives(np.diag(LEFT.ravel()).reshape(2, 3, 2, 3)),
    Op("DiagPart", noise(2, 3, 2, 3)).gives(lambda x: np.einsum("ijij->ij", x)),
    Op("DynamicPartition", ROW, [2, 0, 2, 1, 0], num_partitions=3).gives(
        ROW[[1, 4]], ROW[[3]], ROW[[0, 2]]
    ),
    Op("DynamicStitch", [3, 0, 1], [2, 1, 4], X, Y, types="- - T", N=2).gives(
        np.stack([X[1], Y[1], Y[0], X[0], Y[2]])
    ),
    Op("Gather", X, PICKS, **GATHER).gives(X[PICKS]),
    Op("GatherNd", CUBE, POINTS, **GATHER).gives(CUBE[tuple(POINTS.T)]),
    Op("GatherV2", CUBE, PICKS, -1, batch_dims=1, **GATHER).gives(
        np.take_along_axis(CUBE, PICKS[:, None], 2)
    ),
    Op("InvertPermutation", ints([3, 4, 0, 2, 1])).gives([2, 4, 3, 0, 1]),
    Op("MatrixBandPart", CUBE, 1, 2, types="T Tindex").gives(np.tril(np.triu(CUBE, -1), 2)),
    Op("MatrixDiag", DIAGONALS).gives(DIAGONALS[..., None] * np.eye(3)),
    Op("MatrixSetDiag", CUBE, DIAGONALS).gives(WITH_DIAGONALS),
    Op("MatrixSetDiagV2", CUBE, DIAGONALS, 0).gives(WITH_DIAGONALS),
    Op("MatrixSetDiagV3", CUBE.mT.copy(), DIAGONALS, [0, 0], align="LEFT_RIGHT").gives(
        WITH_DIAGONALS.mT
    ),
    Op("OneHot", ints([2, -1, 0, 3]), 3, 5.0, -1.0, types="TI - T", axis=0).gives(
        [[-1.0, -1, 5, -1], [-1, -1, -1, -1], [5, -1, -1, -1]]
    ),
    Op("ParallelDynamicStitch", [3, 0, 5], [2, 1, 4], X, Y, types="- - T", N=2).gives(
        np.stack([X[1], Y[1], Y[0], X[0], Y[2], X[2]])
    ),
    Op(
        "ReverseSequence", LEFT.T.copy(), ints([2, 3]), types="T Tlen", seq_dim=0, batch_dim=1
    ).gives([[2.0, 5], [1, 0], [3, -1]]),
    Op("Slice", CUBE, ints([1, 0, 1]), [1, 2, 3], types="T Index").gives(CUBE[1:, :2, 1:]),
    Op("Slice", CUBE, [0, 1, 1], [-1, -1, 2], types="T Index").gives(CUBE[:, 1:, 1:3]),
    Op(
        "StridedSlice",
        CUBE,
        [-1, 1, 3],
        [0, 0, 0],
        [1, 1, -2],
        types="T Index",
        shrink_axis_mask=1,
        end_mask=2,
    ).gives(CUBE[-1, 1:, 3:0:-2]),
]


def scattered(combine, start, places, updates):
    result = np.array(start, np.float32)
    combine.at(result, places, updates)
    return result


# Row 2 comes twice, and row 1 never.
ROWS = ints([2, 0, 2])
SCATTER, LARGEST = {"types": "T Tindices"}, np.finfo(np.float32).max


def scatter(name, combine):
    return Op(name, X, ROWS[:, None], Y, **SCATTER).gives(scattered(combine, X, ROWS, Y))


def segments(name, combine, empty):
    """The last row of data is in no segment."""
    return Op(name, np.vstack([X, ROW]), ints([*ROWS, -1]), 4, **SCATTER).gives(
        scattered(combine, np.full((4, 5), empty), ROWS, X)
    )


SCATTERS = [
    Op("ScatterNd", ROWS[:, None], Y, [4, 5], types="Tindices T").gives(
        scattered(np.add, np.zeros((4, 5)), ROWS, Y)
    ),
    Op("SegmentSum", X, [0, 0, 2], **SCATTER).gives(np.stack([X[0] + X[1], np.zeros(5), X[2]])),
    Op(
        "SparseToDense", ints([[0, 1], [1, 2]]), [2, 3], floats([7, 8]), 0.5, types="Tindices - T"
    ).gives([[0.5, 7, 0.5], [0.5, 0.5, 8]]),
    scatter("TensorScatterAdd", np.add),
    scatter("TensorScatterMax", np.maximum),
    scatter("TensorScatterMin", np.minimum),
    Op("TensorScatterUpdate", LEFT, POINTS, floats([7, 8, 9]), **SCATTER).gives(
        [[8.0, 2, 3], [-1, 9, 7]]
    ),
    segments("UnsortedSegmentMax", np.maximum, -LARGEST),
    segments("UnsortedSegmentMin", np.minimum, LARGEST),
    segments("UnsortedSegmentProd", np.multiply, 1),
    segments("UnsortedSegmentSum", np.add, 0),
    # The block moves left until it fits.
    Op("XlaDynamicUpdateSlice", LEFT, floats([[7, 8]]), ints([1, 2]), types="T - Tindices").gives(
        [[1.0, 2, 3], [-1, 7, 8]]
    ),
]


def phases(x, height, width, pads=((0, 0), (0, 0))):
    """For each place in a block, the image of the pixels at that place."""
    padded = np.pad(x, [(0, 0), *pads, (0, 0)])
    return [padded[:, row::height, column::width] for row, column in np.ndindex(height, width)]


EVEN, EDGES, WIDE_EDGES = noise(2, 4, 6, 3), [[2, 0], [0, 1]], [[1, 1], [2, 0]]
DEEP = np.concatenate(phases(EVEN, 2, 2), 3)
BATCHES = np.concatenate(phases(IMAGE, 2, 2, EDGES))
WIDE_BATCHES = np.concatenate(phases(IMAGE, 2, 3, WIDE_EDGES))

BLOCKS = [
    Op("BatchToSpace", BATCHES, EDGES, block_size=2).gives(IMAGE),
    Op("BatchToSpaceND", WIDE_BATCHES, [2, 3], WIDE_EDGES).gives(IMAGE),
    Op("DepthToSpace", DEEP, block_size=2).gives(EVEN),
    Op("SpaceToBatch", IMAGE, EDGES, block_size=2).gives(BATCHES),
    Op("SpaceToBatchND", IMAGE, [2, 3], WIDE_EDGES).gives(WIDE_BATCHES),
    Op("SpaceToDepth", EVEN, block_size=2).gives(DEEP),
]

CONSTANTS = [
    Op("BroadcastArgs", [2, 1, 4], [3, 1]).gives([2, 3, 4]),
    Op("Fill", [2, 3], floats(1.5), types="index_type T").gives(np.full((2, 3), 1.5)),
    Op("LinSpace", floats(2), floats(-1), 5).gives(np.linspace),
    Op("OnesLike", REPEATS).gives(np.ones_like),
    Op("Range", 11, 2, -4, types="Tidx").gives([11, 7, 3]),
    Op("Rank", CUBE).gives(3),
    Op("Shape", CUBE, out_type=np.int64).gives(np.int64([2, 3, 4])),
    Op("ShapeN", CUBE, X, N=2).gives([2, 3, 4], [3, 5]),
    Op("Size", CUBE).gives(24),
    Op("ZerosLike", X).gives(np.zeros_like),
]

DISTINCT, PLACES, COUNTS = [4, 1, 7, 0], [0, 1, 0, 2, 1, 1, 3, 2], [2, 3, 2, 1]
COLUMNS = ints([[5, 1, 5, 5], [2, 2, 2, 3]])

SEARCHES = [
    Op("NonMaxSuppression", BOXES, SCORES, 9, types="", iou_threshold=0.4).gives([1, 3, 5, 4]),
    Op("NonMaxSuppressionV2", BOXES, SCORES, 3, 0.6).gives([1, 3, 2]),
    Op("NonMaxSuppressionV3", BOXES, SCORES, 9, 0.4, 0.2).gives([1, 3, 5]),
    Op("NonMaxSuppressionV4", BOXES, SCORES, 5, 0.4, 0.2, pad_to_max_output_size=True).gives(
        [1, 3, 5, 0, 0], 3
    ),
    Op("NonMaxSuppressionV5", BOXES, SCORES, 9, 0.6, 0.4, 0.0).gives([1, 3, 2], [0.9, 0.7, 0.5], 3),
    Op("Unique", REPEATS, out_idx=np.int64).gives(DISTINCT, np.int64(PLACES)),
    Op("UniqueV2", COLUMNS, [1], types="T Taxis").gives([[5, 1, 5], [2, 2, 3]], [0, 1, 0, 2]),
    Op("UniqueWithCounts", REPEATS).gives(DISTINCT, PLACES, COUNTS),
    Op("UniqueWithCountsV2", COLUMNS.T.copy(), [0], types="T Taxis").gives(
        [[5, 2], [1, 2], [5, 3]], [0, 1, 0, 2], [2, 1, 1]
    ),
    Op("Where", TRUTHS).gives(np.argwhere),
]
