"""What --calibration reads."""

import numpy as np
import pytest
from PIL import Image

from harness import make_model, noise

FLAGS = ["--precision=float16", "-mcpu=cortex-a76"]
MODEL = make_model(
    "a = Conv(x, w)  y = Conv(a, v)",
    {"x": [1, 3, 8, 8]},
    {"w": noise(16, 3, 3, 3), "v": noise(16, 16, 1, 1)},
)


def note(nncc, path, *flags):
    return nncc("inspect", nncc.save(MODEL), *FLAGS, "--calibration", path, *flags).stderr


def test_a_folder_as_people_keep_it(nncc):
    for name in ("cats/a.JPG", "cats/b=1.png", "dogs/c.jpeg", ".thumbnails/d.png"):
        file = nncc.folder / "photos" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 12), "teal").save(file)
    for name in ("cats/._a.JPG", ".DS_Store", "labels.txt", "dogs/Thumbs.db"):
        (nncc.folder / "photos" / name).write_bytes(b"\0\5\26\7")
    assert note(nncc, "photos").count("gets pixels from 0 to 255") == 1
    assert "on 3 samples" in note(nncc, "photos", "--mean=128", "--std=64", "--bgr")
    nncc.build(MODEL, *FLAGS, "--calibration=photos", "--depfile=net.d")
    assert "c.jpeg" in (nncc.folder / "net.d").read_text()


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 3, 8, 8), 1), ((3, 8, 8), 1), ((5, 3, 8, 8), 5), ((4, 1, 3, 8, 8), 4)]
)
def test_arrays_may_be_stacked(nncc, shape, count):
    np.save(nncc.folder / "samples.npy", noise(*shape))
    assert f"on {count} sample" in note(nncc, "samples.npy")


def test_samples_that_do_not_fit_are_named(nncc):
    (nncc.folder / "samples").mkdir()
    flags = [*FLAGS, "--calibration=samples"]
    assert "has no pictures, and no .npy or .npz files" in nncc.refuses(MODEL, *flags)
    np.save(nncc.folder / "samples/wrong.npy", noise(1, 3, 9, 8))
    message = nncc.refuses(MODEL, *flags)
    assert "wrong.npy" in message
    assert "is float32[1, 3, 8, 8], but the data is float32[1, 3, 9, 8]" in message
    assert "cannot read 'absent'" in nncc.refuses(MODEL, *FLAGS, "--calibration=absent")


def test_flags_that_would_do_nothing_are_refused(nncc):
    assert "--precision=float16" in nncc.refuses(MODEL, "--calibration=.", status=2)
    assert "--calibration" in nncc.refuses(MODEL, *FLAGS, "--max-error=0.1", status=2)


def test_int8_says_what_its_samples_lack(nncc):
    flags = ["--precision=int8", "--calibration=samples.npy"]
    assert "--calibration FOLDER" in nncc.refuses(MODEL, flags[0])

    def message(samples):
        np.save(nncc.folder / "samples.npy", samples)
        return nncc.refuses(MODEL, *flags)

    assert "has 5 samples, and int8 needs at least 8 different" in message(noise(5, 3, 8, 8))
    assert "20 samples, 18 of them equal to another" in message(
        np.tile(noise(2, 3, 8, 8), (10, 1, 1, 1))
    )
    colours = np.broadcast_to(noise(20, 3, 1, 1), (20, 3, 8, 8))
    assert "20 samples, 20 of them constant" in message(colours)
    spoiled = noise(20, 3, 8, 8)
    spoiled[6, 1, 2, 3] = np.nan
    assert "sample 7 of 20 has a NaN" in message(spoiled)
    np.save(nncc.folder / "samples.npy", noise(12, 3, 8, 8))
    assert "about 100 are better" in nncc("inspect", nncc.save(MODEL), *flags).stderr
