"""The lab's emulated boards, for benchmarks."""

import contextlib
import dataclasses
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab import guest, host, station, toolchains
from lab.boards import BOARDS
from support import programs
from support.wisprof import Wisprof

from bench.measure import output
from bench.profilers import REPOSITORY, WORKLOADS, Tools

DEBIAN_PACKAGES = ("python3-minimal", "sqlite3", "perl-base", "lua5.4", "xz-utils", "linux-perf")
DEBIAN_ROOT = "/tmp/debian"


@contextlib.contextmanager
def booted(tools: Tools, name: str, **changes: object) -> Iterator[Any]:
    """Yields a Station with a fresh lean build. `changes` are to the fields of the Board."""
    board = dataclasses.replace(BOARDS[name], **changes)
    output([REPOSITORY / "dev", "cross", board.target])
    folder = Path(tempfile.mkdtemp(dir=tools.folder))

    def compile(source: str, *flags: str, compiler: str = toolchains.gcc(board.architecture)) -> Any:
        return programs.build(source, folder / Path(source).stem, compiler, ("-O2", *flags))

    with guest.boot(board, folder, files=station.standard_files(board)) as running:
        yield station.Station(running, Wisprof(folder, tools.wisprof.program), compile)


def install_debian(board: Any) -> Path:
    """Gives the guest Debian's armhf programs under DEBIAN_ROOT, in memory, and returns the same tree here."""
    root: Path = host.debian_package("armhf", *DEBIAN_PACKAGES, with_dependencies=True)
    archive = board.workstation.folder / "debian.tar"
    shutil.copytree(WORKLOADS, board.workstation.folder / "workloads")
    unneeded = ("--exclude=usr/share/doc", "--exclude=usr/share/locale", "--exclude=gconv", "--exclude=usr/share/man")
    output(["tar", "-cf", archive, *unneeded, "-C", root, ".", "-C", board.workstation.folder, "workloads"])
    board.put(archive)
    board.run(
        f"mkdir {DEBIAN_ROOT}; tar -xf debian.tar -C {DEBIAN_ROOT}; rm debian.tar; cd {DEBIAN_ROOT};"
        "cp /bin/wisprof bin; mkdir -p proc sys dev tmp; for kind in proc sys dev; do mount -o bind /$kind $kind; done"
    )
    return root
