import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from cores import cpuinfo
from harness import PROGRAM, assert_close, noise, small_cnn
from remote import Board, free_port, install_adb, wait_until, write_script
from system_programs import need

LOG = "nncc-tuning.jsonl"
INPUTS = {"x": noise(1, 16, 24, 24)}


@pytest.fixture
def board(nncc):
    nncc.save(small_cnn())
    started = Board(nncc)
    yield started
    started.close()


def records(nncc):
    path = nncc.folder / LOG
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def start_tuning(nncc, *flags):
    """Returns once some candidates are in the log."""
    command = [PROGRAM, "tune", "model.onnx", "--threads", "1", *flags]
    tuner = subprocess.Popen(
        command, cwd=nncc.folder, env=nncc.environment, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: tuner.poll() is not None or len(records(nncc)) > 8)
    assert tuner.poll() is None, tuner.communicate()[1]
    return tuner


def test_a_board_gives_the_same_bits_as_this_machine(nncc, board):
    there = nncc.run(small_cnn(), INPUTS, "-mcpu=x86-64", "--device", board.address)["y"]
    assert_close(there, nncc.run(small_cnn(), INPUTS, "-mcpu=x86-64")["y"], tolerance=0)
    assert len(board.clients()) == 1
    assert board.is_clean()


@pytest.mark.parametrize(("command", "said"), [("verify", "agrees"), ("bench", "cortex-a72)")])
def test_an_arm_board_is_asked_for_its_cpu(nncc, board, command, said):
    board.become_arm()
    result = nncc(command, "model.onnx", "--device", board.address)
    assert "has -mcpu=cortex-a72" in result.stderr
    assert said in result.stdout
    assert board.is_clean()


@pytest.mark.parametrize("is_arm", [False, True], ids=["x86", "arm"])
def test_tuning_takes_one_connection_and_says_how_to_build_without_it(nncc, board, is_arm):
    if is_arm:
        board.become_arm()
    report = nncc("tune", "model.onnx", "--device", board.address, "--trials", "14").stdout
    assert "14 trials, 0 failed" in report
    assert all(record["device"].startswith(board.address) for record in records(nncc))
    assert board.is_clean()
    nncc(*shlex.split(report.splitlines()[-1])[1:], "--require-tuned")
    assert len(board.clients()) == 1


def test_devices_share_the_trials(nncc):
    install_adb(nncc, ["one", "two"])
    devices = ["--device", "adb://one", "--device", "adb://two"]
    nncc("tune", nncc.save(small_cnn()), *devices, "--trials", "8", "--threads", "1")
    tried = [record for record in records(nncc) if record["status"] == "ok"]
    shares = [sum(address in record["device"] for record in tried) for address in devices[1::2]]
    assert min(shares) >= 4
    assert "only tune" in nncc("bench", "model.onnx", *devices, status=2).stderr


def test_a_device_that_vanishes_costs_no_finished_trial(nncc, board):
    tuner = start_tuning(nncc, "--device", board.address, "--time", "10m")
    before = records(nncc)
    os.kill(board.clients()[0], signal.SIGKILL)
    assert f"error: the connection to {board.address} was lost" in tuner.communicate()[1]
    assert tuner.returncode == 1
    assert records(nncc)[: len(before)] == before
    assert {record["status"] for record in records(nncc)} == {"ok"}
    wait_until(board.is_clean)


def test_the_other_devices_go_on(nncc, board):
    install_adb(nncc, ["phone"])
    tuner = start_tuning(nncc, "--device", board.address, "--device", "adb://", "--trials", "48")
    os.kill(board.clients()[0], signal.SIGKILL)
    assert "was lost; the other devices go on" in tuner.communicate()[1]
    assert tuner.returncode == 0
    tried = {(str(record["workload"]), str(record["schedule"])) for record in records(nncc)}
    defaults = {workload for workload, _ in tried}
    assert len(tried) == len(defaults) + 48


def test_an_interrupted_run_leaves_nothing_on_the_board(nncc, board):
    tuner = start_tuning(nncc, "--device", board.address, "--time", "10m")
    assert not board.is_clean()
    tuner.terminate()
    tuner.communicate()
    wait_until(board.is_clean)


