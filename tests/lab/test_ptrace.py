"""The ptrace source on ARM kernels: for an ordinary user at Debian's default settings, and as on Linux 2.6.32."""

import pytest

from lab import host
from lab.initramfs import USER
from lab.toolchains import Build
from support import chains
from support.tracing import LINUX_2_6_32, assert_true_shares, numbers, undisturbed

SHAPES = ["recursion", "signals", "qsort", "threads", "children", "steady_caller"]
SLEEPS = {"race": 400, "ignored": 6, "handled": 12}
OLD = f"./old_kernel {' '.join(LINUX_2_6_32)} ./wisprof"


def assert_right_chains(station, wisprof, **options):
    station.run(f"{wisprof} record -- ./chains 0.05 {' '.join(SHAPES)}", **options)
    recording = station.recording("profile.wisp")
    score = chains.score(recording.real_calls(), SHAPES)
    assert recording.summary["source"] == "ptrace"
    assert score.samples > 40 and score.share("exact") >= 0.97, score


def assert_calls_are_restarted(station, wisprof):
    for mode, count in SLEEPS.items():
        result = station.run(f"timeout 20 {wisprof} record -- ./sleeper {mode} {count}", user=USER)
        assert numbers(result.stdout) == undisturbed(mode, count), mode


def test_an_ordinary_user_gets_a_true_profile_at_level_3(virt):
    virt.install("uneven.c")
    recording = virt.record("-- ./uneven threads 0.4", user=USER)
    assert_true_shares(recording, points=3)
    assert "perf_event_paranoid is 3" in recording.findings["not-permitted"]["message"]
    virt.install("chains.c")
    assert_right_chains(virt, "wisprof", user=USER)


@pytest.mark.parametrize(
    "name, instructions",
    [("armhf-virt", "armv5"), ("armhf-virt", "thumb"), ("arm64-virt", "arm64"), ("arm64-virt", "thumb")],
)
def test_interrupted_calls_are_restarted(board, name, instructions):
    station = board(name)
    # Only armel's C library makes its calls from ARM code.
    station.install_build("sleeper.c", Build(instructions, library="musl" if instructions == "armv5" else "glibc"))
    assert_calls_are_restarted(station, "wisprof")


def test_long_reads_of_a_device_are_whole(virt):
    copy = virt.run("wisprof record -- dd if=/dev/zero of=/dev/null bs=1M count=40", user=USER)
    assert "40+0 records in" in copy.stderr


def test_the_armv5_build_as_on_linux_2_6_32(board):
    station = board("armhf-virt")
    station.put(host.lean_build("armv5"))
    station.install("old_kernel.c")
    build = Build("armv5", library="musl")
    for source in ("uneven.c", "chains.c", "sleeper.c"):
        station.install_build(source, build)

    result = station.run(f"{OLD} record -- ./uneven threads 0.6", user=USER)
    recording = station.recording("profile.wisp", result)
    assert_true_shares(recording, points=5)
    assert "no-perf-events" in recording.findings
    assert_right_chains(station, OLD, user=USER)
    assert_calls_are_restarted(station, OLD)


def test_a_32_bit_recorder_says_that_it_cannot_read_a_64_bit_program(arm64):
    arm64.put(host.lean_build("armv7"))
    arm64.install("chains.c")
    result = arm64.run("./wisprof record -- ./chains 0.1 recursion", user=USER)
    assert "use the 64-bit build" in result.stderr
