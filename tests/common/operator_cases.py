"""What the tables of TensorFlow and TFLite cases are written in, and their common operands."""

from typing import NamedTuple

import numpy as np

from harness import as_array, floats, noise


class Op:
    """An operand is another Op, an array that is fed at run time, or else a constant."""

    def __init__(self, name, /, *operands, **attributes):
        self.name, self.operands, self.attributes = name, list(operands), attributes

    def output(self, index):
        return Output(self, index)

    def gives(self, *expected):
        """A value for each output, or None to leave it out; or one function of the operands."""
        if callable(expected[0]):
            with np.errstate(all="ignore"):
                results = expected[0](*map(as_array, self.operands))
            expected = results if isinstance(results, tuple) else (results,)
        return Case(self, expected)


class Output(NamedTuple):
    op: Op
    index: int


class Case(NamedTuple):
    op: Op
    expected: tuple


def assert_all_agree(got, expected):
    """Names every output that differs, so that one fault hides no other."""
    faults = []
    for name, wanted in expected.items():
        tolerance = 1e-5 if wanted.dtype.kind == "f" else 0
        try:
            np.testing.assert_allclose(got[name], wanted, tolerance, tolerance, strict=True)
        except AssertionError as error:
            faults.append(f"{name}: {error}")
    assert not faults, "\n".join(faults)


def ints(values):
    return np.array(values, np.int32)


def weights(*shape, seed=7):
    """A list, and so a constant."""
    return (noise(*shape, seed=seed) / 2).tolist()


X, Y, ROW = 3 * noise(3, 5), 2 * noise(3, 5, seed=1), noise(5, seed=2)
POSITIVE, FRACTIONS = np.abs(X) + 0.1, np.tanh(X / 3)
HALVES = floats([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.4, -1.7, 3, 0])
# Some pairs are less, some equal and some greater.
LEFT, RIGHT = floats([[1, 2, 3], [-1, 0, 5]]), floats([2, 2, -3])
DIVIDENDS, DIVISORS = ints([7, -7, 7, -7, 6, 100]), ints([2, 2, -2, -2, 3, 7])
SHIFTS = ints([0, 1, 2, 3, 9, 5])
TRUTHS = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0], [0, 0, 1]], bool)
OTHER_TRUTHS = np.array([True, False, False])

CUBE, OTHER_CUBE = noise(2, 3, 4, seed=3), noise(2, 3, 4, seed=4)
IMAGE, VOLUME = noise(2, 6, 7, 4, seed=5), noise(1, 4, 5, 6, 2, seed=6)
TIES = floats([[1, 5, 5, 0, 2], [3, -1, 3, -1, 9]])
REPEATS = ints([4, 1, 4, 7, 1, 1, 0, 7])

# The overlaps are 0.82 for boxes 0 and 1, and 0.43 for boxes 2 and 3. The others have none.
BOXES = floats(
    [[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0, 2.4, 1, 3.4], [2, 0, 3, 1], [4, 4, 5, 6]]
)
SCORES = floats([0.8, 0.9, 0.5, 0.7, 0.1, 0.3])
