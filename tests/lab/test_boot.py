"""wisprof as the kernel's first process."""

import contextlib
import dataclasses

import pytest

from lab import guest
from lab.boards import BOARDS
from lab.station import standard_files
from lab.toolchains import gcc

BOARD = BOARDS["armhf-virt"]

# The first thing that it starts is busy for a moment. /data is there only later, and then a mount hides it.
REAL_INIT = """#!/bin/busybox sh
/first nap 150 0 1
echo "$$ $* ${wisprof_record:-clean}" >/tmp/seen
/bin/busybox mkdir /data
/bin/busybox sleep 1.2
/bin/busybox mount -t tmpfs none /data
exec /init
"""


@contextlib.contextmanager
def booted(folder, arguments, files=None):
    board = dataclasses.replace(BOARD, kernel_arguments=f"rdinit=/bin/wisprof {arguments}")
    with guest.boot(board, folder, files={**standard_files(board), **(files or {})}) as running:
        yield running


def test_a_boot_profile_holds_the_first_process_that_init_starts(tmp_path, program, wisprof):
    (tmp_path / "init").write_text(REAL_INIT)
    files = {"/sbin/real": tmp_path / "init", "/first": program("stalls.c", compiler=gcc(BOARD.architecture))}
    arguments = 'wisprof_init=/sbin/real wisprof_record="--wall -d 2 -o /data/boot.wisp" single'
    with booted(tmp_path, arguments, files) as running:
        unfinished = "wisprof report /data/boot.wisp 2>&1 | grep -q truncated-file"
        running.run(f"until [ -s /data/boot.wisp ] && ! {unfinished}; do sleep 1; done")
        assert running.run("cat /tmp/seen").stdout == "1 single clean\n"
        assert running.run("grep -c ' /proc ' /proc/mounts").stdout == "1\n"
        recording = wisprof.recording(running.get("/data/boot.wisp", tmp_path / "boot.wisp").name)

    report = recording.json("--process", "first")
    work = next(row for row in report["rows"] if row["function"] == "work")
    assert work["total_weight"] == pytest.approx(150e6, rel=0.25)
    assert {wait["woken_by"] for wait in recording.json("--waits", "--process", "1")["waits"]} >= {"first", "busybox"}
    assert not {"truncated-file", "damaged-file"} & set(recording.findings)


def test_the_system_boots_though_the_options_and_the_init_are_wrong(tmp_path):
    with booted(tmp_path, 'wisprof_init=/nowhere wisprof_record="--wal"') as running:
        assert running.run("cat /proc/1/comm").stdout == "init\n"
    console = (tmp_path / "console.log").read_text(errors="replace")
    assert "did you mean '--wall'" in console and "cannot run /nowhere as init" in console
