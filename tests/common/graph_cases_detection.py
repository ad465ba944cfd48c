"""What TensorFlow's detectors and Keras's preprocessing layers use."""

import numpy as np

from harness import floats, noise
from numpy_layers import softmax
from operator_cases import BOXES, IMAGE, SCORES, VOLUME, Op, X, ints

CELLS = IMAGE[:, :, :6].reshape(2, 3, 2, 3, 2, 4).transpose(0, 1, 3, 2, 4, 5).reshape(2, 3, 3, 4, 4)
CORNERS = 2 * (7 * np.arange(3)[:, None, None] + np.arange(3)[:, None])
BEST = CELLS.argmax(3)
HALVED = {"strides": [1, 2, 2, 1], "padding": "VALID"}
ROW = floats([0, 3, 6, 12]).reshape(1, 1, 4, 1)
DETECTION = [
    Op("MaxPoolWithArgmax", IMAGE, ksize=[1, 2, 2, 1], **HALVED).gives(
        CELLS.max(3), 4 * (CORNERS + BEST // 2 * 7 + BEST % 2) + np.arange(4)
    ),
    Op("ExtractImagePatches", IMAGE, ksizes=[1, 2, 2, 1], rates=[1] * 4, **HALVED).gives(
        CELLS.reshape(2, 3, 3, 16)
    ),
    Op(
        "ExtractVolumePatches", VOLUME, ksizes=[1, 4, 5, 6, 1], strides=[1] * 5, padding="VALID"
    ).gives(VOLUME.reshape(1, 1, 1, 1, -1)),
    Op("ResizeArea", ROW, [1, 3]).gives(floats([0.75, 4.5, 10.5]).reshape(1, 1, 3, 1)),
    Op("ScaleAndTranslate", ROW, [1, 3], [1.0, 0.5], [0.0, 0.0], kernel_type="triangle").gives(
        floats([15 / 7, 57 / 7, 0]).reshape(1, 1, 3, 1)
    ),
    Op(
        "CropAndResize", ROW, floats([[0, 0.5, 1, 1.5]]), [0], [1, 3], extrapolation_value=-1.0
    ).gives(floats([4.5, 12, -1]).reshape(1, 1, 3, 1)),
    Op("NonMaxSuppressionV5", BOXES, SCORES, 9, 0.4, 0.25, 0.5).gives(
        [1, 3, 2, 0, 5],
        [0.9, 0.7, 0.5 * np.exp(-((0.6 / 1.4) ** 2)), 0.8 * np.exp(-((0.9 / 1.1) ** 2)), 0.3],
        5,
    ),
    Op(
        "CombinedNonMaxSuppression",
        BOXES[None, :, None],
        np.stack([SCORES, SCORES[::-1] / 2 + 0.01], -1)[None],
        2,
        5,
        0.4,
        0.2,
        types="",
        clip_boxes=False,
    ).gives(
        np.vstack([BOXES[[1, 3, 4, 5]], np.zeros((1, 4))])[None],
        [[0.9, 0.7, 0.46, 0.41, 0]],
        [[0.0, 0, 1, 1, 0]],
        [4],
    ),
]

COUNTED, LABELS = ints([[1, 1, 9], [0, 2, 1]]), np.array([4, 0, 2])
CHANCES = softmax(noise(3, 5, seed=3))
TABLE = Op("HashTableV2", [7, -1, 3], [0.5, 1.5, 2.5], types="")
CATEGORIES = [
    Op("Bincount", COUNTED, 3, floats([[1, 2, 3], [4, 5, 6]]), types="- - T").gives([4.0, 9, 5]),
    Op("DenseBincount", COUNTED, 3, [], types="Tidx - T").gives([[0.0, 2, 0], [1, 1, 1]]),
    Op("LookupTableFindV2", TABLE, ints([[3, 4], [-1, 7]]), 9.0, types="").gives(
        [[2.5, 9], [1.5, 0.5]]
    ),
    Op("LookupTableSizeV2", TABLE, types="").gives(np.int64(3)),
    Op("SoftmaxCrossEntropyWithLogits", X, CHANCES).gives(
        -(CHANCES * np.log(softmax(X))).sum(1), softmax(X) - CHANCES
    ),
    Op("SparseSoftmaxCrossEntropyWithLogits", X, LABELS, types="T Tlabels").gives(
        -np.log(softmax(X))[range(3), LABELS], softmax(X) - np.eye(5)[LABELS]
    ),
]
