"""Frames that the library decodes, turns and resizes."""

from pathlib import Path

import numpy as np
import pytest

from camera_frames import CODINGS, FORMATS, random_frames, seen
from harness import assert_matches, make_model, noise
from lite_models import TYPES, save_model
from platforms import PLATFORMS

# Of 255. The fixed point has steps of 1/32, and the tables of the standards have three decimals.
TOLERANCE = 0.25
FITS = ["stretch", "crop", "letterbox"]


def identity(width, height, frames=1):
    return make_model("y = Identity(x)", {"x": [frames, 3, height, width]})


def assert_near(got, expected):
    np.testing.assert_allclose(got, expected, 0, TOLERANCE)


@pytest.mark.parametrize("coding", CODINGS)
def test_the_colours_of_each_standard(api, coding):
    planes, colours = random_frames("nv12", 37, 5, coding)
    model = api.compile(identity(37, 5), image="nv12", yuv=coding)
    assert_near(model(**planes), seen(colours, 37, 5))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_each_format_turned_each_way(nncc, format, rotate):
    fit = FITS[(FORMATS.index(format) + rotate // 90) % 3]
    width = 74 if format == "yuyv" else 75
    planes, colours = random_frames(format, width, 43, frames=2)
    flags = ["--image", format, "--frame", f"{width}x43", "--fit", fit, "--rotate", rotate]
    got = nncc.run(identity(29, 26, 2), planes, *flags)["y"]
    assert_near(got, seen(colours, 29, 26, fit, rotate))
    nncc("verify", "model.onnx", "--feed", "in.npz", *flags)


@pytest.mark.parametrize("ratio", [1, 2, 3, 4])
@pytest.mark.parametrize(("fit", "rotate"), [("letterbox", 0), ("crop", 180), ("crop", 270)])
def test_whole_ratios(api, ratio, fit, rotate):
    width, height = (40 * ratio, 22 * ratio) if fit == "letterbox" else (46 * ratio + 1, 40 * ratio)
    planes, colours = random_frames("nv12", width, height)
    model = api.compile(
        identity(40, 40), image="nv12", frame=(width, height), fit=fit, rotate=rotate
    )
    assert_near(model(**planes), seen(colours, 40, 40, fit, rotate))


@pytest.mark.parametrize(
    ("name", "format", "frame", "fit", "rotate"),
    [
        ("glibc", "nv12", "1..200x1..99", "letterbox", 0),
        ("glibc", "yuv420", "1..200x1..99", "crop", 90),
        ("glibc", "yuv420", "1..200x1..99", "stretch", 0),
        ("glibc", "yuyv", "2..200x1..99", "stretch", 180),
        ("glibc", "rgb", "1..200x1..99", "crop", 0),
        ("glibc", "nv21", "128x64", "stretch", 0),
        ("glibc", "yuyv", "128x64", "stretch", 0),
        ("glibc", "bgra", "128x64", "stretch", 0),
        ("sse2", "i420", "67x33", "letterbox", 0),
        ("aarch64", "nv12", "1..200x1..99", "crop", 0),
        ("aarch64", "nv12", "128x64", "letterbox", 270),
        ("armv7", "nv21", "67x33", "letterbox", 180),
    ],
)
def test_odd_sizes_and_strides_between_guard_pages(nncc, name, format, frame, fit, rotate):
    platform = PLATFORMS[name]
    flags = ["--image", format, "--frame", frame, "--fit", fit, "--rotate", rotate]
    nncc.build(identity(32, 24, 2), *flags, *platform.flags)
    platform.link(nncc, Path(__file__).with_name("guarded_frames.c"))
    sizes = [(1, 1), (2, 99), (199, 1), (31, 17), (64, 48), (65, 35), (97, 98), (200, 99)]
    for i, (width, height) in enumerate(sizes if ".." in frame else [map(int, frame.split("x"))]):
        width += width % 2 if format == "yuyv" else 0
        stride = 1 + i % 2 if format == "yuv420" else 1
        planes, colours = random_frames(format, width, height, frames=2, pixel_stride=stride)
        (nncc.folder / "frame.bin").write_bytes(b"".join(map(bytes, planes.values())))
        for padding in (0, 13):
            platform.run(nncc, width, height, padding, stride)
            for got in np.fromfile(nncc.folder / "y.bin", "f").reshape(2, 2, 3, 24, 32):
                assert_near(got, seen(colours, 32, 24, fit, rotate))


def test_a_large_frame_goes_through_the_first_pipeline(api):
    stem = make_model(
        "y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)",
        {"x": [1, 3, 640, 640]},
        {"w": noise(16, 3, 3, 3)},
    )
    planes, _ = random_frames("nv12", 1280, 720)
    flags = {"image": "nv12", "frame": "1280x720", "fit": "letterbox", "std": 255}
    expected = api.compile(stem)(api.compile(identity(640, 640), **flags)(**planes))
    for threads in (1, 2):
        model = api.compile(stem, threads=threads, **flags)
        assert model.manifest["inputs"][0]["picture_size"] == [640, 640]
        first = model.manifest["kernels"][0]
        assert first["schedule"].startswith("pipeline") and "nv12" in first["summary"]
        assert_matches(model(**planes), expected)


def test_scaling_order_brightness_and_bytes(api):
    planes, colours = random_frames("i420", 30, 20)
    flags = {"image": "i420", "frame": (30, 20), "fit": "letterbox", "fill": 0}
    picture = seen(colours, 16, 16, "letterbox", fill=0)
    scaled = api.compile(identity(16, 16), bgr=True, mean=[1, 20, 30], std=[2, 4, 8], **flags)
    assert_near(
        scaled(**planes),
        (picture[:, ::-1] - np.c_[[1, 20, 30]][:, None]) / np.c_[[2, 4, 8]][:, None],
    )
    gray = api.compile(make_model("y = Identity(x)", {"x": [1, 16, 16, 1]}), **flags)
    assert_near(gray(**planes)[..., 0], np.tensordot([0.299, 0.587, 0.114], picture, (0, 1)))
    raw = api.compile(make_model("y = Identity(x)", {"x": np.zeros((1, 3, 16, 16), "B")}), **flags)
    np.testing.assert_allclose(raw(**planes), picture, 0, 0.5 + TOLERANCE)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], lambda colours: colours - 128),
        (["--mean=9,8,7", "--std=50"], lambda colours: (colours - [9, 8, 7]) / 50 * 64 - 100),
    ],
)
def test_an_input_of_int8_is_quantized_with_its_own_scale(nncc, flags, expected):
    scale = {"scale": [1 / 64], "zero_point": [-100]}
    tensors = [{"name": "x", "shape": [1, 6, 40, 3], "type": TYPES["int8"], "quantization": scale}]
    planes, colours = random_frames("nv12", 40, 6)
    got = nncc.run(save_model(nncc, tensors, []), planes, "--image=nv12", *flags)["x"]
    np.testing.assert_allclose(got, expected(colours).clip(-128, 127), 0, 0.5 + 2 * TOLERANCE)


