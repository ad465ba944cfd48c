"""Opsets 1 to 6, and the experimental operators of that time, against NumPy."""

import numpy as np
import pytest

from harness import assert_close, documented_operators, noise

X, C = noise(2, 3, 4, 3), noise(3, seed=1)
BY_CHANNEL = C[:, None, None]
CASES = {
    "y = Add<broadcast = 1, axis = 1, consumed_inputs = [0, 0]>(x, c)": X + BY_CHANNEL,
    "y = Mul<broadcast = 1>(x, c)": X * C,
    "y = Greater<broadcast = 1, axis = 1>(x, c)": X > BY_CHANNEL,
    "y = PRelu(x, c)": np.where(X < 0, X * BY_CHANNEL, X),
    "y = Concat(x, x)": np.concatenate([X, X], 1),
    'y = Cast<to = "DOUBLE">(x)': X.astype(float),
    "y = Reshape<shape = [0, -1]>(x)": X.reshape(2, -1),
    "y = Pad<paddings = [0, 0, 1, 0, 0, 0, 0, 2]>(x)": np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)]),
    "y = Upsample<height_scale = 2.0, width_scale = 1.0>(x)": X.repeat(2, 2),
    "y = Dropout<is_test = 1, ratio = 0.3>(x)": X,
    "y = Selu(x)": 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X)),
    "y = GlobalLpPool<p = 1.0>(x)": np.abs(X).sum((2, 3), keepdims=True),
    "y = Affine<alpha = 0.5, beta = 2.0>(x)": X / 2 + 2,
    "y = Crop<border = [1, 2, 0, 1]>(x)": X[..., 2:3, 1:],
    "y = Crop<border = [0, 1, 0, 0], scale = [3, 2]>(x)": X[..., 1:, :2],
    "y = ImageScaler<scale = 2.0, bias = [0.0, 1.0, 2.0]>(x)": 2 * X + np.arange(3)[:, None, None],
    "y = ParametricSoftplus<alpha = 2.0, beta = 3.0>(x)": 2 * np.logaddexp(0, 3 * X),
    "y = ScaledTanh<alpha = 2.0, beta = 3.0>(x)": 2 * np.tanh(3 * X),
}


@pytest.mark.parametrize("body", CASES)
def test_operator(nncc, body):
    assert_close(nncc.compute(body, {"x": X}, {"c": C}, opset=1), CASES[body], 2e-6)


def test_every_experimental_operator_has_a_case():
    documented = documented_operators("ONNX")["Experimental, before opset 10"]
    assert documented <= {body.split()[2].split("<")[0] for body in CASES}
