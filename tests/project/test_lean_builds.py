"""The files that `./dev cross` makes. The lab runs the ARM ones on real kernels."""

import platform
import re

import pytest

from lab import host
from support import chains, folded
from support.wisprof import REPOSITORY, Wisprof

pytestmark = pytest.mark.slow

SIZE_LIMIT = 600 * 1024
SMALLEST_PAGE = 4 * 1024
LARGEST_PAGE = 64 * 1024

# The oldest CPU that each build is for, as qemu-user knows it.
EMULATORS = {
    "armv5": ("qemu-arm", "-cpu", "arm926"),
    "armv7": ("qemu-arm", "-cpu", "cortex-a8"),
    "arm64": ("qemu-aarch64", "-cpu", "cortex-a53"),
    "x86_64": ("qemu-x86_64", "-cpu", "qemu64"),
}
FOREIGN_EMULATORS = {"i386": "qemu-i386", "riscv64": "qemu-riscv64", "mips": "qemu-mips"}

needs_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def foreign_build(target):
    path = REPOSITORY / "build/foreign" / target / "bin/wisprof"
    return path if path.exists() else pytest.skip(f"needs the {target} build, which ./dev test makes")


@pytest.fixture
def recording(wisprof, program, perf_event_allowed):
    return wisprof.record("--", *chains.command(program("chains.c"), ["recursion", "qsort"], seconds=0.1))


def assert_reads_alike(recording, *command):
    assert host.run(*command, "export", "--format", "folded", recording.path).decode() == recording.real_calls() != ""
    assert host.run(*command, "report", "--json", recording.path).decode() == recording.text("--json", "--no-inline")


@pytest.mark.parametrize("target", EMULATORS)
def test_it_is_one_small_static_file_for_any_page_size(target):
    path = host.lean_build(target)
    listing = host.run("readelf", "--segments", "--sections", "--wide", path).decode()
    assert not re.search(r"INTERP|DYNAMIC|\.symtab", listing)
    assert {int(size, 16) for size in re.findall(r"^ +LOAD .* (0x\w+)$", listing, re.MULTILINE)} == {LARGEST_PAGE}
    assert path.stat().st_size <= SIZE_LIMIT


@pytest.mark.parametrize("target", EMULATORS)
def test_it_reads_a_recording_as_the_full_build_does(target, recording):
    """32-bit ARM kernels have only small pages, and qemu-arm cannot emulate the largest."""
    for page_size in (SMALLEST_PAGE, LARGEST_PAGE) if target.endswith("64") else (SMALLEST_PAGE,):
        assert_reads_alike(recording, *EMULATORS[target], "-p", page_size, host.lean_build(target))


@pytest.mark.parametrize("target", FOREIGN_EMULATORS)
def test_other_word_sizes_and_byte_orders_read_it_too(target, recording):
    assert_reads_alike(recording, FOREIGN_EMULATORS[target], foreign_build(target))


@needs_x86_64
def test_the_x86_64_build_records_with_the_system_calls_of_linux_2_6_32(tmp_path, program, perf_event_allowed):
    lean = Wisprof(tmp_path, program=host.lean_build("x86_64"))
    shapes = ["deep", "qsort"]
    recording = lean.record("--", *chains.command(program("chains.c"), shapes), prefix=[program("old_kernel.c")])
    score = chains.score(recording.real_calls(), shapes)
    assert score.right >= 0.97, score


@needs_x86_64
def test_with_no_unwinder_the_kernel_walks_the_stacks(tmp_path, program, perf_event_allowed):
    """setarch has the kernel call itself i686."""
    i386 = Wisprof(tmp_path, program=foreign_build("i386"))
    try:
        i386.run("--version")
    except OSError:
        pytest.skip("needs a kernel that runs 32-bit programs")
    binary = program("chains.c", "-O0", "-static", compiler="i686-linux-gnu-gcc")
    recording = i386.record("--", *chains.command(binary, ["recursion"], 0.3), prefix=["setarch", "i686"])
    assert "no unwinder for this architecture" in recording.result.stderr
    assert "broken-stacks" in recording.findings
    stacks, chain = recording.stacks(), ";".join(["main", "run_recursion", *["recurse"] * 12, "spin"])
    assert folded.share(stacks, lambda stack: chain in ";".join(stack)) > 0.9, folded.describe(stacks)


@needs_x86_64
@pytest.mark.parametrize(
    "command", ["view", "merge", *(f"export --format {name}" for name in ("html", "svg", "pprof"))]
)
def test_flame_graphs_exports_and_merges_are_left_to_the_workstation(tmp_path, command):
    lean = Wisprof(tmp_path, program=host.lean_build("x86_64"))
    assert f"on the workstation, run: wisprof {command} " in lean.run(*command.split(), "-o", "out", status=1).stderr
    assert list(tmp_path.iterdir()) == [] and b"<!DOCTYPE" not in lean.program.read_bytes()