def test_without_a_frame_size_the_ranges_are_the_models(api):
    flags = {"dim": {"w": "1..50", "h": "1..60"}, "image": "nv12", "rotate": 90}
    model = api.compile(identity("w", "h"), **flags)
    planes, colours = random_frames("nv12", 57, 21)
    assert_near(model(**planes), seen(colours, 21, 57, rotate=90))
    assert model.points_to_frame([[1, 2]], frame=(57, 21)).tolist() == [[2, 20]]


@pytest.mark.parametrize("format", ["nv12", "i420"])
def test_a_frame_in_one_matrix(nncc, api, format):
    planes, colours = random_frames(format, 12, 6)
    matrix = np.concatenate([plane.ravel() for plane in planes.values()]).reshape(9, 12)
    model = api.compile(identity(5, 5), image=format, frame="12x6")
    for got in (model(matrix), model(x=matrix), model(*planes.values())):
        assert_near(got, seen(colours, 5, 5))
    flags = ["--image", format, "--frame", "12x6"]
    assert_near(nncc.run(identity(5, 5), {"x": matrix}, *flags)["y"], seen(colours, 5, 5))
    with pytest.raises(ValueError, match="half as many rows again"):
        model(matrix[:8])


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_coordinates_go_back_to_where_the_pixels_came_from(api, fit, rotate):
    flags = {"image": "rgb", "frame": "9..250x9..250", "fit": fit, "rotate": rotate}
    model = api.compile(identity(40, 30), **flags)
    for width, height in [(250, 101), (77, 200)]:
        y, x = np.indices((1, height, width), "B")[1:]
        picture = model(np.stack([x, y, x], -1))[0]
        points = model.points_to_frame([[18.5, 12.5], [21.5, 17.5]], (width, height))
        assert_near(points - 0.5, [picture[:2, 12, 18], picture[:2, 17, 21]])
        boxes = model.boxes_to_frame(
            [[18.5, 12.5, 21.5, 17.5], [-999, -999, 999, 999]], (width, height)
        )
        assert boxes.tolist() == [[*points.min(0), *points.max(0)], [0, 0, width, height]]


def test_mistakes(nncc, api):
    def usage(*flags):
        return nncc.refuses(identity(8, 8), *flags, status=2)

    assert "--frame needs --image" in usage("--frame", "9x9")
    assert "--fit needs --frame" in usage("--image", "nv12", "--fit", "crop")
    assert "--fill needs --fit letterbox" in usage("--image", "nv12", "--fill", "0")
    assert "--yuv needs" in usage("--image", "rgb", "--yuv", "bt709")
    assert "--rotate needs" in usage("--rotate", "90")
    assert "a width and a height" in usage("--image", "nv12", "--frame", "720")
    assert "from 1 to 16384" in usage("--image", "nv12", "--frame", "0..9x9")
    assert "in pairs" in nncc.refuses(identity(8, 8), "--image", "yuyv", "--frame", "9x8")
    ranged = ["--dim", "w=1..9", "--image", "rgb", "--frame", "9x9"]
    assert "resizes to one size" in nncc.refuses(identity("w", 8), *ranged)

    pairs = api.compile(identity(8, 8), image="yuyv", frame="2..20x8")
    with pytest.raises(api.Error, match="must be even"):
        pairs(np.zeros((1, 8, 9, 2), "B"))
    with pytest.raises(ValueError, match="give it as frame="):
        pairs.points_to_frame([1, 1])
    with pytest.raises(ValueError, match="no frame of 22x8"):
        pairs.boxes_to_frame([1, 1, 2, 2], (22, 8))
    planar = api.compile(identity(8, 8), image="nv12", frame="2..20x8")
    with pytest.raises(api.Error, match=r"x\.uv"):
        planar(np.zeros((1, 8, 20, 1), "B"), np.zeros((1, 4, 9, 2), "B"))
