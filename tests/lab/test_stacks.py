"""Known call chains in stripped programs, recorded by the lean build in the guest and named on this machine.

These builds are a spread. `./dev bench arm_chains` tries every one.
"""

import re

import pytest

from lab import host
from lab.toolchains import Build
from support import chains, folded
from support.marks import exhaustive
from support.puppet import script

# Shapes that stand for the rest where it is the board that varies.
MIX = ["short_calls", "recursion", "alloca", "tail_calls", "signals", "qsort", "threads"]

SECONDS = 0.1
LEAST_SAMPLES = 25  # What is left of a shape if the recorder has lowered its rate.

SPREAD = [
    ("armhf-virt", Build("thumb")),
    exhaustive("armhf-virt", Build("arm", library="static", level="O3")),
    exhaustive("armhf-virt", Build("thumb", library="musl", level="Os")),
    ("armhf-virt", Build("arm", library="musl", level="O0")),
    exhaustive("armhf-virt", Build("armv5", level="O1")),
    exhaustive("armhf-virt", Build("thumb", "clang", "static", "O0")),
    exhaustive("armhf-virt", Build("arm", "clang")),
    ("armhf-virt", Build("armv5", "clang", "musl", "Os")),
    ("armhf-virt", Build("thumb", tables="tables")),
    exhaustive("armhf-virt", Build("arm", "clang", tables="tables")),
    exhaustive("armhf-virt", Build("thumb", level="O1", tables="debug")),
    ("arm64-virt", Build("arm64")),
    exhaustive("arm64-virt", Build("arm64", "clang", "musl", "Os")),
    exhaustive("arm64-virt", Build("arm64", library="static", level="O0", tables="tables")),
    exhaustive("arm64-virt", Build("arm64", tables="debug")),
    ("arm64-virt", Build("thumb")),
    exhaustive("arm64-virt", Build("arm", "clang", "musl", "O3")),
]


def assert_true_to_life(score, *verdicts):
    assert score.samples > 100, score
    assert score.share("false") < 0.001, score
    assert score.share(*verdicts) >= 0.95, score


def score_mix(station, build, flags=""):
    sysroot = station.install_stripped_chains(build)
    recording = station.record_chains(MIX, SECONDS / 2, flags)
    assert recording.total("spin") == 0, "the board must not have the symbols"
    return chains.score(recording.real_calls("--sysroot", sysroot), MIX)


@pytest.fixture
def steady_board(board, name):
    """These CPUs keep no access flag, so the kernel cannot copy a page that a forked child has not yet used. Whether
    its outer frames lie in such a page must not be left to chance."""
    station = board(name)
    station.run("echo 0 >/proc/sys/kernel/randomize_va_space")
    yield station
    station.run("echo 2 >/proc/sys/kernel/randomize_va_space")


@pytest.mark.parametrize("name, build", SPREAD, ids=str)
def test_every_shape_is_exact(steady_board, build):
    scores = steady_board.score_shapes(build, chains.PLAIN_SHAPES, SECONDS)
    failures = {
        shape: score
        for shape, score in scores.items()
        if score.samples < LEAST_SAMPLES or score.share(*build.right_verdicts(shape)) < 0.95
    }
    assert not failures, "\n".join(f"{shape}: {score}" for shape, score in failures.items())
    false, samples = sum(score.count("false") for score in scores.values()), sum(s.samples for s in scores.values())
    assert false < 0.001 * samples, scores


@pytest.mark.parametrize("name, build", [("cortex-a8", Build("thumb")), ("armv6", Build("armv5"))], ids=str)
def test_boards_that_sample_by_the_clock(board, name, build):
    assert_true_to_life(score_mix(board(name), build), "exact")


def test_32_bit_recorder_on_a_64_bit_kernel(arm64):
    arm64.put(host.lean_build("armv7"))
    sysroot = arm64.install_stripped_chains(Build("thumb"))
    arm64.run("./wisprof record -e cycles:u -- ./chains 0.3 qsort")
    assert_true_to_life(
        chains.score(arm64.recording("profile.wisp").real_calls("--sysroot", sysroot), ["qsort"]), "exact"
    )


@pytest.mark.parametrize(
    "name, build", [("armhf-virt", Build("thumb")), exhaustive("arm64-virt", Build("arm64"))], ids=str
)
def test_raw_stacks(board, name, build):
    assert_true_to_life(score_mix(board(name), build, "--stacks raw"), "exact")


def test_the_workstation_shows_the_whole_named_tree(board):
    station = board("armhf-virt")
    sysroot = station.install_stripped_chains(Build("thumb"))
    recording = station.record("-- ./chains 0.2 tail_calls")
    assert "chains" in recording.findings["no-symbols"]["message"]
    words = re.findall(r"\w+", recording.text("--tree", "--sysroot", sysroot))
    chain = ["_start", "main", "run_tail_calls"]
    assert [word for word in words if word in chain][: len(chain)] == chain
    assert {"tail_first", "tail_last", "spin"} <= set(words)
    assert "broken-stacks" not in recording.findings


@pytest.mark.parametrize("shape", ["steady_caller", "sigaltstack"])
def test_frames_beyond_the_copy_are_joined(virt, shape):
    virt.install("chains.c", "-fomit-frame-pointer")
    score = chains.score(virt.record_chains([shape], 1).real_calls(), [shape])
    assert_true_to_life(score, "exact", "joined_right")


@pytest.mark.parametrize("name, signs", [("arm64-16k", True), exhaustive("arm64-virt", False)])
def test_signed_return_addresses(board, name, signs):
    """A CPU without pointer authentication runs the same program, and leaves its addresses alone."""
    station = board(name)
    program = station.install("chains.c", "-mbranch-protection=standard", "-fomit-frame-pointer")
    assert ("paca" in station.run("cat /proc/cpuinfo").stdout.split()) == signs
    assert b"DW_CFA_AARCH64_negate_ra_state" in host.run("readelf", "--debug-dump=frames", program)
    assert_true_to_life(chains.score(station.record_chains(MIX, SECONDS / 2).real_calls(), MIX), "exact")


def test_vdso(virt):
    virt.install("puppet.c")
    stacks = virt.record("-e cycles:u -- ./puppet", input=script("vdso 0.5").encode()).stacks("--image", "[vdso]")
    assert sum(stacks.values()) > 30
    whole = folded.share(stacks, lambda stack: stack[0] == "_start" and ";main;read_clock;" in ";".join(stack))
    assert whole >= 0.97, folded.describe(stacks)
