"""`nncc run` on a detector, and the geometry of photos."""

import re

import numpy as np
import pytest
from PIL import Image

from camera_frames import FORMATS
from detectors import finder_of_red
from harness import floats, make_model

RED_BOX = [40, 16, 88, 48]


@pytest.fixture(autouse=True)
def photo(nncc):
    picture = Image.new("RGB", (128, 64), (40, 90, 160))
    picture.paste((255, 0, 0), RED_BOX)
    picture.save(nncc.folder / "photo.png")


def objects(nncc, model, *flags):
    """Each is a score, a class and a box."""
    output = nncc("run", nncc.save(model), "--feed", "photo.png", *flags).stdout
    rows = re.findall(r"^ +(\d\.\d{4}(?: +\d+){5})", output, re.MULTILINE)
    return [[float(word) for word in row.split()] for row in rows]


def giving(**outputs):
    """For a picture of 64x64."""
    body = " ".join(f"{name} = Identity({name}_values)" for name in outputs)
    weights = {f"{name}_values": values for name, values in outputs.items()}
    return make_model(body, {"x": [1, 3, 64, 64]}, weights, outputs)


@pytest.mark.parametrize("fit", ["stretch", "crop", "letterbox"])
@pytest.mark.parametrize("rotate", [0, 90])
@pytest.mark.parametrize("image", [[], ["--image=nv12"], ["--image=nv12", "--frame=9..200x9..200"]])
def test_a_box_comes_back_in_the_pixels_of_the_photo(nncc, fit, rotate, image):
    flags = ["--std=255", "--fit", fit, "--rotate", rotate, *image]
    assert objects(nncc, finder_of_red(64), *flags) == [[1, 0, *RED_BOX]]


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "gray"])
def test_a_photo_becomes_a_frame_of_any_format(nncc, format):
    identity = nncc.save(make_model("y = Identity(x)", {"x": [1, 3, 128, 128]}))
    flags = ["--feed", "photo.png", "--fit", "letterbox", "--bgr"]
    nncc("run", identity, *flags, "--save", "plain.npy")
    coding = ["--yuv", "bt709"] if format in FORMATS[5:] else []
    nncc("run", identity, *flags, "--image", format, "--frame=128x64", *coding, "--save", "y.npy")
    plain = np.load(nncc.folder / "plain.npy")
    assert plain[0, :, 31:33, 0].T.tolist() == [[114, 114, 114], [160, 90, 40]]
    np.testing.assert_allclose(np.load(nncc.folder / "y.npy"), plain, 0, 1.5)


def test_the_boxes_are_drawn_on_the_photo_and_named(nncc):
    (nncc.folder / "labels.txt").write_text("brick\nsky\n")
    flags = ["--feed", "photo.png", "--std", "255", "--labels", "labels.txt"]
    output = nncc("run", nncc.save(finder_of_red(64)), *flags).stdout
    assert "1 object, from rows of corners" in output and "brick" in output
    before, after = (np.array(Image.open(nncc.folder / f"photo{end}.png")) for end in ("", "-nncc"))
    outline = np.zeros((64, 128), bool)
    outline[16:48, 40:88] = True
    outline[17:47, 41:87] = False
    np.testing.assert_array_equal((before != after).any(-1), outline)


def test_candidates_of_yolo_are_suppressed_within_a_class(nncc):
    table = np.zeros((1, 100, 7), "f")
    table[0, :3] = [[20, 20, 8, 8, 0, 0.9, 0], [21, 20, 8, 8, 0, 0.8, 0], [21, 20, 8, 8, 0, 0, 0.3]]
    # YOLO26 does not keep the sizes of its hopeless candidates positive.
    table[0, 3] = [5, 5, -2, -2, 0.01, 0, 0]
    expected = [[0.9, 1, 32, 16, 48, 24], [0.3, 2, 34, 16, 50, 24]]
    assert objects(nncc, giving(y=table.transpose(0, 2, 1))) == expected
    assert objects(nncc, giving(y=table.transpose(0, 2, 1)), "--min-score=0.5") == expected[:1]
    with_objectness = np.insert(table, 4, 0.5, 2)
    assert objects(nncc, giving(y=with_objectness)) == [[0.45, 1, 32, 16, 48, 24]]


def test_detectors_with_several_outputs(nncc):
    corners = floats([[0.25, 0.5, 0.5, 0.75], [0, 0, 1, 1]])
    torchvision = giving(boxes=corners * 64, labels=[3, 4], scores=floats([0.7, 0.1]))
    assert objects(nncc, torchvision) == [[0.7, 3, 32, 32, 64, 48]]
    tflite = giving(a=corners[None], b=floats([[0, 1]]), c=floats([[0.7, 0.6]]), d=floats([1]))
    assert objects(nncc, tflite) == [[0.7, 0, 64, 16, 96, 32]]
    ssd = giving(scores=floats([[[0.2, 0.8], [0.9, 0.1]]]), boxes=corners[None])
    assert objects(nncc, ssd) == [[0.8, 1, 32, 32, 64, 48]]
    centres = floats([[[0.5, 0.5, 0.25, 0.5]] * 3])
    detr = giving(logits=np.log(floats([[[1, 6, 1], [1, 1, 9], [1, 1, 9]]])), pred_boxes=centres)
    assert objects(nncc, detr) == [[0.75, 1, 48, 16, 80, 48]]
    sigmoids = giving(logits=np.log(floats([[[3, 0.1], [0.2, 0.1], [0.2, 0.1]]])), boxes=centres)
    assert objects(nncc, sigmoids) == [[0.75, 0, 48, 16, 80, 48]]


def test_other_tables_are_no_boxes(nncc):
    features = np.random.default_rng(0).normal(size=(1, 197, 6)).astype("f")
    for values in (features, floats([[0.5, 0.2, 0.1, 0.1, 0.1, 0]])):
        assert (
            "object" not in nncc("run", nncc.save(giving(y=values)), "--feed", "photo.png").stdout
        )
        assert not (nncc.folder / "photo-nncc.png").exists()


def test_scores_of_anchors_are_no_classes(nncc):
    offsets, logits = np.split(
        np.random.default_rng(0).normal(size=(1, 96, 17)).astype("f"), [16], 2
    )
    for outputs, has_classes in (({"a": offsets, "b": logits}, False), ({"b": logits}, True)):
        said = nncc("run", nncc.save(giving(**outputs)), "--feed", "photo.png").stdout
        assert ("top classes" in said) == has_classes
