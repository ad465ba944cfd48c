"""Boards by name, and the time that inspect expects on them."""

import json
import re

import pytest

from harness import make_model, noise, small_cnn


def inspect(nncc, model, *flags):
    return json.loads(nncc("inspect", nncc.save(model), "--json", *flags).stdout)


def test_every_listed_board_has_its_cpu(nncc):
    boards = re.findall(r"^(\S+) .* (\S+) +(\d+) +\d\.\d$", nncc("targets").stdout, re.MULTILINE)
    assert {"pi4", "pi5", "rk3588"} < {name for name, _, _ in boards}
    model = make_model("y = Relu(x)", {"x": [4]})
    for name, cpu, cores in boards:
        assert nncc.build(model, f"-mcpu={name}")["target"]["cpu"] == cpu
        assert inspect(nncc, model, f"-mcpu={name}")["threads"] == int(cores)


@pytest.mark.parametrize("name", ["rpi5", "Pi5", "raspberry-pi-5"])
def test_a_pi_goes_by_its_usual_names(nncc, name):
    assert "for pi5" in nncc("inspect", nncc.save(small_cnn()), f"-mcpu={name}").stdout


def test_a_mistyped_board_suggests_the_right_one(nncc):
    assert "-mcpu=rk3588" in nncc.refuses(small_cnn(), "-mcpu=rk3588s", status=2)


def test_the_estimate_follows_the_arithmetic_the_board_and_the_threads(nncc):
    model = make_model("y = MatMul(x, w)", {"x": [360, 128]}, {"w": noise(128, 512)})

    def seconds(board, threads):
        return inspect(nncc, model, f"-mcpu={board}", f"--threads={threads}")["estimated_seconds"]

    # A Pi 4 does four FMAs in each of 1.8 billion cycles, and a Pi 5 eight in 2.4.
    least = 360 * 128 * 512 / 4 / 1.8e9
    assert least < seconds("pi4", 1) < 1.4 * least
    assert 2.3 < seconds("pi4", 1) / seconds("pi5", 1) < 3.3
    assert 2.5 < seconds("pi4", 1) / seconds("pi4", 4) <= 4
    assert seconds("pi4", 8) == seconds("pi4", 4)
    text = nncc("inspect", "model.onnx", "-mcpu=pi4", "--threads=1").stdout
    assert f"about {1e3 * seconds('pi4', 1):.3g} ms with 1 thread at 1.8 GHz" in text


def test_an_estimate_of_over_a_second_is_shown_in_seconds(nncc):
    model = make_model("y = MatMul(a, b)", {"a": [4096, 4096], "b": [4096, 4096]})
    seconds = inspect(nncc, model, "-mcpu=pi4", "--threads=1")["estimated_seconds"]
    text = nncc("inspect", "model.onnx", "-mcpu=pi4", "--threads=1").stdout
    assert f"about {seconds:.1f} s with" in text


def test_more_threads_do_not_make_memory_faster(nncc):
    model = make_model("y = MatMul(x, w)", {"x": [1, 1024]}, {"w": noise(1024, 2048)})
    one, four = (
        inspect(nncc, model, "-mcpu=pi4", f"--threads={n}")["estimated_seconds"] for n in (1, 4)
    )
    assert 4 * 1024 * 2048 / 4.6e9 < four <= one < 1.5 * four


def test_records_for_a_cpu_serve_its_boards(nncc):
    nncc("tune", nncc.save(small_cnn()), "-mcpu=cortex-a72", "--trials=2", "--threads=1")
    manifest = nncc.build(small_cnn(), "-mcpu=pi4", "--threads=1")
    assert "estimated" in {kernel["schedule_source"] for kernel in manifest["kernels"]}


def test_cortex_a53_is_not_tuned_by_estimates(nncc):
    message = nncc("tune", nncc.save(small_cnn()), "-mcpu=pi3", status=1).stderr
    assert "cannot be estimated well enough" in message
    assert "--device ssh://HOST" in message
