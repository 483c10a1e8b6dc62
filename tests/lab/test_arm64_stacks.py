"""Known call chains on arm64, recorded by the lean build in the guest and read on this machine."""

import shlex

import pytest

from lab import host
from support import chains, folded
from support.puppet import script

# Shapes that stand for the rest when it is the way of building that varies.
MIX = ["short_calls", "recursion", "alloca", "tail_calls", "no_return", "signals", "qsort", "threads"]

SIGNED_RETURNS = "-mbranch-protection=standard"
NO_FRAME_POINTERS = "-fomit-frame-pointer"


def score(station, program, shapes, seconds, event="cycles"):
    """Samples user code alone, since the kernel's work for a dying thread has no chain to judge."""
    station.put(program)
    recording = station.record(f"-e {event}:u -- {shlex.join(chains.command('./chains', shapes, seconds))}")
    return chains.score(recording.folded(), shapes)


def assert_true_to_life(result, *verdicts):
    assert result.samples > 100, result
    assert result.share("false") < 0.001, result
    assert result.share(*verdicts) >= 0.97, result


def readelf(option, program):
    return host.run("readelf", "--wide", option, program).decode()


@pytest.mark.parametrize("shape", chains.PLAIN_SHAPES)
def test_shape_is_exact_with_shared_glibc(arm64, arm64_program, shape):
    program = arm64_program("chains.c", NO_FRAME_POINTERS)
    assert "libc.so.6" in readelf("--dynamic", program)
    assert_true_to_life(score(arm64, program, [shape], 1.0), "exact")


@pytest.mark.parametrize("shape", ["steady_caller", "sigaltstack"])
def test_frames_beyond_the_copy_are_joined(arm64, arm64_program, shape):
    result = score(arm64, arm64_program("chains.c", NO_FRAME_POINTERS), [shape], 1.5)
    assert_true_to_life(result, "exact", "joined_right")


def test_clock_gives_the_same_stacks(arm64, arm64_program):
    assert_true_to_life(score(arm64, arm64_program("chains.c"), MIX, 0.2, event="cpu-clock"), "exact")


def test_debug_frame_alone(arm64, arm64_program):
    program = arm64_program("chains.c", "-g", *chains.NO_TABLES)
    eh_frame, debug_frame = readelf("--debug-dump=frames", program).split("Contents of the .debug_frame section")
    assert eh_frame.count(" FDE ") < 10 < debug_frame.count(" FDE "), "only the start-up files may use .eh_frame"
    assert_true_to_life(score(arm64, program, MIX, 0.2), "exact")


@pytest.mark.parametrize("name, signs", [("arm64-pauth", True), ("arm64-virt", False)])
def test_signed_return_addresses(board, arm64_program, name, signs):
    """A CPU without pointer authentication runs the same program, and leaves its addresses alone."""
    station = board(name)
    program = arm64_program("chains.c", SIGNED_RETURNS, NO_FRAME_POINTERS)
    assert ("paca" in station.run("cat /proc/cpuinfo").stdout.split()) == signs
    assert "DW_CFA_AARCH64_negate_ra_state" in readelf("--debug-dump=frames", program)
    assert_true_to_life(score(station, program, MIX, 0.2), "exact")


def test_vdso(arm64, arm64_program):
    arm64.put(arm64_program("puppet.c"))
    recording = arm64.record("-- ./puppet", input=script("vdso 1").encode())
    stacks = recording.stacks("--image", "[vdso]")
    assert sum(stacks.values()) > 50
    whole = folded.share(stacks, lambda stack: stack[0] == "_start" and ";main;read_clock;" in ";".join(stack))
    assert whole >= 0.97, folded.describe(stacks)


def test_the_board_reads_its_own_recording_as_the_workstation_does(arm64, arm64_program):
    arm64.put(arm64_program("chains.c"))
    recording = arm64.record("-- ./chains 0.3 qsort")
    assert arm64.run("wisprof export --format folded").stdout == recording.folded()
    assert "compare" in arm64.run("wisprof report").stdout
