"""bench/race.py reports a lead, here and over ssh. What the lead is, is no test's business."""

import re
import subprocess
import sys

from harness import ROOT, small_cnn
from remote import Board


def race(nncc, *arguments):
    command = [sys.executable, ROOT / "bench/race.py", nncc.save(small_cnn()), "--rounds=1"]
    return subprocess.run(
        [*command, *arguments],
        cwd=nncc.folder,
        env=nncc.environment,
        capture_output=True,
        text=True,
        check=False,
    )


def has_row(result):
    return re.search(
        r"^\| model \| [\d.]+ \| [\d.]+ \(.+\) \| [\d.]+ \|", result.stdout, re.MULTILINE
    )


def test_a_race_on_this_machine(nncc):
    result = race(nncc, "--tune=1s")
    assert has_row(result), result.stderr
    assert "Gain from tuning" in result.stdout


def test_a_result_that_is_off_ends_the_race(nncc):
    result = race(nncc, "--tolerance=1e-12")
    assert result.returncode == 1
    assert "the result of nncc is off" in result.stderr


def test_a_race_over_ssh_leaves_nothing_on_the_board(nncc):
    board = Board(nncc)
    try:
        result = race(nncc, "--device", board.address, "--python", sys.executable)
        assert has_row(result), result.stderr
        assert board.is_clean()
    finally:
        board.close()
