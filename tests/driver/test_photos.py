"""Photos for --feed, and classes and pictures from the outputs."""

import struct
import zlib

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


@pytest.mark.parametrize(
    ("own", "size"),
    [
        ((40, 56), (17, 23)),
        ((40, 56), (90, 70)),
        ((720, 1280), (512, 512)),
        ((1, 1), (17, 23)),
        ((2, 20000), (17, 23)),
        ((999, 1001), (1, 1)),
    ],
)
def test_it_is_resized_as_pillow_does(nncc, own, size):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*own, 3), np.uint8))
    photo.save(nncc.folder / "p.png")
    expected = np.asarray(photo.resize(size[::-1], Image.Resampling.BILINEAR))
    assert np.abs(fed(nncc, copy_of([*size, 3])) - expected).max() <= 1.01


def png_of(samples, colour_type, ending=()):
    """Of 16 bits, which Pillow writes only as grey. `ending` has chunks for after the pixels."""
    header = struct.pack(">IIBBBBB", *samples.shape[1::-1], 16, colour_type, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), *ending, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_a_png_keeps_its_16_bits(nncc, colour_type, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (40, 56, channels))
    (nncc.folder / "p.png").write_bytes(png_of(samples, colour_type))
    colours = samples[..., : 3 if channels > 2 else 1]
    assert_close(fed(nncc, copy_of(list(colours.shape))), colours / 257)
    for dtype, expected in (("u2", colours), ("i2", colours - 32768), ("u1", colours / 257)):
        got = fed(nncc, copy_of(np.zeros(colours.shape, dtype)))
        assert np.array_equal(got, np.round(expected))


def test_16_bits_are_resized_and_turned_too(nncc):
    exif = Image.Exif()
    exif[0x112] = 6
    samples = np.repeat(1000 + np.arange(8)[None], 16, 0)
    (nncc.folder / "p.png").write_bytes(png_of(samples, 0, [b"eXIf" + exif.tobytes()[6:]]))
    got = fed(nncc, copy_of(np.zeros((8, 5, 1), "u2")))
    assert np.array_equal(got[..., 0], samples[:5].T)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("p.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGBA")),
        ("p.png", "P", {"transparency": 3}),
        *(("p.jpg", mode, {}) for mode in ("L", "CMYK")),
        ("p.jpg", "RGB", {"progressive": True}),
        *(("p.bmp", mode, {}) for mode in ("1", "P", "RGB", "RGBA")),
        ("p.gif", "P", {"save_all": True, "append_images": [Image.new("RGB", (56, 40))]}),
    ],
)
def test_every_kind_of_colour(nncc, name, mode, options):
    photo = Image.fromarray(scene()).convert(mode)
    if "A" in mode:
        photo.putalpha(Image.fromarray(scene()[..., 0]))
    photo.save(nncc.folder / name, **options)
    expected = np.asarray(Image.open(nncc.folder / name).convert("RGBA"))[..., :3]
    got = fed(nncc, copy_of([1, 40, 56, 3]), photo=name)[0]
    assert np.abs(got - expected).max() <= (3 if name == "p.jpg" else 0)


def test_open_sizes_are_the_photo_s(nncc):
    model = copy_of(["n", 3, "h", "w"])
    assert fed(nncc, model).shape == (1, 3, 40, 56)
    assert fed(nncc, model, "--dim=h=8").shape == (1, 3, 8, 56)
    assert fed(nncc, model, "--shape=1x3x5x6").shape == (1, 3, 5, 6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
def test_it_is_turned_upright(nncc, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(scene()).save(nncc.folder / name, exif=exif, quality=98, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(nncc.folder / name)))
    assert np.abs(fed(nncc, copy_of([1, "h", "w", 3]), photo=name)[0] - expected).max() <= 3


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
    for name in ("cut.jpg", "cut.bmp", "cut.gif"):
        Image.fromarray(scene()).save(nncc.folder / name)
        (nncc.folder / name).write_bytes((nncc.folder / name).read_bytes()[:-100])
        assert "damaged or cut off" in error(image, f"--feed={name}")
    assert "needs the name of an input: 'x'" in error(image, "--feed=z=p.png")
    assert "input 'x': it is float32[1, 10]" in error(copy_of([1, 10]), "--feed=p.png")
    assert "there are 2 labels" in error(copy_of([4]), "--feed=x.npy", "--labels=labels.txt")
    assert "not an image" in error(copy_of([4]), "--feed=x.npy", "--save=y.png")
    assert "need --image, or a photo" in error(copy_of([4]), "--feed=x.npy", "--std=2", status=2)
