"""Samples of `--stacks raw` are unwound again with the workstation's files, and never come out worse."""

import random
from collections import Counter

import pytest

from support import elf_files as elf
from support import folded, wisp_file
from support.puppet import script
from support.wisprof import findings

pytestmark = pytest.mark.sanitize

# The only tables are then in .debug_frame, which stripping takes away.
DEBUG_FRAME_ONLY = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer")


def is_whole(stack):
    return stack[0] == "_start" and "main;outer;middle;inner" in ";".join(stack)


@pytest.fixture
def unstripped(program):
    return program("layers.c", *DEBUG_FRAME_ONLY)


@pytest.fixture
def record(wisprof, unstripped):
    """Records the stripped program, which is then left only in root/, with its debug file in symbols/."""

    def run(*arguments, stacks="raw"):
        binary = elf.strip(unstripped, wisprof.folder / "app")
        recording = wisprof.record("--source", "clock", "--stacks", stacks, "--", binary, *arguments)
        elf.copy(binary, wisprof.folder / "root/app")
        elf.debug_part(unstripped, wisprof.folder / "symbols/app.debug")
        binary.unlink()
        assert folded.share(recording.stacks(), lambda stack: stack[0] == folded.TRUNCATED) > 0.9
        assert "broken-stacks" in recording.findings
        return recording

    return run


BOTH = ("--sysroot", "root", "--sysroot", "symbols")


def test_a_debug_file_makes_the_stacks_whole(record):
    recording = record()
    stacks = recording.stacks(*BOTH)
    assert folded.share(stacks, is_whole) > 0.9, folded.describe(stacks)
    report = recording.json(*BOTH)
    assert report["samples"] == recording.summary["samples"]
    assert report["whole_stacks"] > 0.95 * report["samples"]
    assert "broken-stacks" not in findings(report)


def test_without_snapshots_only_names_are_gained(record):
    report = record(stacks="auto").json(*BOTH, "--no-inline")
    assert report["rows"][0]["function"] == "inner"
    assert report["whole_stacks"] < 0.1 * report["samples"] and "broken-stacks" in findings(report)


def test_import_stores_the_new_stacks(wisprof, record):
    recording = record()
    assert "better stacks" in wisprof.run("import", recording.path, *BOTH, "-o", "named.wisp").stderr
    imported = wisprof.recording("named.wisp")
    assert imported.stacks("--no-inline") == recording.stacks(*BOTH, "--no-inline")
    assert "broken-stacks" not in imported.findings
    before, after = (wisp_file.Contents(each.path).samples for each in (recording, imported))
    assert [dict(sample, stack=0) for sample in before] == [dict(sample, stack=0) for sample in after]


def test_kernel_frames_stay(record, kernel_visible):
    def from_the_call_on(stacks):
        tails = Counter()
        for stack, samples in folded.through(stacks, "vfs_read").items():
            tails[stack[stack.index("vfs_read") - 3 :]] += samples
        return tails

    recording = record("/dev/zero")
    stacks = recording.stacks(*BOTH)
    assert folded.share(stacks, lambda stack: is_whole(stack) and "vfs_read" in stack) > 0.7, folded.describe(stacks)
    assert from_the_call_on(stacks) == from_the_call_on(recording.stacks())


def test_another_build_is_not_used_to_unwind(wisprof, program, record):
    recording = record()
    elf.copy(program("layers.c", *DEBUG_FRAME_ONLY, "-O1"), wisprof.folder / "old/app")
    assert recording.stacks("--sysroot", "old") == recording.stacks()


def test_the_stored_stack_stays_when_the_files_are_gone(wisprof, program):
    binary = elf.copy(program("layers.c"), wisprof.folder / "app")
    recording = wisprof.record("--stacks", "raw", "--", binary)
    before = recording.stacks()
    binary.unlink()
    assert recording.stacks() == before
    assert folded.share(before, is_whole) > 0.9


def test_each_sample_is_unwound_with_the_library_of_its_time(wisprof, program, puppet):
    commands = []
    for name in ("first", "other"):
        flags = ("-shared", "-fPIC", f"-DWORK={name}_work", *DEBUG_FRAME_ONLY, *(["-O0"] if name == "other" else []))
        library = elf.copy(program("plugin.c", *flags), wisprof.folder / f"build/lib{name}.so")
        stripped = elf.strip(library, wisprof.folder / library.name)
        commands += [f"open {stripped}", f"find {name}_work", "call 0.05", "close"]
    recording = wisprof.record("--stacks", "raw", "--", puppet, input=script(*commands, *commands))
    for name in ("first_work", "other_work"):
        before, after = (folded.through(recording.stacks(*flags), name) for flags in ([], ["--sysroot", "build"]))
        assert sum(after.values()) == sum(before.values())
        assert folded.share(before, lambda stack: stack[0] == "_start") < 0.1
        assert folded.share(after, lambda stack: stack[0] == "_start" and "main" in stack) > 0.97


def test_scribbled_snapshots_and_mappings_do_no_harm(wisprof, record):
    """The checksums are made right again, so the damage reaches the unwinder."""
    sound = record().path.read_bytes()
    for seed in range(12):
        (wisprof.folder / "bad.wisp").write_bytes(wisp_file.scribbled(sound, random.Random(seed)))
        assert wisprof.run("report", "bad.wisp", *BOTH, status=None).returncode in (0, 1), seed
        wisprof.run("import", "bad.wisp", *BOTH, "-o", "copy.wisp")
