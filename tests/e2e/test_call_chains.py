"""Stacks of a program whose call chains are known."""

import subprocess

import pytest

from support import chains, folded

# Shapes that stand for the rest when it is the way of building that varies.
MIX = ["short_calls", "recursion", "alloca", "tail_calls", "no_return", "signals", "qsort", "threads"]

COMPILERS = ["gcc", pytest.param("clang", marks=pytest.mark.slow)]


def shapes(names, quick):
    return [pytest.param(name, marks=pytest.mark.sanitize if name in quick else pytest.mark.slow) for name in names]


def record(wisprof, binary, names, seconds, *flags):
    """Samples user code alone, since the kernel's work for a dying thread has no chain to judge."""
    return wisprof.record("-e", "cpu-clock:u", "-F", "2000", *flags, "--", *chains.command(binary, names, seconds))


def assert_true_to_life(score, *verdicts):
    assert score.samples > 1000, score
    assert score.count("outside") < 0.02 * score.samples, score
    assert score.share("false") < 0.001, score
    assert score.share(*verdicts) >= 0.97, score


def sections(binary):
    return subprocess.run(["readelf", "-SW", binary], capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("shape", shapes(chains.PLAIN_SHAPES, quick=["deep", "signals"]))
def test_shape_is_exact(wisprof, program, shape, compiler):
    recording = record(wisprof, program("chains.c", compiler=compiler), [shape], 1.0)
    score = chains.score(recording.real_calls(), [shape])
    assert_true_to_life(score, "exact")
    assert recording.summary["whole_stacks"] >= 0.97 * recording.summary["samples"]


@pytest.mark.parametrize(
    "flags, present, absent",
    [
        pytest.param([], ".eh_frame_hdr", ".debug_frame", id="plain", marks=pytest.mark.sanitize),
        pytest.param(["-g", *chains.NO_TABLES], ".debug_frame", None, id="debug-frame", marks=pytest.mark.sanitize),
        pytest.param(["-Wl,--no-eh-frame-hdr"], ".eh_frame", ".eh_frame_hdr", id="no-header", marks=pytest.mark.slow),
        pytest.param(["-static"], ".eh_frame", ".dynamic", id="static", marks=pytest.mark.slow),
        pytest.param(["-O0", "-no-pie"], ".eh_frame", None, id="O0-no-pie", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_way_of_building_does_not_matter(wisprof, program, compiler, flags, present, absent):
    binary = program("chains.c", *flags, compiler=compiler)
    assert present in sections(binary) and absent not in sections(binary)
    assert_true_to_life(chains.score(record(wisprof, binary, MIX, 0.1).real_calls(), MIX), "exact")


@pytest.mark.slow
def test_stripped_program_has_the_same_stacks(wisprof, program):
    binary = program("chains.c")
    stripped = wisprof.folder / "chains-stripped"
    subprocess.run(["strip", binary, "-o", stripped], check=True)
    recording = record(wisprof, stripped, MIX, 0.1)
    assert recording.total("spin") == 0
    assert_true_to_life(chains.score(recording.real_calls(), MIX, unstripped=binary), "exact")
    assert "chains-stripped" in recording.findings["no-symbols"]["message"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("shape", shapes(["steady_caller", "sigaltstack"], quick=["steady_caller"]))
def test_frames_beyond_the_copy_are_joined(wisprof, program, shape, compiler):
    recording = record(wisprof, program("chains.c", compiler=compiler), [shape], 1.5)
    assert_true_to_life(chains.score(recording.real_calls(), [shape]), "exact", "joined_right")

    stacks, summary = recording.stacks(), recording.summary
    marked = folded.count(stacks, lambda stack: folded.JOINED in stack)
    assert marked > 0.9 * summary["samples"]
    assert summary["joined_stacks"] == pytest.approx(marked, rel=0.01)
    assert summary["whole_stacks"] + summary["joined_stacks"] <= summary["samples"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("shape", shapes(["two_callers", "rare_caller"], quick=["two_callers"]))
def test_callers_that_take_turns_are_not_confused(wisprof, program, shape, compiler):
    recording = record(wisprof, program("chains.c", compiler=compiler), [shape], 1.5)
    score = chains.score(recording.real_calls(), [shape])
    assert recording.total("leaf_of_second") > 0.06 * score.samples, "a wrong join would go unnoticed"
    assert score.share("false") < 0.001, score
    assert score.share("joined_wrong") <= 0.05, score
