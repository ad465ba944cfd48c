"""Photos for --feed, and classes and pictures from the outputs."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from harness import assert_close, floats, make_model


def scene(height=40, width=56):
    """Smooth, and different in every channel and direction."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return (255 * np.stack([x, y, x * y], -1)).round().astype(np.uint8)


def copy_of(shape):
    return make_model("y = Identity(x)", {"x": shape})


def fed(nncc, model, *flags, photo="p.png"):
    if not (nncc.folder / photo).exists():
        Image.fromarray(scene()).save(nncc.folder / photo)
    nncc("run", nncc.save(model), "--feed", f"x={photo}", "--save", "y.npy", *flags)
    return np.load(nncc.folder / "y.npy")


def test_a_photo_takes_the_layout_the_type_and_the_scaling_of_its_input(nncc):
    flags = ["--mean", "10,20,30", "--std", "2,4,8"]
    expected = (scene() - floats([10, 20, 30])) / floats([2, 4, 8])
    planar = expected.transpose(2, 0, 1)
    assert_close(fed(nncc, copy_of([1, 40, 56, 3]), *flags)[0], expected)
    assert_close(fed(nncc, copy_of([3, 40, 56]), *flags), planar)
    assert_close(fed(nncc, copy_of([2, 3, 40, 56]), *flags), [planar, planar])
    assert_close(fed(nncc, copy_of([1, 3, 40, 56]), "--image=bgra", *flags)[0], planar, 1e-5)
    assert_close(fed(nncc, copy_of([1, 40, 56, 3]), "--bgr")[0], scene()[..., ::-1])
    assert_close(fed(nncc, copy_of([1, 1, 40, 56]))[0, 0], scene() @ [0.299, 0.587, 0.114], 1e-5)
    assert np.array_equal(fed(nncc, copy_of(np.zeros((40, 56, 3), np.uint8))), scene())
    assert np.array_equal(fed(nncc, copy_of(np.zeros((40, 56, 3), np.int8))), scene() - 128.0)


@pytest.mark.parametrize("size", [(17, 23), (90, 70)])
def test_it_is_resized_as_pillow_does(nncc, size):
    expected = np.asarray(Image.fromarray(scene()).resize(size[::-1], Image.Resampling.BILINEAR))
    assert np.abs(fed(nncc, copy_of([1, *size, 3]))[0] - expected).max() <= 2


def test_open_sizes_are_the_photo_s(nncc):
    model = copy_of(["n", 3, "h", "w"])
    assert fed(nncc, model).shape == (1, 3, 40, 56)
    assert fed(nncc, model, "--dim=h=8").shape == (1, 3, 8, 56)
    assert fed(nncc, model, "--shape=1x3x5x6").shape == (1, 3, 5, 6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_upright(nncc, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(scene()).save(nncc.folder / "p.jpg", exif=exif, quality=98, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(nncc.folder / "p.jpg")))
    assert np.abs(fed(nncc, copy_of([1, "h", "w", 3]), photo="p.jpg")[0] - expected).max() <= 3


@pytest.mark.parametrize(
    "labels", ["red\ngreen\nblue\n", "\ufeffred\r\ngreen\r\nblue", "green\nblue"]
)
def test_the_top_classes(nncc, labels):
    Image.new("RGB", (4, 4), (10, 200, 90)).save(nncc.folder / "p.bmp")
    (nncc.folder / "labels.txt").write_bytes(labels.encode())
    model = nncc.save(make_model("y = GlobalAveragePool(x)", {"x": [1, 3, 8, 8]}))
    lines = nncc("run", model, "--feed=p.bmp", "--labels=labels.txt").stdout.splitlines()
    assert [line.split() for line in lines[-3:]] == [
        ["200.0000", "1", "green"],
        ["90.0000", "2", "blue"],
        ["10.0000", "0", "red" if "red" in labels else "background"],
    ]


@pytest.mark.parametrize(
    "flags", [[], ["--std=255"], ["--mean=127.5", "--std=127.5"], ["--mean=120", "--std=58"]]
)
def test_an_image_output_is_saved(nncc, flags):
    Image.fromarray(scene()).save(nncc.folder / "p.png")
    nncc("run", nncc.save(copy_of([1, 3, 40, 56])), "--feed=p.png", *flags)
    assert np.array_equal(Image.open(nncc.folder / "p-nncc.png"), scene())


def test_scores_of_classes_become_colours(nncc):
    classes = np.arange(20 * 30).reshape(20, 30) % 7
    np.save(nncc.folder / "x.npy", np.eye(7, dtype="f")[classes][None])
    nncc("run", nncc.save(copy_of([1, 20, 30, 7])), "--feed=x.npy", "--save=map.png")
    colours = np.asarray(Image.open(nncc.folder / "map.png")).reshape(-1, 3)
    assert (
        len({*map(tuple, colours)})
        == len({*zip(classes.flat, map(tuple, colours), strict=True)})
        == 7
    )


def test_what_does_not_fit_is_said(nncc):
    def error(model, *flags, status=1):
        return nncc("run", nncc.save(model), *flags, status=status).stderr

    image = copy_of([1, 3, 8, 8])
    Image.fromarray(scene()).save(nncc.folder / "p.png")
    Image.fromarray(scene()).save(nncc.folder / "p.webp")
    (nncc.folder / "cut.png").write_bytes((nncc.folder / "p.png").read_bytes()[:60])
    (nncc.folder / "labels.txt").write_text("a\nb\n")
    np.save(nncc.folder / "x.npy", np.zeros(4, "f"))
    assert "convert it to JPEG or PNG" in error(image, "--feed=p.webp")
    assert "damaged or cut off" in error(image, "--feed=cut.png")
    assert "needs the name of an input: 'x'" in error(image, "--feed=z=p.png")
    assert "input 'x': it is float32[1, 10]" in error(copy_of([1, 10]), "--feed=p.png")
    assert "there are 2 labels" in error(copy_of([4]), "--feed=x.npy", "--labels=labels.txt")
    assert "not an image" in error(copy_of([4]), "--feed=x.npy", "--save=y.png")
    assert "need --image, or a photo" in error(copy_of([4]), "--feed=x.npy", "--std=2", status=2)
