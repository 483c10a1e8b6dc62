"""`report --by line` against `perf report --sort srcline`, on 100,000 samples of a large C++ program"""

import resource
from collections.abc import Iterator

from bench import large_program
from bench.measure import Command, output
from bench.profilers import Perf, Tools
from bench.table import Row

SAMPLES = 100_000
HERTZ = 10_000


def cpu_seconds(command: Command) -> float:
    """With the children that it has waited for, since perf runs addr2line."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(tools: Tools) -> Iterator[Row]:
    """wisprof's samples have whole stacks, whose every frame it looks up. perf's have none."""
    repeat = f'ulimit -t {SAMPLES // HERTZ}; "$0" --gtest_repeat=-1 --gtest_filter=-*Death* >/dev/null 2>&1; true'
    workload: Command = ["sh", "-c", repeat, large_program.build("x86-64 gcc")]
    output(tools.wisprof.record(workload, HERTZ))
    output([*Perf.RECORD, "-o", tools.perf.file, "-F", str(HERTZ), "--", *workload])
    yield Row("samples", tools.wisprof.samples(), tools.perf.samples(), "", is_cost=False, decimals=0)
    ours = cpu_seconds([tools.wisprof.program, "report", "--by", "line", tools.wisprof.file])
    theirs = cpu_seconds(["perf", "report", "-i", tools.perf.file, "--stdio", "--sort", "srcline"])
    yield Row("CPU time", ours, theirs, "s", times_less=50, decimals=2)
