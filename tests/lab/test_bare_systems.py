"""The lean build asks little of its system: no new system calls, no other file, and no certain page size."""

import pytest

from lab import host
from lab.toolchains import Build
from support import chains
from support.marks import exhaustive


def assert_right(recording, shapes):
    score = chains.score(recording.real_calls(), shapes)
    assert score.samples > 100 and score.right >= 0.95 and score.share("false") < 0.001, score


@pytest.mark.parametrize("target", ["armv5", exhaustive("armv7")])
def test_only_the_system_calls_of_linux_2_6_32(board, target):
    """A join reads the live process, which is where the newest call would be used."""
    station = board("armhf-virt")
    station.put(host.lean_build(target))
    station.install("old_kernel.c")
    workload = Build("thumb", library="musl")  # glibc's clocks fail under the filter.
    station.install("chains.c", *workload.flags)
    shapes = ["steady_caller", "threads"]
    station.run(f"./old_kernel ./wisprof record -e cycles:u -F 250 --buffer-size 8M -- ./chains 1 {' '.join(shapes)}")
    assert_right(station.recording("profile.wisp"), shapes)
    assert "leaf_of_first" in station.run("./old_kernel ./wisprof report").stdout

    station.run("./old_kernel ./wisprof record -a -e cycles:u -- ./chains 1 qsort")
    assert station.recording("profile.wisp").total("run_qsort") > 100


def test_no_other_file_not_even_proc(virt):
    virt.install("chains.c", "-static")
    virt.run("mkdir root; cp /bin/wisprof chains root; chroot root /wisprof record -- /chains 0.3 recursion")
    assert "recurse" in virt.run("chroot root /wisprof report").stdout
    assert_right(virt.recording("root/profile.wisp"), ["recursion"])
    assert virt.run("ls -A root").stdout.split() == ["chains", "profile.wisp", "wisprof"]


def test_16_kib_pages(board):
    station = board("arm64-16k")
    assert station.run("grep -m 1 KernelPageSize /proc/self/smaps").stdout.split()[1:] == ["16", "kB"]
    station.install("chains.c")
    shapes = ["steady_caller", "big_frames"]
    assert_right(station.record_chains(shapes, 0.3), shapes)
    assert station.record("--buffer-size 16K --stacks none -- ./chains 0.3 qsort").total("spin") > 100
