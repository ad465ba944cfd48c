"""Installs a pinned set of programs and libraries into the user's cache, and prints its folder.

usage: install.py [--lock] SET

SET.in lists what is wanted from conda-forge, and `--lock` resolves that into SET.lock. SET.wheels
has what comes from PyPI. This is the first thing to run on a new machine, so it needs only
Python 3.8.
"""

from __future__ import annotations

import argparse
import asyncio
import fcntl
import hashlib
import importlib.util
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc-toolchain"
CHANNEL = "conda-forge"
# The last release for Python 3.8.
RATTLER = "py-rattler==0.25.0"
OLDEST_GLIBC = "2.28"


def lines_of(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def pip_install(python: Path | str, *arguments: Path | str) -> None:
    # pip sets PYTHONPATH while it builds a package, and a user may have set PIP_USER.
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PIP_USER")}
    options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
    command = [python, "-s", "-m", "pip", "install", *options, *arguments]
    if subprocess.call(command, env=variables, stdout=sys.stderr):
        sys.exit("error: pip could not fetch a part of nncc's toolchain")


def provide_rattler(scratch: Path) -> None:
    if importlib.util.find_spec("rattler"):
        return
    python = Path(sys.executable)
    has_pip = bool(importlib.util.find_spec("pip"))
    # An environment's pip may be newer than a new one's, and so know the system's certificates.
    if importlib.util.find_spec("ensurepip") and not (has_pip and sys.prefix != sys.base_prefix):
        subprocess.run([python, "-m", "venv", scratch / "venv"], stdout=sys.stderr, check=True)
        python = scratch / "venv/bin/python"
    elif not has_pip:
        sys.exit(f"{python} has neither venv nor pip. On Debian or Ubuntu, install python3-venv.")
    pip_install(python, "--target", scratch / "packages", RATTLER)
    sys.path.insert(0, str(scratch / "packages"))


def lock(name: str) -> None:
    import rattler

    lines = lines_of(HERE / f"{name}.in")
    glibc = rattler.GenericVirtualPackage(
        rattler.PackageName("__glibc"), rattler.Version(OLDEST_GLIBC), "0"
    )
    others = [p.into_generic() for p in rattler.VirtualPackage.detect()]
    system = [p for p in others if p.name.normalized in ("__linux", "__unix")]
    wanted = [line for line in lines if not line.startswith("-")]
    records = asyncio.run(rattler.solve([CHANNEL], wanted, virtual_packages=[glibc, *system]))
    pins = sorted(
        f"{record.subdir}/{record.file_name} {(record.sha256 or b'').hex()}\n"
        for record in records
        if f"-{record.name.normalized}" not in lines
    )
    heading = f"# Written by ./dev lock from {name}.in: each file of {CHANNEL}, and its SHA-256.\n"
    (HERE / f"{name}.lock").write_text(heading + "".join(pins), encoding="utf-8")


def install_packages(pins: list[str], prefix: Path, scratch: Path) -> None:
    import rattler.exceptions

    channel = rattler.Channel(CHANNEL).base_url
    records = []
    for pin in pins:
        path, digest = pin.split()
        subdir, file = path.split("/")
        name, version, build = file.replace(".tar.bz2", "").replace(".conda", "").rsplit("-", 2)
        package = rattler.PackageRecord(
            name, version, build, 0, subdir, sha256=bytes.fromhex(digest)
        )
        records.append(rattler.RepoDataRecord(package, file, channel + path, channel))
    try:
        asyncio.run(rattler.install(records, prefix, scratch / "downloads", show_progress=False))
    except rattler.exceptions.InstallerError as error:
        sys.exit(f"error: cannot fetch nncc's toolchain from {CHANNEL}: {error}")


def keep_licences(prefix: Path) -> None:
    """They lie beside the downloads, which are not kept, and the wheel needs them."""
    for path in (prefix / "conda-meta").glob("*.json"):
        package = json.loads(path.read_text(encoding="utf-8"))
        licences = Path(package["extracted_package_dir"], "info/licenses")
        if licences.is_dir():
            shutil.copytree(licences, prefix / "licenses" / package["name"])


def trust_as_the_system_does(prefix: Path) -> None:
    """Otherwise the toolchain's pip would not know the certificate of a company's proxy."""
    system = ssl.get_default_verify_paths()
    for own, path in (("cert.pem", system.openssl_cafile), ("certs", system.openssl_capath)):
        link = prefix / "ssl" / own
        if Path(path).exists():
            shutil.rmtree(link, ignore_errors=True)
            link.unlink(missing_ok=True)
            link.symlink_to(path)


def install(name: str) -> Path:
    pins, wheels = HERE / f"{name}.lock", HERE / f"{name}.wheels"
    wanted = lines_of(pins) + (lines_of(wheels) if wheels.exists() else [])
    prefix = CACHE / f"{name}-{hashlib.sha256(' '.join(wanted).encode()).hexdigest()[:12]}"
    # The packages have their folder's path written into them, so it cannot be renamed into place.
    done = prefix / "complete"
    with (CACHE / "lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not done.exists():
            print(f"installing into {prefix}", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                provide_rattler(Path(scratch))
                install_packages(lines_of(pins), prefix, Path(scratch))
                keep_licences(prefix)
            trust_as_the_system_does(prefix)
            if wheels.exists():
                pip_install(prefix / "bin/python", "--root-user-action=ignore", "-r", wheels)
            done.touch()
    return prefix


def check_system() -> None:
    try:
        version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[1]
    except (OSError, ValueError, IndexError):
        version = "0"
    is_recent = [*map(int, version.split(".")[:2])] >= [*map(int, OLDEST_GLIBC.split("."))]
    if os.uname().machine != "x86_64" or not is_recent:
        sys.exit(f"nncc is built on x86-64 Linux with glibc {OLDEST_GLIBC} or later")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lock", action="store_true")
    parser.add_argument("set", choices=sorted(path.stem for path in HERE.glob("*.in")))
    arguments = parser.parse_args()
    check_system()
    CACHE.mkdir(parents=True, exist_ok=True)
    if arguments.lock:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            provide_rattler(Path(scratch))
            lock(arguments.set)
    else:
        print(install(arguments.set))


if __name__ == "__main__":
    main()
