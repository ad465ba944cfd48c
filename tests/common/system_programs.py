"""Programs that only a system's own packages provide. A test that lacks one is skipped."""

import re
import shutil

import pytest

SYSTEM_PROGRAM = re.compile(
    r"qemu-(aarch64|arm|x86_64)|(aarch64|arm)-linux-\w+-(gcc|g\+\+|ld)|x86_64-w64-mingw32-g(cc|\+\+)"
    r"|musl-gcc|/usr/lib/wine/wine64|ssh-keygen|/usr/sbin/sshd|busybox|toybox|mksh|chromium|dot"
    r"|javac?"
)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_those_in(words):
    """For a command line, which may be nncc's."""
    words = list(map(str, words))
    need(*filter(SYSTEM_PROGRAM.fullmatch, words))
    if {"qemu", "--device=qemu"} & set(words):
        need("qemu-aarch64", "qemu-arm", "qemu-x86_64")
