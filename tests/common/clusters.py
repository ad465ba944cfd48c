"""A real Dask scheduler and its workers, on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from harness import PROGRAM
from remote import free_port, wait_until

DASK = Path(sys.executable).with_name("dask")


class Cluster:
    def __init__(self, nncc):
        self.nncc, self.processes = nncc, []
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.start(
            "scheduler", "Scheduler at", "--port", port, "--dashboard-address", "127.0.0.1:0"
        )

    def start(self, role, greeting, *arguments, cpu=None, **variables):
        log = self.nncc.folder / f"dask{len(self.processes)}.log"
        with log.open("w") as messages:
            process = subprocess.Popen(
                [DASK, role, "--host", "127.0.0.1", "--no-dashboard", *map(str, arguments)],
                cwd=self.nncc.temporary,
                env={**self.nncc.environment, **variables},
                stderr=messages,
                start_new_session=True,
                preexec_fn=None if cpu is None else lambda: os.sched_setaffinity(0, {cpu}),
            )
        self.processes.append(process)
        wait_until(lambda: process.poll() is not None or greeting in log.read_text())
        assert process.poll() is None, log.read_text()
        return process

    def add_worker(self, **options):
        flags = ["--no-nanny", "--nthreads", 4, "--dashboard-address", "127.0.0.1:0"]
        return self.start("worker", "Registered to", self.address, *flags, **options)

    def tune(self, *arguments):
        return subprocess.Popen(
            [PROGRAM, "tune", "--cluster", self.address, "--json", *map(str, arguments)],
            cwd=self.nncc.folder,
            env=self.nncc.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
