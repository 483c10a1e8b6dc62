"""a program with 30 frames and its recorder, pinned to one core together

The run time is what the program itself measures, in the best of runs that take turns, since noise only adds to it. It
includes the kernel's work for each sample. The wait is the part in which the program had lost the CPU, and is a median.
"""

import os
from collections.abc import Iterator, Sequence
from statistics import median

from bench.measure import Command, Cost, cost
from bench.profilers import Perf, Tools
from bench.table import Row

RUNS = 9
WORK = ("1", "1000", "64")
TOOK, WAITED = 0, 1


def printed(runs: Sequence[Cost], place: int) -> list[float]:
    return [float(each.printed.split()[place]) for each in runs]


def run(tools: Tools) -> Iterator[Row]:
    pinned: Command = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    workload: Command = [tools.build("deep"), *WORK]
    for stacks, perf_options in (("auto", ("--call-graph", "dwarf")), ("none", ())):
        for hertz in (1000, 4000):
            ours: Command = [tools.wisprof.program, "record", "--stacks", stacks, "-o", tools.wisprof.file]
            theirs: Command = [*Perf.RECORD, *perf_options, "-o", tools.perf.file]
            starts: list[Command] = [[], *([*recorder, "-F", str(hertz), "--"] for recorder in (ours, theirs))]
            alone, *both = zip(*([cost([*pinned, *start, *workload], True) for start in starts] for _ in range(RUNS)))
            name = f"--stacks {stacks}, {hertz} Hz"
            times = [100 * min(printed(runs, TOOK)) / min(printed(alone, TOOK)) for runs in both]
            waits = [1000 * median(printed(runs, WAITED)) for runs in both]
            own_times = [1000 * median(each.cpu_seconds for each in runs) for runs in both]
            yield Row(f"{name}: run time", times[0], times[1], "%", times_less=1)
            yield Row(f"{name}: wait", waits[0], waits[1], "ms")
            yield Row(f"{name}: own CPU", own_times[0], own_times[1], "ms", times_less=1)
