"""TensorFlow's layers in NumPy, as its documentation defines them. Channels come last."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def pads_of(padding, sizes, spans, strides):
    if padding == "VALID":
        return [(0, 0)] * len(sizes)
    if padding != "SAME":
        return padding
    totals = np.maximum((-(-np.array(sizes) // strides) - 1) * strides + spans - sizes, 0)
    return [(total // 2, total - total // 2) for total in totals]


def windows(x, kernel, strides, padding, dilations=1, fill=0):
    """[batch, places..., channels, kernel...]"""
    spans = (np.array(kernel) - 1) * dilations + 1
    pads = pads_of(padding, x.shape[1:-1], spans, strides)
    padded = np.pad(x.astype(float), [(0, 0), *pads, (0, 0)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, range(1, x.ndim - 1))
    steps = [1, *strides, 1, *np.broadcast_to(dilations, len(kernel))]
    return every[tuple(slice(None, None, step) for step in steps)]


def pool(reduce, x, kernel, strides, padding):
    """The padding is NaN, which `reduce` must leave out."""
    patches = windows(x, kernel, strides, padding, fill=np.nan)
    return reduce(patches, axis=tuple(range(-len(kernel), 0)))


def convolve(x, w, strides, padding, dilations=1):
    w = np.asarray(w)
    patches = windows(x, w.shape[:-2], strides, padding, dilations)
    return np.tensordot(patches, np.moveaxis(w, -2, 0), w.ndim - 1)


def convolve_depthwise(x, w, strides, padding, dilations=1):
    w = np.asarray(w)
    patches = windows(x, w.shape[:2], strides, padding, dilations)
    return np.einsum("nyxcij,ijcm->nyxcm", patches, w).reshape(*patches.shape[:3], -1)


def convolution_gradient(sizes, w, gradient, strides, padding):
    """A convolution is linear, so this is its response to each element, times `gradient`."""
    impulses = np.eye(np.prod(sizes[1:])).reshape(-1, *sizes[1:])
    responses = convolve(impulses, w, strides, padding).reshape(len(impulses), -1)
    return (gradient.reshape(sizes[0], -1) @ responses.T).reshape(sizes)


def batch_norm(x, scale, offset, mean, variance, epsilon):
    return (x - mean) / np.sqrt(variance + epsilon) * scale + offset


def local_response(x, depth_radius, bias, alpha, beta):
    channels = np.arange(x.shape[-1])
    is_near = np.abs(channels[:, None] - channels) <= depth_radius
    return x / (bias + alpha * (x**2 @ is_near)) ** beta


def nearest(distances):
    """Of two pixels that are equally near, the later."""
    return (distances >= -0.5) & (distances < 0.5)


def tent(distances):
    return np.maximum(1 - np.abs(distances), 0)


def cubic(a):
    def kernel(distances):
        d = np.abs(distances)
        inner, outer = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
        return np.select([d <= 1, d < 2], [inner, outer])

    return kernel


def resize(x, sizes, kernel, align_corners=False, half_pixel_centers=False):
    """Pixels beyond the edge are left out with half-pixel centres, and otherwise repeat it."""
    for axis, new in enumerate(sizes, 1):
        old = x.shape[axis]
        step = (old - 1) / (new - 1) if align_corners else old / new
        half, reach = (0.5, 0) if half_pixel_centers else (0, 2)
        centres, taps = (np.arange(new) + half) * step - half, np.arange(-reach, old + reach)
        shares = kernel(centres[:, None] - taps)
        shares = shares / shares.sum(1, keepdims=True)
        x = np.moveaxis(np.tensordot(shares, x.take(taps, axis, mode="clip"), (1, axis)), 0, axis)
    return x


def fake_quantize(x, least, most, num_bits, narrow_range=False):
    lowest, highest = int(narrow_range), 2**num_bits - 1
    scale = (np.asarray(most) - least) / (highest - lowest)
    zero = np.clip(np.floor(lowest - least / scale + 0.5), lowest, highest)
    return (np.clip(np.floor(x / scale + 0.5) + zero, lowest, highest) - zero) * scale


def lstm_cell(x, cell, hidden, w, wci, wcf, wco, b, forget_bias, cell_clip, order="icfo"):
    sums = dict(zip(order, np.split(np.hstack([x, hidden]) @ w + b, 4, 1), strict=True))
    admit, candidate = sigmoid(sums["i"] + cell * wci), np.tanh(sums["c"])
    forget = sigmoid(sums["f"] + forget_bias + cell * wcf)
    cell = np.clip(candidate * admit + cell * forget, -cell_clip, cell_clip)
    emit = sigmoid(sums["o"] + cell * wco)
    return admit, cell, forget, emit, candidate, np.tanh(cell), np.tanh(cell) * emit


def lstm_layer(length, xs, cell, hidden, *parameters, **options):
    """Steps from `length` on give zeros."""
    steps = np.zeros((7, len(xs), *cell.shape))
    for time in range(length):
        steps[:, time] = lstm_cell(xs[time], cell, hidden, *parameters, **options)
        cell, hidden = steps[1, time], steps[6, time]
    return tuple(steps)


def gru_cell(x, hidden, w_gates, w_candidate, b_gates, b_candidate):
    reset, update = np.split(sigmoid(np.hstack([x, hidden]) @ w_gates + b_gates), 2, 1)
    candidate = np.tanh(np.hstack([x, hidden * reset]) @ w_candidate + b_candidate)
    return reset, update, candidate, (1 - update) * candidate + update * hidden
