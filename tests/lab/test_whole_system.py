"""`record -a`, with the kernel's and its modules' names."""

import re
from collections import Counter

import pytest

from support import folded

WRITE_FOR_A_WHILE = "dd if=/dev/zero of=card/file bs=512 count=6000"
# This board follows the host's clock, and a busy host can stop either CPU. These buffers last for two seconds.
PATIENT = "-F 250 --buffer-size 32M"


@pytest.fixture
def two_cpus(board):
    return board("arm64-smp")


@pytest.fixture
def spinner(two_cpus):
    """A process that is already running on CPU 1. Yields its id."""
    two_cpus.install("chains.c")
    pid = int(two_cpus.run("taskset 2 ./chains 600 recursion >/dev/null 2>&1 & echo $!").stdout)
    two_cpus.run(f"until grep -q libc.so /proc/{pid}/maps; do sleep 0.1; done")
    yield pid
    two_cpus.run(f"kill {pid}")


def test_running_and_new_processes_are_seen_on_their_cpus(two_cpus, spinner):
    recording = two_cpus.record(f"-a {PATIENT} -- taskset 1 ./chains 4 qsort")
    assert recording.summary["source"] == "pmu"
    for cpu, function in (("0", "run_qsort"), ("1", "run_recursion")):
        stacks = recording.stacks("--cpu", cpu, "--process", "chains")
        assert sum(stacks.values()) > 100
        assert folded.share(stacks, lambda stack: stack[0] == "_start") > 0.8, folded.describe(stacks)
        assert {name for stack in stacks for name in stack} & {"run_qsort", "run_recursion"} == {function}


def test_duration_ends_it(two_cpus, spinner):
    rows = two_cpus.record(f"-a {PATIENT} -d 1").json("--by", "process")["rows"]
    assert [row["process"] for row in rows if row["pid"] == spinner] == ["chains"]


def test_kernel_and_module_functions_have_their_own_names_and_images(virt, fat_card):
    recording = virt.record(f"-a -- {WRITE_FOR_A_WHILE}")
    images = {row["function"]: row["image"] for row in recording.summary["rows"]}
    assert images["vfs_write"] == "[kernel]"
    assert images["fat_write_begin"] == "[fat]"
    # A 32-bit kernel loses its way from a prologue, at the first or second caller.
    stacks = Counter({stack: count for stack, count in recording.stacks().items() if "fat_write_begin" in stack[:-2]})
    assert folded.share(stacks, lambda stack: "vfs_write" in stack[: stack.index("fat_write_begin")]) > 0.97

    in_fat = set(re.findall(r"(\S+)\s+\[fat\]", virt.run(r"grep '\[fat\]' /proc/kallsyms").stdout))
    assert {function for function, image in images.items() if image == "[fat]"} <= in_fat
    assert "kernel-hidden" not in recording.findings
