"""Sizes and attributes at the edges of what a file can say, as the fuzzer finds them."""

import numpy as np
import pytest

from harness import make_model, noise

LOWEST = -(2**63)


@pytest.mark.parametrize(
    ("body", "x", "w", "y"),
    [
        ("y = MatMul(x, w)", (2, 0), (0, 3), (2, 3)),
        ("y = Conv(x, w)", (1, 0, 3, 3), (2, 0, 2, 2), (1, 2, 2, 2)),
        ("y = Conv<pads = [1, 1, 1, 1]>(x, w)", (1, 2, 0, 3), (2, 2, 1, 1), (1, 2, 2, 5)),
        ("y = ConvTranspose(x, w)", (1, 0, 3, 3), (0, 2, 2, 2), (1, 2, 4, 4)),
        ("y = AveragePool<kernel_shape = [2], pads = [1, 1]>(x)", (1, 8, 0), (), (1, 8, 1)),
    ],
)
def test_a_sum_of_no_terms_is_zero(nncc, body, x, w, y):
    result = nncc.compute(body, {"x": noise(*x)}, {"w": noise(*w)})
    np.testing.assert_array_equal(result, np.zeros(y, np.float32), strict=True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"y = ConvTranspose<output_padding = [{LOWEST}]>(x, w)", "output_padding [-9"),
        (f"y = ConvTranspose<output_shape = [{LOWEST}]>(x, w)", "output_shape [-9"),
        (f"y = Scan<num_scan_inputs = {LOWEST}>(x)", "num_scan_inputs is -9"),
        ("y = com.microsoft.Attention<num_heads = 1>(x, w, , , scalar)", "for rank 0"),
    ],
)
def test_nonsense_is_refused(nncc, body, expected):
    weights = {"w": noise(2, 2, 6), "scalar": np.float32(1)}
    assert expected in nncc.refuses(make_model(body, {"x": [2, 2, 2]}, weights))
