"""Devices for tests: a real sshd on loopback, and stand-ins for an Arm board and for adb."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from cores import cpuinfo
from system_programs import need

PI_4_CPUINFO = cpuinfo([(0x41, 0xD08)], "fp asimd evtstrm crc32 cpuid")


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Board:
    """An sshd with its own keys and temporary folder. `nncc` gets an `ssh` that knows them."""

    def __init__(self, nncc):
        need("/usr/sbin/sshd", "ssh")
        self.folder = nncc.folder / "board"
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.programs = self.folder / "bin"
        self.port = free_port()
        self.address = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}"
        for key in ("host", "user"):
            nncc.tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        self.install_client(nncc)
        self.server = self.start_server()

    def install_client(self, nncc):
        host_key = (self.folder / "host.pub").read_text()
        (self.folder / "known").write_text(f"[127.0.0.1]:{self.port} {host_key}")
        write_script(
            nncc.programs / "ssh",
            f"echo $$ >>{self.folder}/clients\n"
            f"exec {shutil.which('ssh')} -F none -i {self.folder}/user -o BatchMode=yes"
            f' -o UserKnownHostsFile={self.folder}/known "$@"',
        )

    def start_server(self):
        write_script(
            self.folder / "login",
            "printf 'A greeting with no line end'\n"
            f"PATH={self.programs}:/usr/bin:/bin TMPDIR={self.temporary}"
            ' exec sh -c "$SSH_ORIGINAL_COMMAND"',
        )
        (self.folder / "config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host\n"
            f"AuthorizedKeysFile {self.folder}/user.pub\nForceCommand {self.folder}/login\n"
            "PasswordAuthentication no\nStrictModes no\nPidFile none\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        log = self.folder / "log"
        server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", self.folder / "config", "-E", log])
        wait_until(lambda: server.poll() or (log.exists() and "listening" in log.read_text()))
        assert server.poll() is None, log.read_text()
        return server

    def close(self):
        self.server.terminate()
        self.server.wait()

    def become_arm(self, machine="aarch64", answer=PI_4_CPUINFO, emulated="cortex-a72"):
        """Answers as a Raspberry Pi 4 by default, and runs what nncc copies to it under qemu."""
        write_script(self.programs / "uname", f"echo {machine}")
        qemu = f"qemu-aarch64 -cpu {emulated}"
        if machine != "aarch64":
            qemu = "qemu-arm -cpu cortex-a9"
            # How the facts tell a 32-bit program.
            elf = """[ "$1" = if=/proc/self/exe ] && exec printf '\\177ELF\\1'"""
            write_script(self.programs / "dd", f'{elf}\nexec /bin/dd "$@"')
        write_script(self.programs / "cat", f"printf '{answer}'")
        write_script(
            self.programs / "chmod",
            'if [ -s "$2" ]; then\n'
            '  /bin/chmod +x "$2"; mv "$2" "$2.arm"\n'
            f'  echo "exec {qemu} $2.arm" >"$2"\n'
            "fi\n"
            'exec /bin/chmod "$@"',
        )

    def clients(self):
        """The process of each connection so far."""
        return [int(line) for line in (self.folder / "clients").read_text().split()]

    def is_clean(self):
        return not list(self.temporary.iterdir())


def install_adb(nncc, serials, shell="exec sh"):
    """Takes the arguments that the real one does, and runs the shell on this machine."""
    write_script(
        nncc.programs / "adb",
        'if [ "$1" = -s ]; then\n'
        f"  case $2 in {'|'.join(serials)}) shift 2 ;;"
        " *) echo \"adb: device '$2' not found\" >&2; exit 1 ;; esac\n"
        "fi\n"
        f'[ "$*" = "shell -T sh" ] && {shell}',
    )