def test_a_board_that_cannot_run_the_code(nncc, board):
    def error(command, *flags):
        return nncc(command, "model.onnx", "--device", board.address, *flags, status=1).stderr

    assert "cannot run code for aarch64" in error("bench", "-mcpu=cortex-a72")
    assert "cannot run code for cortex-a72" in error("tune", "-mcpu=cortex-a72")
    write_script(board.programs / "cat", "echo 'flags : sse2'")
    assert "must be alike" in error("tune", "--device", "local")
    board.become_arm("armv6l")
    assert "on armv6l, and nncc's targets are" in error("bench")
    assert not (nncc.folder / LOG).exists()


def test_a_board_with_a_32_bit_system(nncc, board):
    board.become_arm("armv7l")
    result = nncc("tune", "model.onnx", "--device", board.address, "--trials", "2")
    assert "0 failed" in result.stdout
    assert "-mcpu=cortex-a72 -mtriple=armv7-unknown-linux-gnueabihf" in result.stdout
    nncc("verify", "model.onnx", "--device", board.address)


@pytest.mark.parametrize(("shell", "box"), [("busybox sh", "busybox"), ("mksh", "toybox")])
def test_the_tools_of_yocto_and_of_android_7_are_enough(nncc, shell, box):
    """The runner arrives in small pieces, as it does over USB."""
    need("busybox", box, shell.split()[0])
    tools = nncc.folder / "tools"
    tools.mkdir()
    for name in ("cat", "chmod", "grep", "ls", "mktemp", "rm", "uname"):
        (tools / name).symlink_to(shutil.which(box))
    # Android 7 has BSD's, and Debian's toybox has none.
    (tools / "dd").symlink_to(shutil.which("busybox"))
    program, *words = shell.split()
    start = f"PATH={tools} {shutil.which(program)} {' '.join(words)}"
    install_adb(nncc, ["phone"], f"dd bs=999 status=none | {start}")
    there = nncc.run(small_cnn(), INPUTS, "-mcpu=x86-64", "--device", "adb://")["y"]
    assert_close(there, nncc.run(small_cnn(), INPUTS, "-mcpu=x86-64")["y"], tolerance=0)
    assert not list(nncc.temporary.glob("nncc.*"))


def test_a_board_has_the_features_that_it_reports(nncc, board):
    """A Snapdragon 845 has no sdot, though LLVM's Cortex-A75 has. This one reports no float16."""
    board.become_arm(answer=cpuinfo([(0x51, 0x803), (0x51, 0x802)]))
    device = ["model.onnx", "--device", board.address]
    assert "has -mcpu=cortex-a75 -mattr=-dotprod,-fullfp16\n" in nncc("verify", *device).stderr
    assert "code for cortex-a53" in nncc("verify", *device, "-mcpu=cortex-a53,cortex-a76").stderr
    build = nncc("tune", *device, "--trials", "0").stdout.splitlines()[-1]
    assert "--threads 1" in build
    assert "come from the tuning log" in nncc(*shlex.split(build)[1:]).stderr

    board.become_arm(answer=cpuinfo([(0x48, 0xD40)], "fp asimd asimddp"), emulated="cortex-a76")
    assert "has -mcpu=generic -mattr=+dotprod\n" in nncc("verify", *device).stderr
    board.become_arm("armv7l", cpuinfo([(0x41, 0xC09)], "half thumb vfp vfpv3 vfpv3d16"))
    assert "has no NEON" in nncc("verify", *device, status=1).stderr


def test_a_board_with_no_room_or_no_folder_for_programs(nncc, board):
    flags = ["model.onnx", "-mcpu=x86-64", "--device", board.address]
    for status in (0, 1):
        only_facts = '[ "$2" = bs=5 ] && exec /bin/dd "$@"'
        write_script(board.programs / "dd", f"{only_facts}\nexit {status}")
        assert "cannot copy the runner" in nncc("bench", *flags, status=1).stderr
    write_script(board.programs / "mktemp", "exit 1")
    assert "no folder where programs" in nncc("bench", *flags, status=1).stderr
    assert board.is_clean()


def test_devices_that_are_not_there(nncc, board):
    closed = f"ssh://127.0.0.1:{free_port()}"
    error = nncc("bench", "model.onnx", "--device", closed, status=1).stderr
    assert "Connection refused" in error
    assert f"cannot connect to {closed}" in error
    install_adb(nncc, ["phone"])
    assert "try: adb devices" in nncc("bench", "model.onnx", "--device=adb://x", status=1).stderr
    nncc.environment["PATH"] = str(nncc.temporary)
    assert "needs adb" in nncc("bench", "model.onnx", "--device=adb://", status=1).stderr
