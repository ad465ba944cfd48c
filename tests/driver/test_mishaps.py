"""A hostile machine: the result is right or the error clear, and nothing is harmed or left."""

import fcntl
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from harness import PROGRAM, assert_close, make_model, noise, onnx_runtime

X, W = noise(4, 64), noise(64, 64, seed=1)
LOG = "nncc-tuning.jsonl"
PAGE = resource.getpagesize()
BUILD = ["build", "model.onnx", "--name", "net"]
RUN = ["run", "model.onnx", "--feed", "in.npz"]
TUNE = ["tune", "model.onnx", "--threads=1"]


@pytest.fixture(autouse=True)
def product(nncc):
    nncc.save(make_model("y = MatMul(x, w)", {"x": X}, {"w": W}))
    np.savez(nncc.folder / "in.npz", x=X)


def negations(*lengths):
    """A quick kernel for each length."""
    body = " ".join(f"y{n} = Neg(x{n})" for n in lengths)
    return make_model(body, {f"x{n}": [n] for n in lengths}, outputs=[f"y{n}" for n in lengths])


def contents(folder):
    return {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}


def records(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def entries(cache):
    return set(cache.glob("kernels/*.nncc-kernel"))


def refusal(result):
    """The one line that says what is wrong."""
    assert result.returncode == 1, result.stderr
    (line,) = [line for line in result.stderr.splitlines() if "error" in line.lower()]
    assert line.startswith("error: ")
    return line


def wait_until(condition):
    """Looks often, so that it sees a short-lived process."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextmanager
def started(nncc, *arguments):
    with subprocess.Popen(
        [PROGRAM, *arguments],
        cwd=nncc.folder,
        env=nncc.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore this.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def end_of(process):
    """Returns only once its children have ended too, since they share its standard error."""
    _, messages = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, stderr=messages)


class Disk:
    """A tmpfs in a mount namespace that `shell` holds, which /proc shows to other processes."""

    def __init__(self, shell, mount_point):
        self.shell, self.mount_point = shell, mount_point
        self.path = Path(f"/proc/{shell.pid}/root{mount_point}")

    def mount(self, flags):
        command = f"mount {flags} none {shlex.quote(str(self.mount_point))}; echo $?\n"
        with suppress(BrokenPipeError):
            self.shell.stdin.write(command.encode())
        return self.shell.stdout.readline() == b"0\n"

    def leave_free(self, room):
        filler = self.path / "filler"
        filler.write_bytes(b"")
        filler.write_bytes(bytes(shutil.disk_usage(self.path).free - room))


@pytest.fixture
def disk(nncc):
    (nncc.folder / "disk").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh"]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        disk = Disk(shell, nncc.folder / "disk")
        if not disk.mount("-t tmpfs -o size=1m"):
            pytest.skip("this user cannot mount a tmpfs in a namespace")
        yield disk
        assert not list(disk.path.rglob(".nncc-*"))


def run_with_ever_more_room(nncc, disk, arguments, check):
    """So that the disk fills up at each stage of the command, until it has enough."""
    for room in range(0, 512 << 10, 24 << 10):
        disk.leave_free(room)
        result = nncc(*arguments, status=None)
        if result.returncode == 0:
            assert room > 0
            return
        assert any(cause in refusal(result) for cause in ("No space left", "disk seems full"))
        check()
    pytest.fail(result.stderr)


@pytest.mark.parametrize(
    "flags", [[], ["--emit=shared", "--weights=external", "-mtriple=x86_64-windows-msvc"]]
)
def test_a_full_output_folder_keeps_the_earlier_build(nncc, disk, flags):
    out = disk.path / "out"
    nncc("build", nncc.save(negations(1), "other.onnx"), "--name", "net", "-o", out)
    before = contents(out)

    def check():
        assert contents(out) == before

    run_with_ever_more_room(nncc, disk, [*BUILD, "-o", out, *flags], check)


def test_a_full_temporary_folder(nncc, disk):
    nncc.environment["TMPDIR"] = str(disk.path)
    disk.leave_free(0)
    nncc(*BUILD, "--cache-size=0")
    for command in (["bench", "model.onnx"], ["verify", "model.onnx"], TUNE):
        assert "No space left" in refusal(nncc(*command, status=1))
    nncc(*TUNE, "--estimate", "--trials=1")
    assert {record["status"] for record in records(nncc.folder / LOG)} == {"ok"}

    def check():
        assert not (nncc.folder / "y.npy").exists()

    run_with_ever_more_room(nncc, disk, [*RUN, "--save", "y.npy"], check)
    assert_close(np.load(nncc.folder / "y.npy"), X @ W, 1e-4)


def test_other_files_on_a_full_disk_stay_as_they_were(nncc, disk):
    nncc(*TUNE, "--trials=0")
    old, new = disk.path / "old.npz", disk.path / "new"
    old.touch()
    earlier = disk.path / "earlier.npz"
    shutil.copy(nncc.folder / "in.npz", earlier)
    disk.leave_free(0)
    for *command, file in (
        [*RUN, "--save", earlier],
        [*BUILD, "--depfile", old],
        ["inspect", "model.onnx", "--report", old],
        ["log", "merge", "-o", new],
    ):
        assert f"cannot write '{file}': No space left" in refusal(nncc(*command, file, status=1))
    assert earlier.read_bytes() == (nncc.folder / "in.npz").read_bytes()
    assert not old.read_bytes()
    assert not new.exists()
    assert not contents(nncc.folder / "nncc-out")
    assert "will not be cached" in nncc("verify", "model.onnx", "--cache-dir", disk.path).stderr


def test_a_full_disk_tears_no_line_of_the_log(nncc, disk):
    log = disk.path / LOG
    log.write_text("\n" * (PAGE - 20))
    disk.leave_free(0)
    assert "No space left" in refusal(nncc(*TUNE, "--tuning-log", log, status=1))
    assert log.read_text() == "\n" * (PAGE - 20)


def test_a_limit_on_file_sizes(nncc):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    for command in (BUILD, [*TUNE, "--estimate"]):
        result = nncc(*command, "--cache-size=0", status=1, preexec_fn=limit)
        assert "limit on file sizes" in refusal(result)


def test_a_full_or_closed_standard_stream(nncc):
    def to_full_device():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    assert "cannot write" in refusal(nncc(*RUN, status=1, preexec_fn=to_full_device))
    nncc(*TUNE, "--trials=0", status=1, preexec_fn=lambda: os.closerange(0, 3))
    assert len(records(nncc.folder / LOG)) == 1


def test_a_reader_that_has_left_gets_no_message(nncc):
    def to_closed_pipe():
        reading, writing = os.pipe()
        os.close(reading)
        os.dup2(writing, 1)

    assert nncc(*RUN, "-q", status=1, preexec_fn=to_closed_pipe).stderr == ""


def test_read_only_folders(nncc, disk):
    nncc(*TUNE, "--trials=0")
    for name in ("model.onnx", "in.npz", LOG):
        shutil.copy(nncc.folder / name, disk.path)
    assert disk.mount("-o remount,ro")
    options = {"preexec_fn": lambda: os.chdir(disk.path)}
    for command in (
        BUILD,
        [*BUILD, "-o", disk.path],
        TUNE,
        [*RUN, "--save", "y.npy"],
        ["log", "prune", "-o", disk.path / "new"],
    ):
        assert "Read-only file system" in refusal(nncc(*command, status=1, **options))
    for command in (RUN, ["inspect", "model.onnx"], ["log", "show"]):
        nncc(*command, **options)
    assert "will not be cached" in nncc("verify", "model.onnx", "--cache-dir=.", **options).stderr
    nncc.environment["TMPDIR"] = str(disk.path)
    assert "set TMPDIR" in nncc(*RUN, status=1).stderr


def test_no_home(nncc):
    for name in ("HOME", "XDG_CACHE_HOME"):
        nncc.environment.pop(name, None)
    before = contents(nncc.folder)
    assert not nncc("verify", "model.onnx").stderr
    assert contents(nncc.folder) == before


def test_a_link_is_written_through(nncc):
    (nncc.folder / "real.npy").touch()
    (nncc.folder / "link.npy").symlink_to("real.npy")
    nncc(*RUN, "--save", "link.npy")
    assert_close(np.load(nncc.folder / "real.npy"), X @ W, 1e-4)


def test_damaged_cache_entries_are_made_again(nncc):
    model, cache = negations(*range(1, 8)), nncc.folder / "cache"
    nncc.build(model, "--cache-dir", cache)
    built, cached = contents(nncc.folder / "out"), contents(cache / "kernels")
    cut, empty, flipped, first, second, folder, foreign = sorted(entries(cache))
    cut.write_bytes(cached[cut.name][:-1])
    empty.write_bytes(b"")
    damaged = bytearray(cached[flipped.name])
    damaged[len(damaged) // 2] ^= 1
    flipped.write_bytes(damaged)
    first.write_bytes(cached[second.name])
    second.write_bytes(cached[first.name])
    for path in (folder, foreign):
        path.unlink()
        path.mkdir()
    (foreign / "kept").touch()
    (cache / "kernels" / "nncc-usage").write_text("damaged")

    nncc.build(model, "--cache-dir", cache)
    assert contents(nncc.folder / "out") == built
    assert all(path.read_bytes() == cached[path.name] for path in entries(cache) - {foreign})
    assert (foreign / "kept").exists()


def test_another_halide_has_cache_entries_of_its_own(nncc):
    cache, other = nncc.folder / "cache", nncc.folder / "libHalide.so"
    (halide,) = [Path(w) for w in nncc.tool("ldd", PROGRAM).split() if "/libHalide" in w]
    build_id = bytes.fromhex(nncc.tool("readelf", "-n", halide).split("Build ID:")[1].split()[0])
    other.write_bytes(halide.read_bytes().replace(build_id, build_id[::-1]))
    counts = []
    for settings in ({}, {}, {"LD_PRELOAD": "./libHalide.so"}, {"HL_DEBUG_CODEGEN": "0"}):
        nncc.environment |= settings
        nncc.build(negations(1), "--cache-dir", cache)
        counts.append(len(entries(cache)))
    assert counts == [counts[0] * n for n in (1, 1, 2, 3)]
    other.unlink()


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_else(nncc):
    cache = nncc.folder / "cache"

    def build(length, size="16K"):
        """Returns the new entries. Each takes a block of 4K."""
        before = entries(cache)
        nncc.build(negations(length), "--cache-dir", cache, "--cache-size", size)
        return entries(cache) - before

    assert not build(1, "0")
    assert not cache.exists()
    kept = build(1)
    foreign = [cache / "a", *(cache / "kernels" / name for name in ("0" * 32, "a.nncc-kernel"))]
    for path in foreign:
        path.write_bytes(bytes(20_000))
        os.utime(path, (0, 0))
    dropped = build(2) | build(3)
    kept |= build(4)
    assert not build(1)
    assert len(dropped) == 2
    assert entries(cache) > dropped
    kept |= build(5)
    assert entries(cache) == kept | {foreign[-1]}
    assert all(path.exists() for path in foreign)


def test_builds_share_a_cache_that_is_too_small(nncc):
    model = nncc.save(negations(1, 2, 3))
    flags = ["--cache-dir=cache", "--cache-size=8K"]
    with (
        started(nncc, "build", model, "-o", "a", *flags) as first,
        started(nncc, "build", model, "-o", "b", *flags) as second,
    ):
        for result in (end_of(first), end_of(second)):
            assert result.returncode == 0
            assert "warning" not in result.stderr
    nncc("build", model, "-o", "c", *flags)
    assert contents(nncc.folder / "a") == contents(nncc.folder / "b") == contents(nncc.folder / "c")
    assert len(entries(nncc.folder / "cache")) in (1, 2)


@contextmanager
def locked(folder):
    """As by a build that is moving its files in."""
    folder.mkdir(exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def staged(folder):
    return len(list(folder.glob(".nncc-*/netConfig.cmake")))


def test_builds_into_one_folder_take_turns(nncc):
    models = ["model.onnx", nncc.save(negations(1), "other.onnx")]
    for i, model in enumerate(models):
        nncc("build", model, "--name", "net", "-o", i)
    out = nncc.folder / "nncc-out"
    with ExitStack() as running:
        with locked(out):
            builds = []
            for model in models:
                builds.append(running.enter_context(started(nncc, "build", model, "--name", "net")))
                # The first one's files must survive the second one's search for leftovers.
                wait_until(lambda: staged(out) == len(builds))
            assert not (out / "net.h").exists()
        assert [end_of(build).returncode for build in builds] == [0, 0]
    assert contents(out) in [contents(nncc.folder / name) for name in "01"]


def children(process):
    assert process.poll() is None
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(word) for word in listing.read_text().split()]


def kill_a_child(process, number=signal.SIGKILL):
    """One that is still at work."""

    def attempt():
        for child in children(process):
            with suppress(ProcessLookupError, FileNotFoundError):
                os.kill(child, signal.SIGSTOP)
                stat = Path(f"/proc/{child}/stat")
                while (state := stat.read_text().rpartition(") ")[2][0]) not in "TZX":
                    time.sleep(0.001)
                if state == "T":
                    os.kill(child, number)
                    os.kill(child, signal.SIGCONT)
                    return True
        return False

    wait_until(attempt)


def test_the_job_of_a_killed_worker_is_done_again(nncc):
    with started(nncc, *BUILD, "--cache-size=0") as build:
        kill_a_child(build)
        result = end_of(build)
    assert result.returncode == 0
    assert "warning: a worker process was killed" in result.stderr
    nncc(*BUILD, "-o", "calm")
    assert contents(nncc.folder / "nncc-out") == contents(nncc.folder / "calm")


def test_a_job_that_is_killed_twice_is_no_bug(nncc):
    with started(nncc, *BUILD, "--cache-size=0") as build:
        kill_a_child(build)
        assert "warning" in build.stderr.readline()
        kill_a_child(build)
        assert "out of memory" in refusal(end_of(build))
    assert not (nncc.folder / "nncc-out").exists()


@pytest.mark.parametrize(
    ("body", "template"),
    [
        ("y = MatMul(x, w)", "matmul"),
        ("s = MatMul(x, z)  p = Softmax(s)  y = MatMul(p, z)", "attention"),
    ],
)
def test_a_schedule_that_fails_to_compile_gives_way_to_the_next(nncc, body, template):
    inputs = {"x": X, "z": W / 8}
    model = make_model(body, inputs, {"w": W})
    nncc.save(model)
    np.savez(nncc.folder / "in.npz", **inputs)
    command = [*RUN, "--save", "out.npz", "--cache-size=0"]
    with started(nncc, *command) as strict:
        kill_a_child(strict, signal.SIGABRT)
        assert end_of(strict).returncode == 70
    del nncc.environment["NNCC_STRICT"]
    with started(nncc, *command) as lenient:
        kill_a_child(lenient, signal.SIGABRT)
        result = end_of(lenient)
    assert result.returncode == 0, result.stderr
    assert f"warning: the {template} schedule of" in result.stderr
    (expected,) = onnx_runtime(model).run(None, inputs)
    assert_close(np.load(nncc.folder / "out.npz")["y"], expected, 1e-4)


def test_a_killed_model_is_no_bug(nncc):
    def kill_runner():
        for child in children(bench):
            with suppress(ProcessLookupError, FileNotFoundError):
                if Path(f"/proc/{child}/comm").read_text() == "runner\n":
                    os.kill(child, signal.SIGKILL)
                    return True
        return False

    with started(nncc, "bench", "model.onnx", "--threads=1") as bench:
        wait_until(kill_runner)
        assert "stopped by signal 9" in refusal(end_of(bench))
    assert not contents(nncc.temporary)


def test_a_killed_worker_fails_no_trial(nncc):
    with started(nncc, *TUNE, "--estimate", "--trials=2") as tuner:
        wait_until(lambda: (nncc.folder / LOG).exists() and (nncc.folder / LOG).read_text())
        kill_a_child(tuner)
        assert end_of(tuner).returncode == 0
    assert {record["status"] for record in records(nncc.folder / LOG)} == {"ok"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_signal_ends_all_processes_and_harms_nothing(nncc, number):
    out, log = nncc.folder / "nncc-out", nncc.folder / LOG
    nncc("build", nncc.save(negations(1), "other.onnx"), "--name", "net")
    before = contents(out)
    for command, is_under_way in (
        (BUILD, lambda: staged(out)),
        (["bench", "model.onnx"], lambda: list(nncc.temporary.glob(".nncc-*/runner"))),
        (TUNE, lambda: log.exists() and log.read_text().endswith("\n")),
    ):
        with locked(out), started(nncc, *command) as process:
            wait_until(is_under_way)
            process.send_signal(number)
            assert end_of(process).returncode == -number
    assert contents(out).items() >= before.items()
    assert records(log)
    assert bool(list(nncc.folder.rglob(".nncc-*"))) == (number == signal.SIGKILL)
    if number == signal.SIGKILL:
        # The next command that writes in a folder clears it.
        with started(nncc, *BUILD) as build:
            assert end_of(build).returncode == 0
        nncc(*RUN)


@pytest.mark.parametrize("name", ["mön 模型", os.fsdecode(b"-caf\xe9")], ids=["utf8", "latin1"])
def test_odd_letters_in_every_path(api, nncc, monkeypatch, name):
    folder = nncc.folder / name
    folder.mkdir()
    model = Path(shutil.copy(nncc.folder / "model.onnx", folder / f"{name}.onnx"))
    shutil.copy(nncc.folder / "in.npz", folder)
    log, saved = folder / f"{name}.jsonl", folder / f"{name}.npz"
    nncc.environment["TMPDIR"] = name
    monkeypatch.setenv("TMPDIR", name)
    flags = ["--cache-dir", folder, "--tuning-log", log, "--threads=1"]
    nncc("tune", model, "--trials=0", *flags)
    nncc("run", model, "--feed", folder / "in.npz", "--save", saved, "--require-tuned", *flags)
    assert_close(np.load(saved)["y"], X @ W, 1e-4)
    nncc("inspect", model, "--report", folder / "report.html", *flags)
    nncc("log", "merge", log, "-o", folder / "merged")
    assert records(folder / "merged") == records(log)
    built = api.build(model, output_dir=folder, emit="shared", cache_dir=folder, cache_size="1M")
    assert built.library.exists()


def test_cmake_in_a_folder_with_odd_letters(nncc):
    source = nncc.folder / "mön 模型"
    nncc("build", "model.onnx", "--name", "given", "-o", source)
    shutil.copy(nncc.folder / "model.onnx", source / "mön 模型.onnx")
    (source / "app.c").write_text("""#include "given.h"
        #include "made.h"
        int main(void) { return !given_info() || !made_info(); }""")
    (source / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
        project(app C)
        find_package(nncc REQUIRED)
        nncc_add_model(made MODEL "mön 模型.onnx" OPTIONS --cache-size=0)
        find_package(given CONFIG REQUIRED PATHS .)
        add_executable(app app.c)
        target_link_libraries(app PRIVATE made given::given)""")
    cmake, binary = "cmake", source / "b"
    nncc.tool(cmake, "-S", source, "-B", binary, "-G", "Ninja", f"-Dnncc_DIR={PROGRAM.parent}")
    assert "with nncc" in nncc.tool(cmake, "--build", binary)
    nncc.tool(binary / "app")
    assert "with nncc" not in nncc.tool(cmake, "--build", binary)
