"""Fixtures that give a test a board with the lean build on it. Tests that ask for the same board share one boot."""

import contextlib
import itertools
from pathlib import Path

import pytest

from lab import guest, host
from lab.boards import BOARDS

ARM64_COMPILER = "aarch64-linux-gnu-gcc"
ARM64_GLIBC = ("ld-linux-aarch64.so.1", "libc.so.6")

# A FAT file system on a RAM disk, which also gives samples in kernel modules.
MODULES = ("brd", "vfat", "nls_cp437", "nls_ascii")

# Debian's defaults, which every test starts from.
DEFAULT_SETTINGS = "sysctl -w kernel.perf_event_paranoid=3 kernel.kptr_restrict=0"

# When the host is busy, the guest's kernel takes its interrupts to be slow, and would lower the sampling rate for good.
NO_RATE_LIMIT = "sysctl -w kernel.perf_cpu_time_max_percent=0"


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker("slow")


class Station:
    """A guest for one test: an empty folder in it, and the workstation's wisprof to read what is recorded there."""

    def __init__(self, running, workstation):
        self.run, self.put, self.get = running.run, running.put, running.get
        self.workstation = workstation

    def record(self, arguments, output="profile.wisp", **options):
        """Records in the guest. The Recording that it returns is a copy on this machine."""
        return self.recording(output, self.run(f"wisprof record -o {output} {arguments}", **options))

    def recording(self, name, result=None):
        copy = self.get(name, self.workstation.folder / Path(name).name)
        return self.workstation.recording(copy.name, result)


def _files(board):
    files = {"/bin/wisprof": host.lean_build(board.target)}
    if board.architecture == "arm64":
        for name in ARM64_GLIBC:
            files[f"/lib/{name}"] = host.run(ARM64_COMPILER, f"-print-file-name={name}").decode().strip()
    return files


@pytest.fixture(scope="session")
def running_guest(tmp_path_factory):
    guests = {}
    folders = (f"/tmp/test-{number}" for number in itertools.count())
    with contextlib.ExitStack() as stack:

        def get(name, fault):
            if (name, fault) not in guests:
                board = BOARDS[name]
                modules = MODULES if name == "arm64-virt" else ()
                booting = guest.boot(board, tmp_path_factory.mktemp(name), fault, _files(board), modules)
                guests[name, fault] = stack.enter_context(booting)
                guests[name, fault].run(NO_RATE_LIMIT)
            running, folder = guests[name, fault], next(folders)
            running.run(f"mkdir -m 777 {folder}; {DEFAULT_SETTINGS}")
            running.folder = folder
            return running

        yield get


@pytest.fixture
def board(running_guest, wisprof):
    """board("arm64-virt", fault="wrong-irq") returns a Station."""
    return lambda name, fault=None: Station(running_guest(name, fault), wisprof)


@pytest.fixture
def arm64(board):
    return board("arm64-virt")


@pytest.fixture(scope="session")
def arm64_program(program):
    """Compiles a program of tests/programs for arm64, linked dynamically with glibc unless the flags say otherwise."""
    return lambda source, *flags: program(source, *flags, compiler=ARM64_COMPILER)


@pytest.fixture
def fat_card(arm64):
    """./card in the arm64 guest."""
    arm64.run("mkdosfs /dev/ram0; mkdir card; mount -t vfat /dev/ram0 card")
    yield
    arm64.run("umount card")
