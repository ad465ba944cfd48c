"""Tuning several models, here and on real Dask workers on loopback."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from clusters import Cluster
from cores import cpuinfo
from harness import make_model, noise, parse_model, small_cnn
from nncc._cluster import shares
from remote import Board, free_port, wait_until

CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def cluster(nncc):
    cluster = Cluster(nncc)
    yield cluster
    cluster.close()


def products(*widths):
    body = " ".join(f"t{i + 1} = MatMul(t{i}, w{i})" for i in range(len(widths) - 1))
    weights = {f"w{i}": noise(*widths[i : i + 2]) for i in range(len(widths) - 1)}
    return make_model(body, {"t0": [40, widths[0]]}, weights, [f"t{len(widths) - 1}"])


def records(nncc):
    log = nncc.folder / "nncc-tuning.jsonl"
    whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return list(map(json.loads, whole_lines))


def tuners_of(worker):
    """The processes that it is measuring with."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == worker.pid and b"--share" in (process / "cmdline").read_bytes():
                found.append(process)
        except OSError:
            continue
    return found


def result_of(tuner):
    output, messages = tuner.communicate(timeout=600)
    assert tuner.returncode == 0, messages
    return json.loads(output)


def test_several_models_share_the_trials_and_the_flags(nncc):
    named = make_model("y = MatMul(x, w)", {"x": ["rows", "k", 64]}, {"w": noise(64, 48)})
    models = [nncc.save(products(64, 96, 32), "a.onnx"), nncc.save(named, "b.onnx"), "a.onnx"]
    flags = ["--dim", "rows=3", "--dim", "k=9", "--trials", 8, "--threads", 1]
    result = json.loads(nncc("tune", *models, *flags, "--json").stdout)
    assert [model["model"] for model in result["models"]] == models
    assert result["trials"] == 8
    assert "no model has 'z'" in nncc("tune", *models, *flags, "--dim=z=1", status=1).stderr
    assert "only tune takes several" in nncc("build", *models, status=2).stderr


def test_a_limit_or_a_state_is_for_the_models_that_have_its_name(nncc):
    counter = parse_model("g (int64 n) => (int64[?] r) { r = Range(a, n, a) }", a=1)
    adder = make_model("t = Add(s, x)  y = Neg(x)", {"s": [2], "x": [2]}, outputs=("t", "y"))
    command = ["tune", nncc.save(counter, "a.onnx"), nncc.save(adder, "b.onnx"), "--trials=0"]
    command += ["--limit=r=5", "--state=t=s", "--json"]
    assert len(json.loads(nncc(*command).stdout)["models"]) == 2
    for flag in ("--limit", "--state"):
        assert f"{flag}: no model has 'z'" in nncc(*command, flag, "z=1", status=1).stderr


@pytest.mark.skipif(len(CPUS) < 2, reason="two workers need a CPU each")
def test_the_work_of_a_killed_worker_is_done_again(nncc, cluster):
    workers = [cluster.add_worker(cpu=cpu) for cpu in CPUS[:2]]
    models = [nncc.save(small_cnn(), "a.onnx"), nncc.save(products(64, 96, 32), "b.onnx")]
    tuner = cluster.tune(*models, "--trials", 40, "--report", "page.html")
    wait_until(lambda: tuner.poll() is not None or (all(map(tuners_of, workers)) and records(nncc)))
    assert tuner.poll() is None, "records come while the work goes on"
    workers[0].kill()
    result = result_of(tuner)
    assert (result["trials"], result["failures"]) == (40, 0)
    assert [(each["model"], each["threads"]) for each in result["models"]] == [
        (m, 1) for m in models
    ]
    assert (nncc.folder / "page.html").exists()
    for model in models:
        assert {k["schedule_source"] for k in nncc.build(model)["kernels"]} == {"measured"}


def test_workers_on_the_same_cpus_measure_one_thing_at_a_time(nncc, cluster):
    workers = [cluster.add_worker(), cluster.add_worker()]
    models = [nncc.save(products(32, 16 * i), f"{i}.onnx") for i in range(1, 5)]
    tuner, most = cluster.tune(*models, "--trials", 8, "--threads", 1), 0
    while tuner.poll() is None:
        first, second = ([p for w in workers for p in tuners_of(w)] for _ in range(2))
        most = max(most, len(set(first) & set(second)))
        time.sleep(0.02)
    assert (result_of(tuner)["trials"], most) == (8, 1)


def test_a_worker_gets_only_work_for_its_cpu(nncc, cluster):
    board = Board(nncc)
    try:
        board.become_arm()
        cluster.add_worker()
        cluster.add_worker(NNCC_DEVICE=board.address)
        model, flags = nncc.save(products(16, 16)), ["--trials", 1, "--threads", 1]
        result = result_of(cluster.tune(model, "-mcpu=x86-64-v3,cortex-a72", *flags))
        assert sorted(each["cpu"] for each in result["models"]) == ["cortex-a72", "x86-64-v3"]
        assert {(r["target"].split()[1], r["device"].split()[0]) for r in records(nncc)} == {
            ("x86-64-v3", "local"),
            ("cortex-a72", board.address),
        }
        flags += ["--cluster", cluster.address, "-mcpu=cortex-a53"]
        error = nncc("tune", model, *flags, status=1).stderr
        assert "no worker can measure cortex-a53" in error and "it has cortex-a72" in error
    finally:
        board.close()


def test_a_workers_device_may_lack_what_its_name_implies(nncc, cluster):
    board = Board(nncc)
    try:
        board.become_arm(answer=cpuinfo([(0x51, 0x802)]))
        cluster.add_worker(NNCC_DEVICE=board.address)
        flags = ["--trials", 1, "--cluster", cluster.address]
        report = nncc("tune", nncc.save(products(16, 16)), *flags).stdout
        assert "-mcpu=cortex-a75 -mattr=-dotprod" in report.splitlines()[-1]
    finally:
        board.close()


def test_a_lost_device_ends_the_run_and_keeps_the_records(nncc, cluster):
    board = Board(nncc)
    try:
        cluster.add_worker(NNCC_DEVICE=board.address)
        tuner = cluster.tune(nncc.save(small_cnn()), "--trials", 10000, "--threads", 1)
        wait_until(lambda: tuner.poll() is not None or records(nncc))
    finally:
        board.close()
    os.kill(board.clients()[-1], signal.SIGKILL)
    _, messages = tuner.communicate(timeout=600)
    assert tuner.returncode == 1 and "no worker is left" in messages
    assert records(nncc)


def test_a_scheduler_that_is_not_there(nncc):
    address = f"tcp://127.0.0.1:{free_port()}"
    error = nncc("tune", nncc.save(products(8, 8)), "--cluster", address, status=1).stderr
    assert f"cannot reach a Dask scheduler at '{address}'" in error


@pytest.mark.parametrize("stations", [1, 2, 3, 5, 50])
def test_shares_cover_each_routine_once_and_keep_the_budget(stations):
    models = [{0: 0.4, 2: 0.1, 5: 0.1}, {1: 0.05}, {0: 0.2, 1: 0.15}]
    parts = shares.cut(models, stations)
    taken = sorted((part.model, routine) for part in parts for routine in part.routines)
    assert taken == [(i, routine) for i, model in enumerate(models) for routine in model]
    assert len(parts) == min(max(stations, 3), 6)
    assert sum(shares.trial_counts(parts, 7)) == 7
    assert sum(shares.portions_of_time(parts, stations)) == pytest.approx(min(stations, 6))
