"""What an ordinary user gets at each perf_event_paranoid level, and root when kernel addresses are hidden."""

import re

import pytest

from lab.initramfs import USER
from support import folded
from support.marks import exhaustive
from support.puppet import script

# Half in the program, half in the kernel.
WORK = script("work 0.15", "kernel 0.15").encode()
ENOUGH = 40


@pytest.fixture(params=["arm64-virt", exhaustive("armhf-virt")])
def at_level(request, board):
    station = board(request.param)

    def prepare(paranoid, kptr_restrict=0):
        station.install("puppet.c")
        station.run(f"sysctl -w kernel.perf_event_paranoid={paranoid} kernel.kptr_restrict={kptr_restrict}")
        return station

    return prepare


def assert_whole_user_stacks(recording):
    stacks = folded.through(recording.stacks(), "work")
    assert sum(stacks.values()) > ENOUGH
    assert folded.share(stacks, lambda stack: stack[0] == "_start" and "main" in stack) >= 0.97, folded.describe(stacks)


def apply_fix(station, errors, finding):
    """Runs the sysctl commands that the finding's fix names, as root."""
    fix = re.search(rf"\[{finding}\]\n(?:  so: .*\n(?:   .*\n)*)?  fix: (.*\n(?:   .*\n)*)", errors)
    assert fix, errors
    settings = re.findall(r"kernel\.\w+=-?\d+", fix[1])
    assert "sysctl" in fix[1] and settings, errors
    station.run(f"sysctl -w {' '.join(settings)}")
    return settings


def test_level_3_falls_to_ptrace_and_its_fix_works(at_level):
    station = at_level(3)
    recording = station.record("-- ./puppet", user=USER, input=WORK)
    assert recording.summary["source"] == "ptrace"
    assert_whole_user_stacks(recording)

    assert apply_fix(station, recording.result.stderr, "not-permitted") == ["kernel.perf_event_paranoid=2"]
    assert station.record("-- ./puppet", "fixed.wisp", user=USER, input=WORK).summary["source"] == "pmu"


def test_level_3_refuses_what_ptrace_cannot_give(at_level):
    station = at_level(3)
    for flags in ("-e instructions", "--strict -e cycles", "--source clock"):
        assert "[not-permitted]" in station.run(f"wisprof record {flags} -- touch ran", user=USER, status=125).stderr
    station.run("test ! -e ran; test ! -e profile.wisp")


def test_level_2_gives_user_frames_and_its_fix_shows_the_kernel(at_level):
    station = at_level(2)
    recording = station.record("-- ./puppet", user=USER, input=WORK)
    assert_whole_user_stacks(recording)
    assert recording.summary["source"] == "pmu"
    assert "kernel-hidden" in recording.findings
    assert recording.total("vfs_read") == 0

    apply_fix(station, recording.result.stderr, "kernel-hidden")
    assert station.record("-- ./puppet", "fixed.wisp", user=USER, input=WORK).total("vfs_read") > ENOUGH


@pytest.mark.parametrize("level", [1, 0, -1])
def test_lower_levels_give_kernel_frames(at_level, level):
    recording = at_level(level).record("-- ./puppet", user=USER, input=WORK)
    assert_whole_user_stacks(recording)
    assert recording.total("vfs_read") > ENOUGH
    assert "kernel-hidden" not in recording.findings


def test_whole_system_is_refused_above_level_0_and_its_fix_works(at_level):
    for level in (3, 2, 1):
        station = at_level(level)
        refusal = station.run("wisprof record -a -d 0.2", user=USER, status=125)
        assert apply_fix(station, refusal.stderr, "not-permitted") == ["kernel.perf_event_paranoid=0"]
    # Long enough even if the rate is lowered while the code of every process is new.
    assert_whole_user_stacks(station.record("-a -- ./puppet", user=USER, input=script("work 0.5").encode()))


def test_another_users_process_is_refused(at_level):
    refusal = at_level(0).run("wisprof record -p 1 -d 0.2", user=USER, status=125)
    assert "[not-permitted]" in refusal.stderr


def test_rings_fit_a_small_locked_memory_limit(at_level):
    station = at_level(2)
    result = station.run("ulimit -l 64; wisprof record -- ./puppet", user=USER, input=WORK)
    assert_whole_user_stacks(station.recording("profile.wisp", result))


def test_hidden_kernel_addresses_are_not_guessed_and_the_fix_works(at_level):
    station = at_level(3, kptr_restrict=2)
    recording = station.record("-- ./puppet", input=WORK)
    assert_whole_user_stacks(recording)
    assert "kernel-hidden" in recording.findings
    in_kernel = {row["function"]: row["self"] for row in recording.summary["rows"] if row["image"] == "[kernel]"}
    assert list(in_kernel) == ["[kernel]"] and in_kernel["[kernel]"] > ENOUGH

    apply_fix(station, recording.result.stderr, "kernel-hidden")
    assert station.record("-- ./puppet", "fixed.wisp", input=WORK).total("vfs_read") > ENOUGH
