"""Code gets the name that it had when it ran, whatever became of its file or its address."""

import os
import shutil

import pytest

from support import folded
from support.puppet import Puppet, script, stopped, wait_for_samples
from support.wisprof import about

pytestmark = pytest.mark.sanitize

# Holds all that happens while the recorder is stopped.
ROOMY = ("--source", "clock", "--buffer-size", "4M")


def replace(path, source):
    """Puts another file at `path`, as a package manager does."""
    shutil.copy(source, f"{path}.new")
    os.rename(f"{path}.new", path)


def put_fifo(path):
    path.unlink()
    os.mkfifo(path)
    os.mkfifo(f"{path} (deleted)")


def assert_whole_through(recording, function):
    stacks = folded.through(recording.stacks(), function)
    assert folded.share(stacks, lambda stack: stack[0] == "_start" and "main" in stack) >= 0.97, folded.describe(stacks)


@pytest.fixture
def library(tmp_path, plugin):
    """A copy of libfirst.so that a test may spoil."""
    shutil.copy(plugin("first"), tmp_path)
    return tmp_path / "libfirst.so"


def test_fork_and_exec(wisprof, program):
    # Without PIE, both programs have their code at the same addresses.
    old, new = (program("puppet.c", "-ldl", "-no-pie", f"-DWORK={name}_work", name=name) for name in ("old", "new"))
    commands = script("work 0.1", "fork 0.2", f"exec {new}", "work 0.15")
    recording = wisprof.record("--source", "clock", "--", old, input=commands)
    assert recording.seconds("old_work") == about(0.3)
    assert recording.seconds("work_in_child") == about(0.2)
    assert recording.seconds("new_work") == about(0.15)
    assert_whole_through(recording, "work_in_child")
    assert_whole_through(recording, "new_work")
    images = {row["function"]: row["image"] for row in recording.summary["rows"]}
    assert (images["old_work"], images["new_work"]) == ("old", "new")


def test_grandchildren_of_a_shell(wisprof, puppet):
    recording = wisprof.record(
        "--source", "clock", "--", "sh", "-c", f"for i in 1 2; do echo fork 0.1 | {puppet}; done"
    )
    assert recording.seconds("work") == about(0.2)
    busy = [row for row in recording.json("--by", "process")["rows"] if row["self"] > 50]
    assert [row["process"] for row in busy] == ["puppet", "puppet"]


def test_two_libraries_in_turn_at_one_address(wisprof, record_puppet, plugin):
    running = record_puppet("--source", "clock")
    addresses = set()
    for name, seconds in [("first", 0.04), ("other", 0.08)] * 3:
        addresses.add(running.do(f"open {plugin(name)}", f"find {name}_work"))
        running.do(f"call {seconds}", "close")
    wisprof.finish(running.process)
    assert len(addresses) == 1, "the loader did not reuse the address"

    recording = wisprof.recording()
    assert recording.seconds("first_work") == about(0.12)
    assert recording.seconds("other_work") == about(0.24)
    assert_whole_through(recording, "other_work")


def test_two_builds_in_turn_at_one_path(wisprof, record_puppet, plugin, library):
    running = record_puppet("--source", "clock")
    running.do(f"open {library}", "find first_work", "call 0.2")
    wait_for_samples(wisprof.recording())
    running.do("close")
    replace(library, plugin("other"))
    running.do(f"open {library}", "find other_work", "call 0.1")
    wisprof.finish(running.process)
    assert wisprof.recording().seconds("first_work") == about(0.2)
    assert wisprof.recording().seconds("other_work") == about(0.1)


def test_rebuilding_or_deleting_afterwards_changes_nothing(wisprof, program, puppet):
    binary = shutil.copy(puppet, wisprof.folder)
    recording = wisprof.record("--", binary, input=script("work 0.1"))
    before = recording.folded()
    assert "main;work " in before
    shutil.copy(program("split.c"), binary)
    assert recording.folded() == before
    os.unlink(binary)
    assert recording.folded() == before


@pytest.mark.root
@pytest.mark.parametrize("fate", ["deleted", "replaced", "fifo"])
def test_attach_reads_the_file_that_is_mapped(wisprof, puppet, plugin, library, fate):
    target = Puppet(wisprof.spawn(puppet))
    target.do(f"open {library}", "find first_work")
    {"deleted": os.unlink, "replaced": lambda path: replace(path, plugin("other")), "fifo": put_fifo}[fate](library)
    target.send("call 100")
    recording = wisprof.record("-p", target.pid, "-d", "0.3")
    hottest = recording.summary["rows"][0]
    assert (hottest["function"], hottest["image"]) == ("first_work", "libfirst.so")
    assert_whole_through(recording, "first_work")


@pytest.mark.parametrize("fate", ["deleted", "replaced", "fifo"])
def test_file_gone_before_the_recorder_looks_gets_no_wrong_name(wisprof, record_puppet, plugin, library, fate):
    running = record_puppet(*ROOMY)
    with stopped(running.process):
        running.do(f"open {library}", "find first_work", "call 0.05", "close")
        {"deleted": os.unlink, "replaced": lambda path: replace(path, plugin("other")), "fifo": put_fifo}[fate](library)
    wisprof.finish(running.process)

    recording = wisprof.recording()
    rows = [row for row in recording.summary["rows"] if row["image"] == "libfirst.so"]
    assert [row["function"] for row in rows] == ["[libfirst.so]"]
    assert rows[0]["total"] == about(50)
    assert {"stale-binary", "no-symbols"} & set(recording.findings)


@pytest.mark.parametrize("kept", [0, 200], ids=["emptied", "scribbled"])
def test_file_overwritten_during_the_run(wisprof, record_puppet, library, kept):
    running = record_puppet(*ROOMY)
    running.do(f"open {library}", "find first_work", "call 0.1")
    wait_for_samples(wisprof.recording())
    with stopped(running.process):
        running.do("find spare_work", "call 0.05", "close")
        original = library.read_bytes()
        library.write_bytes(original[:kept].ljust(len(original) if kept else 0, b"\xff"))
    running.do("work 0.1")
    wisprof.finish(running.process)

    recording = wisprof.recording()
    assert recording.seconds("first_work") == about(0.1)
    assert recording.seconds("work") == about(0.1)
    assert "truncated-file" not in recording.findings


@pytest.mark.parametrize("attach", [False, True], ids=["command", "attach"])
def test_another_mount_namespace(wisprof, puppet, plugin, private_tmpfs, attach):
    path = wisprof.folder / "private/libfirst.so"
    shutil.copy(plugin("other"), path)  # What that path means outside the namespace.
    command = [*private_tmpfs, "sh", "-c", f"cp {plugin('first')} {path} && exec {puppet}"]
    target = Puppet(wisprof.spawn(*command) if attach else wisprof.start("record", "--", *command))
    target.do(f"open {path}", "find first_work")
    recorder = wisprof.start("record", "-p", target.pid) if attach else target.process
    recording = wisprof.recording()
    wait_for_samples(recording, lambda: target.do("call 0.05"))
    wisprof.finish(target.process)
    if attach:
        wisprof.finish(recorder)

    assert recording.summary["rows"][0]["function"] == "first_work"
    assert recording.total("other_work") == 0
    assert_whole_through(recording, "first_work")
