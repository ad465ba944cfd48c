"""The random operators of each format, with the share of their results up to any value."""

import math

import numpy as np

from operator_cases import Op

COUNT = 100_000
CHANCES = np.array([0.1, 0.6, 0.05, 0.25])
LOGITS = [(np.log(CHANCES) + 50).tolist()]


def uniform(low=0, high=1):
    return lambda x: np.clip((x - low) / (high - low), 0, 1)


def normal(mean=0, deviation=1):
    return lambda x: (1 + np.vectorize(math.erf)((x - mean) / deviation / math.sqrt(2))) / 2


def truncated_normal(x):
    return np.clip((normal()(x) - normal()(-2)) / (1 - 2 * normal()(-2)), 0, 1)


def among(chances, first=0):
    return lambda x: np.cumsum(chances)[x.astype(int) - first]


# They may read `logits`, and `x`, which is 0.3 everywhere.
ONNX = {
    "y = Bernoulli(x)": among([0.7, 0.3]),
    f"y = Multinomial<sample_size = {COUNT}>(logits)": among(CHANCES),
    f"y = RandomNormal<shape = [{COUNT}], mean = 3.0, scale = 0.5>()": normal(3, 0.5),
    "y = RandomNormalLike<seed = 1.0>(x)": normal(),
    f"y = RandomUniform<shape = [4, {COUNT // 4}], low = -2.0, high = 5.0>()": uniform(-2, 5),
    "y = RandomUniformLike<dtype = 11>(x)": uniform(),
}
TENSORFLOW = [
    (Op("Multinomial", LOGITS, COUNT), among(CHANCES)),
    (Op("RandomShuffle", Op("Range", 0.0, float(COUNT), 1.0, types="Tidx")), uniform(0, COUNT)),
    (Op("RandomStandardNormal", [COUNT], dtype=np.float32, seed=3), normal()),
    (Op("RandomUniform", [COUNT], dtype=np.float32), uniform()),
    (Op("RandomUniformInt", [COUNT], -2, 3, types="T Tout"), among([0.2] * 5, -2)),
    (Op("TruncatedNormal", [COUNT], dtype=np.float32), truncated_normal),
]
TFLITE = [
    (Op("MULTINOMIAL", LOGITS, COUNT, results=[np.int64]), among(CHANCES)),
    (Op("RANDOM_STANDARD_NORMAL", [COUNT], kind="RandomOptions", seed=1, seed2=2), normal()),
    (Op("RANDOM_UNIFORM", [COUNT]), uniform()),
]
