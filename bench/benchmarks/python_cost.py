"""recording Python at 4 kHz with stacks, and printing the tree

The CPU time is the profiler's own. What the kernel spends on taking samples is charged to the workload, under both.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from bench.measure import cost
from bench.profilers import WORKLOADS, Perf, Profiler, Tools
from bench.table import Row

HERTZ = 4000
MEGABYTE = 1e6


@dataclass(frozen=True)
class Figures:
    record_ms: float
    tree_ms: float
    peak_megabytes: float
    bytes_per_sample: float


def record(profiler: Profiler) -> tuple[float, float]:
    spent = cost(profiler.record([sys.executable, WORKLOADS / "mixed.py"], HERTZ))
    return 1000 * spent.cpu_seconds, spent.peak_bytes / MEGABYTE


def bytes_per_sample(profiler: Profiler) -> float:
    return profiler.file.stat().st_size / profiler.samples()


def measure(profiler: Profiler) -> Figures:
    record_ms, peak_megabytes = record(profiler)
    return Figures(record_ms, 1000 * cost(profiler.tree()).cpu_seconds, peak_megabytes, bytes_per_sample(profiler))


def run(tools: Tools) -> Iterator[Row]:
    ours, theirs = tools.both(measure)
    yield Row("CPU to record", ours.record_ms, theirs.record_ms, "ms")
    yield Row("CPU to print the tree", ours.tree_ms, theirs.tree_ms, "ms")
    yield Row("CPU for both", ours.record_ms + ours.tree_ms, theirs.record_ms + theirs.tree_ms, "ms", times_less=10)
    yield Row("recorder's peak memory, with rings", ours.peak_megabytes, theirs.peak_megabytes, "MB", at_most=16)
    yield Row("file size a sample", ours.bytes_per_sample, theirs.bytes_per_sample, "B", times_less=500)

    compressing = Perf(tools.folder, "-z")
    record(compressing)
    yield Row(
        "file size a sample, perf with -z", ours.bytes_per_sample, bytes_per_sample(compressing), "B", times_less=15
    )
