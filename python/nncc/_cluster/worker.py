"""What runs on a Dask worker. NNCC_DEVICE names its attached device, if it has one."""

import asyncio
import fcntl
import hashlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Reschedule, Worker, WorkerPlugin, get_worker

from .. import _program


def device() -> str:
    return os.environ.get("NNCC_DEVICE") or "local"


def instruments() -> list[str]:
    """What a measurement here must have to itself."""
    if device() != "local":
        return [f"{socket.gethostname()} {device()}"]
    return [f"{socket.gethostname()} cpu {cpu}" for cpu in sorted(os.sched_getaffinity(0))]


@contextmanager
def exclusive_use() -> Iterator[list[int]]:
    """Waits for the machine's other workers, and gives the files whose locks keep them out."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc" / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        names = [hashlib.sha256(name.encode()).hexdigest()[:16] for name in instruments()]
        locks = [stack.enter_context((folder / name).open("a")) for name in names]
        for lock in locks:
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield [lock.fileno() for lock in locks]


class Offers(WorkerPlugin):
    """Gives each worker, also a later one, a Dask resource for each setting it can measure.

    The plugin's name is a resource too, which every share takes, so that they run one at a time.
    """

    def __init__(self, name: str, version: str, wishes: Sequence[Sequence[str]]) -> None:
        self.name = name
        self.version = version
        self.wishes = wishes
        # By wish, a setting or the reason why there is none.
        self.settings: dict[int, str] = {}
        self.reasons: dict[int, str] = {}
        self.has_given_up = False

    def resource(self, setting: str) -> str:
        return f"{self.name} {setting}"

    def probe(self) -> None:
        for index, flags in enumerate(self.wishes):
            try:
                if (own := _program.version()) != self.version:
                    raise _program.Error(f"it has nncc {own}, and not {self.version}")
                self.settings[index] = _program.run(["offer", "--device", device(), *flags]).strip()
            except _program.Error as error:
                self.reasons[index] = error.message

    async def offer(self, worker: Worker, amount: int) -> None:
        names = [self.name, *map(self.resource, self.settings.values())]
        await worker.set_resources(**dict.fromkeys(names, amount))

    async def setup(self, worker: Worker) -> None:
        await asyncio.to_thread(self.probe)
        if worker.status.name == "running":
            await self.offer(worker, 1)
        else:
            worker.loop.add_callback(self.offer_once_running, worker)

    async def offer_once_running(self, worker: Worker) -> None:
        """A new worker sets up its plugins before the scheduler listens to it."""
        await worker
        await self.offer(worker, 1)


def describe(name: str, dask_worker: Worker) -> dict[str, Any] | None:
    offers = dask_worker.plugins.get(name)
    if not isinstance(offers, Offers):
        return None
    if len(offers.settings) + len(offers.reasons) < len(offers.wishes):
        return None
    return {
        "settings": offers.settings,
        "reasons": offers.reasons,
        "has_given_up": offers.has_given_up,
        "station": instruments()[0],
    }


@dataclass
class Order:
    """One share. `topic` names both the plugin and the stream of records."""

    topic: str
    flags: list[str]
    earlier_log: bytes


def give_up(worker: Worker, topic: str, reason: str) -> None:
    offers = worker.plugins[topic]
    assert isinstance(offers, Offers)
    worker.log_event(topic, {"lost": f"{worker.address} with device {device()}: {reason}"})
    offers.has_given_up = True
    loop = worker.loop.asyncio_loop  # type: ignore[attr-defined]
    asyncio.run_coroutine_threadsafe(offers.offer(worker, 0), loop).result()


def tune(order: Order, files: Mapping[str, bytes]) -> list[str]:
    """Returns the lines of the records, which it also streams, and last the result's."""
    worker = get_worker()
    with exclusive_use() as locks, tempfile.TemporaryDirectory(prefix="nncc-") as temporary:
        folder = Path(temporary)
        for name, content in {**files, "log": order.earlier_log}.items():
            (folder / name).write_bytes(content)
        command = [str(_program.path()), "tune", "graph", "--json", "-q", "--tuning-log", "log"]
        command += ["--device", device(), *order.flags, *(["--feed", "feed"] * ("feed" in files))]
        lines = []
        # If this worker is killed, the tuner keeps the locks until a record finds no reader.
        with (
            (folder / "messages").open("w") as messages,
            subprocess.Popen(
                command,
                cwd=folder,
                env=_program.environment(),
                stdout=subprocess.PIPE,
                stderr=messages,
                pass_fds=locks,
                text=True,
            ) as process,
        ):
            for line in process.stdout or ():
                if order.topic not in worker.plugins:
                    process.terminate()
                    break
                lines.append(line)
                worker.log_event(order.topic, {"line": line})
        said = (folder / "messages").read_text(errors="replace")
    if process.returncode == 0 or order.topic not in worker.plugins:
        return lines
    error = _program.failure(process.returncode, said[max(0, said.find("error: ")) :])
    if process.returncode != 1 and process.returncode > 0:
        raise error
    give_up(worker, order.topic, error.message)
    raise Reschedule
