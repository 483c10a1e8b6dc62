"""The files that `./dev cross` makes. The lab runs the ARM ones on real kernels."""

import platform
import re

import pytest

from lab import host
from support import chains
from support.wisprof import Wisprof

pytestmark = pytest.mark.slow

SIZE_LIMIT = 600 * 1024
LARGEST_PAGE = 64 * 1024

# The oldest CPU that each build is for, as qemu-user knows it.
EMULATORS = {
    "armv5": ("qemu-arm", "-cpu", "arm926"),
    "armv7": ("qemu-arm", "-cpu", "cortex-a8"),
    "arm64": ("qemu-aarch64", "-cpu", "cortex-a53"),
    "x86_64": ("qemu-x86_64", "-cpu", "qemu64"),
}


@pytest.mark.parametrize("target", EMULATORS)
def test_it_is_one_small_static_file_for_any_page_size(target):
    path = host.lean_build(target)
    listing = host.run("readelf", "--segments", "--sections", "--wide", path).decode()
    assert not re.search(r"INTERP|DYNAMIC|\.symtab", listing)
    assert {int(size, 16) for size in re.findall(r"^ +LOAD .* (0x\w+)$", listing, re.MULTILINE)} == {LARGEST_PAGE}
    assert path.stat().st_size <= SIZE_LIMIT


@pytest.mark.parametrize("target", EMULATORS)
def test_it_reads_a_recording_as_the_full_build_does(target, wisprof, program, perf_event_allowed):
    recording = wisprof.record("--", *chains.command(program("chains.c"), ["recursion", "qsort"], seconds=0.1))
    emulated = host.run(*EMULATORS[target], host.lean_build(target), "export", "--format", "folded", recording.path)
    assert emulated.decode() == recording.folded() != ""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
def test_the_x86_64_build_records_whole_stacks(tmp_path, program, perf_event_allowed):
    lean = Wisprof(tmp_path, program=host.lean_build("x86_64"))
    shapes = ["deep", "qsort"]
    score = chains.score(lean.record("--", *chains.command(program("chains.c"), shapes)).folded(), shapes)
    assert score.right >= 0.97, score
