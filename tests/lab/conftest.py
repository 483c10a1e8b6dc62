"""Fixtures that give a test a board with the lean build on it. Tests that ask for the same board share one boot."""

import contextlib
import functools
import itertools
from pathlib import Path

import pytest

from lab import guest
from lab.boards import BOARDS
from lab.station import Station, standard_files
from lab.toolchains import gcc

# A FAT file system on a RAM disk, which also gives samples in kernel modules.
MODULES = ("brd", "vfat", "nls_cp437", "nls_ascii")
BOARDS_WITH_MODULES = ("arm64-virt", "armhf-virt")

# Debian's defaults, which every test starts from.
DEFAULT_SETTINGS = "echo 3 >/proc/sys/kernel/perf_event_paranoid; echo 0 >/proc/sys/kernel/kptr_restrict"


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def running_guest(tmp_path_factory):
    guests = {}
    folders = (f"/tmp/test-{number}" for number in itertools.count())
    with contextlib.ExitStack() as stack:

        def get(name, fault):
            if (name, fault) not in guests:
                board = BOARDS[name]
                modules = MODULES if name in BOARDS_WITH_MODULES and not fault else ()
                booting = guest.boot(board, tmp_path_factory.mktemp(name), fault, standard_files(board), modules)
                guests[name, fault] = stack.enter_context(booting)
            running, folder = guests[name, fault], next(folders)
            running.run(f"mkdir -m 777 {folder}; {DEFAULT_SETTINGS}")
            running.folder = folder
            return running

        yield get


@pytest.fixture
def board(running_guest, wisprof, program):
    """board("arm64-virt", fault="wrong-irq") returns a Station."""
    return lambda name, fault=None: Station(
        running_guest(name, fault), wisprof, functools.partial(program, compiler=gcc(BOARDS[name].architecture))
    )


@pytest.fixture
def arm64(board):
    return board("arm64-virt")


@pytest.fixture(params=BOARDS_WITH_MODULES)
def virt(request, board):
    """The test runs once on arm64 and once on armhf."""
    return board(request.param)


@pytest.fixture
def fat_card(virt):
    """./card in the guest."""
    virt.run("mkdosfs /dev/ram0; mkdir card; mount -t vfat /dev/ram0 card")
    yield
    virt.run("umount card")
