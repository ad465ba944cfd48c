"""The boards, and how a run on one is traced."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
BASE_FEATURES = "fp asimd evtstrm crc32 cpuid"
V82_FEATURES = BASE_FEATURES + " atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


@dataclass(frozen=True)
class Board:
    name: str
    cpu: str
    part: str
    features: str
    gigahertz: float
    # Flags for llvm-mca. LLVM rates Cortex-A76 as an A57; Neoverse N1 is the same core.
    pipeline: str
    # KiB and ways of each level.
    caches: tuple[tuple[int, int], ...]
    # Cycles for a line read from memory. Set from one core's rough bandwidth: 4 and 11 GB/s.
    read_cycles: float
    # Cycles for a line brought into L1, and for one written to memory. These two were
    # fitted to ncnn's published times for 18 networks.
    fill_cycles: float
    write_cycles: float


BOARDS = {
    board.name: board
    for board in [
        Board("pi4", "cortex-a72", "0xd08", BASE_FEATURES, 1.8, "-mcpu=cortex-a72",
              ((32, 2), (1024, 16)), 28, 5.25, 56),
        Board("pi5", "cortex-a76", "0xd0b", V82_FEATURES, 2.4, "-mcpu=neoverse-n1 -dispatch=4",
              ((64, 4), (512, 8), (2048, 16)), 14, 0, 22),
    ]
}  # fmt: skip


def file_system(board: Board, home: Path) -> Path:
    """What engines read to choose their kernels and blocks. qemu lays it over the host's."""
    root = home / board.name
    if root.exists():
        return root
    cores = range(4)
    files = {f"sys/devices/system/cpu/{name}": "0-3" for name in ("possible", "present", "online")}
    files["proc/cpuinfo"] = "".join(
        f"processor\t: {core}\nBogoMIPS\t: 108.00\nFeatures\t: {board.features}\n"
        "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
        f"CPU part\t: {board.part}\nCPU revision\t: 1\n\n"
        for core in cores
    )
    levels = [(1, "Data"), (1, "Instruction"), (2, "Unified"), (3, "Unified")]
    for core in cores:
        for index, (level, kind) in enumerate(levels):
            size = board.caches[level - 1][0] if level <= len(board.caches) else 0
            sharers = "f" if level >= len(board.caches) else f"{1 << core:x}"
            facts = {"level": level, "type": kind, "size": f"{size}K", "shared_cpu_map": sharers}
            folder = f"sys/devices/system/cpu/cpu{core}/cache/index{index}"
            files |= {f"{folder}/{name}": str(fact) for name, fact in facts.items()}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n")
    for name in ("lib", "usr"):
        (root / name).symlink_to(home / "root" / name)
    return root


def trace(board: Board, home: Path, command: list[str], out: Path, given: bytes = b"") -> bytes:
    """Writes OUT.blocks and OUT.windows, and returns what the program printed."""
    plugin = out.with_name("trace.so")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "trace.c", "-o", plugin], check=True)
    caches = [f"l{level}={kib}:{ways}" for level, (kib, ways) in enumerate(board.caches, 1)]
    qemu = ["qemu-aarch64", "-cpu", board.cpu, "-L", str(file_system(board, home))]
    qemu += ["-plugin", ",".join([f"./{plugin.name}", f"out={out.name}", *caches])]
    environment = {"PYTHONPATH": str(home / "site"), "PATH": os.environ["PATH"]}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output([*qemu, *command], cwd=out.parent, env=environment, input=given)
