"""`report --tree` against `perf report`, on the same samples of Python and of g++"""

import sys
from collections.abc import Iterator

from bench.measure import Command, cost, least_costs, output
from bench.profilers import WORKLOADS, Tools
from bench.table import Row

HERTZ = 4000
MEGABYTE = 1e6


def run(tools: Tools) -> Iterator[Row]:
    workloads: dict[str, Command] = {
        "python": [sys.executable, WORKLOADS / "mixed.py"],
        "g++": ["g++", "-O2", "-c", WORKLOADS / "templates.cpp", "-o", tools.folder / "templates.o"],
    }
    for name, workload in workloads.items():
        output(tools.perf.record(workload, HERTZ))
        output([tools.wisprof.program, "import", tools.perf.file, "-o", tools.wisprof.file])
        (ours,), theirs = least_costs(tools.wisprof.tree()), cost(tools.perf.tree())
        yield Row(f"{name}: CPU time", 1000 * ours.cpu_seconds, 1000 * theirs.cpu_seconds, "ms", times_less=30)
        yield Row(f"{name}: peak memory", ours.peak_bytes / MEGABYTE, theirs.peak_bytes / MEGABYTE, "MB", times_less=10)
