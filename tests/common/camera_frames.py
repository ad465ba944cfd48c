"""Camera frames, and what a model should see of them, in plain floating-point NumPy."""

import numpy as np

FORMATS = ["rgb", "bgr", "rgba", "bgra", "gray", "nv12", "nv21", "i420", "yuv420", "yuyv"]
# Red, green and blue for Y, U and V, as the standards' tables print them.
CODINGS = {
    "bt601": (16, [[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]]),
    "bt601-full": (0, [[1, 0, 1.402], [1, -0.3441, -0.7141], [1, 1.772, 0]]),
    "bt709": (16, [[1.164, 0, 1.793], [1.164, -0.213, -0.533], [1.164, 2.112, 0]]),
    "bt709-full": (0, [[1, 0, 1.5748], [1, -0.1873, -0.4681], [1, 1.8556, 0]]),
}


def random_frames(format, width, height, coding="bt601", frames=1, pixel_stride=1):
    """The planes of noise by the names of their inputs, and the colours that they stand for."""
    random = np.random.default_rng(width * height)

    def plane(rows, columns, size):
        return random.integers(0, 256, (frames, rows, columns, size), np.uint8)

    if format in FORMATS[:5]:
        pixels = plane(height, width, 1 if format == "gray" else len(format))
        order = [0, 0, 0] if format == "gray" else [format.index(c) for c in "rgb"]
        return {"x": pixels}, pixels[..., order].astype(float)
    half = (height + 1) // 2, (width + 1) // 2
    planes = {"x": plane(height, width, 2 if format == "yuyv" else 1)}
    if format == "yuyv":
        chroma = planes["x"][..., 1].reshape(frames, height, width // 2, 2)
    elif format == "nv12":
        chroma = planes["x.uv"] = plane(*half, 2)
    elif format == "nv21":
        planes["x.vu"] = plane(*half, 2)
        chroma = planes["x.vu"][..., ::-1]
    else:
        planes |= {name: plane(*half, pixel_stride) for name in ("x.u", "x.v")}
        chroma = np.stack([planes["x.u"][..., 0], planes["x.v"][..., 0]], -1)
    chroma = chroma.repeat(1 if format == "yuyv" else 2, 1).repeat(2, 2)[:, :height, :width]
    black, matrix = CODINGS[coding]
    luma = np.maximum(planes["x"][..., :1] - float(black), 0)
    return planes, (np.concatenate([luma, chroma - 128.0], -1) @ np.transpose(matrix)).clip(0, 255)


def resized(pictures, axis, size):
    old = pictures.shape[axis]
    centres = ((np.arange(size) + 0.5) * old / size - 0.5).clip(0, old - 1)
    weights = np.maximum(1 - abs(centres[:, None] - np.arange(old)), 0)
    return np.moveaxis(np.tensordot(weights, pictures, (1, axis)), 0, axis)


def seen(colours, width, height, fit="stretch", rotate=0, fill=114):
    """With channels first."""
    pictures = np.rot90(colours, -rotate // 90, (1, 2))
    own, wanted = np.array(pictures.shape[1:3]), np.array([height, width])
    covered = wanted
    if fit == "crop":
        taken = np.maximum(np.round(wanted * min(own / wanted)), 1).astype(int)
        top, left = (own - taken) // 2
        pictures = pictures[:, top : top + taken[0], left : left + taken[1]]
    elif fit == "letterbox":
        covered = np.maximum(np.round(own * min(wanted / own)), 1).astype(int)
    pictures = resized(resized(pictures, 1, covered[0]), 2, covered[1])
    bars = [(spare // 2, spare - spare // 2) for spare in wanted - covered]
    return np.pad(pictures, [(0, 0), *bars, (0, 0)], constant_values=fill).transpose(0, 3, 1, 2)
