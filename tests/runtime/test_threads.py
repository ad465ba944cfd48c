"""The thread pool: its protocol, its signals, and how many threads it takes by default."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cores import A53, A55, A76, cpuinfo
from harness import ROOT, small_cnn
from platforms import PLATFORMS, PRETEND
from system_programs import need

HERE = Path(__file__).parent


def compile_checker(nncc, *flags):
    source = HERE / "pool_interleavings.cpp"
    quiet = ["-U_FORTIFY_SOURCE", "-Wno-unknown-attributes", "-Wno-ignored-attributes"]
    nncc.tool("clang++", "-std=c++20", "-O2", *quiet, *flags, "-I", ROOT, source)


@pytest.mark.parametrize(
    ("system", "scenarios"),
    [("LINUX", ["2 sleep", "1 spin"]), ("APPLE", ["1 sleep"]), ("WINDOWS", ["1 sleep"])],
)
def test_no_interleaving_hangs_or_loses_a_wake_up(nncc, system, scenarios):
    compile_checker(nncc, f"-DCHECK_{system}")
    for scenario in scenarios:
        answer = nncc.tool("./a.out", *scenario.split())
        assert int(re.fullmatch(r"no fault in (\d+) states\n", answer)[1]) > 10_000


@pytest.mark.parametrize(
    ("right", "wrong", "jobs", "fault"),
    [
        # A flag in place of the counter. With no job at all, only stopping can hang.
        ("wake_ups + 1", "0", 0, "a hang"),
        ("state != job_;", "state < job_;", 1, "a job ends while a helper is at work"),
    ],
    ids=["flag", "no-wait"],
)
def test_the_checker_finds_a_planted_fault(nncc, right, wrong, jobs, fault):
    pool = Path("runtime/pool.h")
    text = (ROOT / pool).read_text()
    assert text.count(right) == 1
    (nncc.folder / pool).parent.mkdir(parents=True)
    (nncc.folder / pool).write_text(text.replace(right, wrong))
    compile_checker(nncc, "-I.")
    command = [nncc.folder / "a.out", str(jobs), "sleep"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stdout.startswith(fault)


def test_the_pool_is_clean_under_thread_sanitizer(nncc):
    source = HERE / "pool_races.cpp"
    nncc.tool("clang++", "-std=c++20", "-O1", "-fsanitize=thread", "-I", ROOT, source)
    assert nncc.tool("./a.out") == "4000 4000 4000"


@pytest.mark.parametrize("name", ["glibc", "musl", "aarch64", "armv7"])
def test_a_program_that_uses_sigwait_lives(nncc, name):
    platform = PLATFORMS[name]
    nncc.build(small_cnn(), *platform.flags)
    platform.link(nncc, HERE / "signals.c", *PRETEND, *platform.libraries)
    program = ["env", "PRETEND_CPUS=15", *platform.emulator, platform.program]
    if platform.emulator:
        assert nncc.tool(*program) == "alive\n"
        return
    names = ["ILL", "TRAP", "BUS", "FPE", "KILL", "SEGV", "STOP", "SYS"]
    open_signals = "".join(f"{signal.Signals['SIG' + name].value} " for name in names)
    assert nncc.tool(*program, "masks").splitlines() == [open_signals, open_signals, "alive"]


DEFAULTS = """
    #include <stdio.h>
    #include "net.h"
    static float x[NET_INPUT0_ELEMENTS], y[NET_OUTPUT0_ELEMENTS];
    static void count_threads(void *threads, int32_t count, nncc_task task, void *closure) {
      *(int *)threads = count;
      while (count > 0) task(closure, --count);
    }
    int main(void) {
      int threads = 1;
      net_options options = NET_OPTIONS_INIT;
      options.parallel_for = count_threads;
      options.pool = &threads;
      net_context *context;
      if (net_create(&options, &context) || net_run(context, x, y)) return 1;
      printf("%d %s", threads, net_cpu(context));
      return 0;
    }"""


def defaults_on(nncc, emulator, text, capacities=(), mask=0xFF):
    """The threads and the CPU that a library takes on a machine with this /proc/cpuinfo."""
    root = nncc.folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    (root / "proc").mkdir(parents=True)
    (root / "proc/cpuinfo").write_text(text)
    for number, capacity in enumerate(capacities):
        folder = root / f"sys/devices/system/cpu/cpu{number}"
        folder.mkdir(parents=True)
        (folder / "cpu_capacity").write_text(f"{capacity}\n")
    answer = nncc.tool("env", "PRETEND_ROOT=root", f"PRETEND_CPUS={mask}", *emulator, "./app")
    threads, cpu = answer.split()
    return int(threads), cpu


def link_defaults(nncc, platform, *flags):
    nncc.build(small_cnn(), *flags)
    (nncc.folder / "app.c").write_text(DEFAULTS)
    platform.link(nncc, "app.c", *PRETEND, *platform.libraries)


@pytest.mark.parametrize("name", ["aarch64", "armv7"])
def test_default_threads_leave_out_little_cores(nncc, name):
    platform = PLATFORMS[name]
    link_defaults(nncc, platform, *platform.flags)

    def threads(*arguments, **options):
        return defaults_on(nncc, platform.emulator, *arguments, **options)[0]

    assert threads(cpuinfo([A55] * 6 + [A76] * 2)) == 2
    assert threads(cpuinfo([A76] * 3 + [A55] * 5)) == 3
    # Snapdragon 845, and Tensor, whose middle cores have less than half the speed of its best.
    assert threads(cpuinfo([(0x51, 0x803)] * 4 + [(0x51, 0x802)] * 4)) == 4
    tensor = cpuinfo([A55] * 4 + [A76] * 2 + [(0x41, 0xD44)] * 2)
    assert threads(tensor, [160] * 4 + [498] * 2 + [1024] * 2) == 4
    # Cores of one kind, at two clock rates.
    assert threads(cpuinfo([A53] * 8), [750] * 4 + [1024] * 4) == 8
    # Only the scheduler knows that these are little.
    assert threads(cpuinfo([(0x61, 0x24)] * 2 + [(0x61, 0x25)] * 6), [440] * 2 + [1024] * 6) == 6
    assert threads(cpuinfo([A55] * 4 + [A76] * 4), mask=0b0111) == 3
    assert threads(cpuinfo([A55] * 4 + [A76] * 4), mask=0b1100_0111) == 2
    assert threads(cpuinfo([A55] * 16 + [A76] * 5), mask=2**21 - 1) == 5
    old_kernel = "".join(f"processor\t: {i}\n" for i in range(7)) + cpuinfo([A53], first=7)
    assert threads(old_kernel) == 8
    assert threads("") == 8


def test_instructions_choose_the_code_and_then_the_kind_of_core(nncc):
    platform = PLATFORMS["aarch64"]
    link_defaults(nncc, platform, "-mcpu=cortex-a53,cortex-a72,cortex-a76")

    def chosen(emulated, cores):
        return defaults_on(nncc, platform.on(emulated).emulator, cpuinfo(cores))[1]

    assert chosen("cortex-a76", [A55] * 8) == "cortex-a76"
    assert chosen("cortex-a72", [A53] * 8) == "cortex-a53"
    assert chosen("cortex-a72", [(0x51, 0x801)] * 8) == "cortex-a53"
    # HiSilicon's large cores have the numbers of Arm's small ones.
    assert chosen("cortex-a72", [(0x48, 0xD01)] * 8) == "cortex-a72"
    assert chosen("cortex-a72", [A53] * 30 + [(0x41, 0xD08)]) == "cortex-a72"


def test_what_apples_systems_report(nncc):
    nncc.tool("clang++", "-std=c++20", "-I", ROOT, HERE / "apple_answers.cpp")

    def threads(*levels):
        answers = ["hw.activecpu=24", f"hw.nperflevels={len(levels)}"]
        for level, (name, count) in enumerate(levels):
            answers += [f"hw.perflevel{level}.logicalcpu={count}"]
            answers += [f"hw.perflevel{level}.name={name}"] if name else []
        return int(nncc.tool("./a.out", *answers).split()[0])

    assert threads(("Performance", 8), ("Efficiency", 2)) == 8
    assert threads(("Super", 6), ("Performance", 12)) == 18
    assert threads(("Super", 2), ("Performance", 4), ("Efficiency", 6)) == 6
    assert threads((None, 4), (None, 4)) == 4
    assert threads() == 24

    def state(has_avx512, darwin):
        answers = [f"hw.optional.avx512f={has_avx512}", f"kern.osrelease={darwin}"]
        return nncc.tool("./a.out", *answers).split()[-1]

    assert [state(1, darwin) for darwin in ("19.5.0", "21.3.0", "24.0.0")] == ["e0"] * 3
    assert [state(1, "19.6.0"), state(1, "21.2.0"), state(0, "24.0.0")] == ["0"] * 3


def test_what_apples_systems_report_on_arm(nncc):
    need("aarch64-linux-gnu-g++")  # For its headers.
    compiler = ["clang++", "--target=aarch64-linux-gnu", "-std=c++20", "-static"]
    nncc.tool(*compiler, "-I", ROOT, HERE / "apple_answers.cpp")

    def found(**features):
        answers = [f"hw.optional.arm.FEAT_{name}={value}" for name, value in features.items()]
        return nncc.tool("qemu-aarch64", "./a.out", *answers)

    assert found() == "dotprod=0 i8mm=0"
    assert found(DotProd=1, I8MM=0) == "dotprod=1 i8mm=0"
    assert found(DotProd=1, I8MM=1) == "dotprod=1 i8mm=1"
