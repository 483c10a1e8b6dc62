"""reading perf's DWARF recording of g++, against `perf report` and `samply import`

samply is not in Debian. Its row is left out unless it is on PATH, where ./dev puts it if it can.
"""

import shutil
import sys
from collections.abc import Iterator

from bench.benchmarks.whole_stacks import is_whole
from bench.measure import Command, cost, least_costs, output
from bench.profilers import WORKLOADS, Profiler, Tools, Wisprof
from bench.table import Row

HERTZ = 8000
MEGABYTE = 1e6


def percent_whole(profiler: Profiler) -> float:
    stacks = profiler.stacks()
    return 100 * sum(samples for stack, samples in stacks.items() if is_whole(stack)) / stacks.total()


def run(tools: Tools) -> Iterator[Row]:
    compile: Command = ["g++", "-O2", "-c", WORKLOADS / "templates.cpp", "-o", tools.folder / "templates.o"]
    program, file = tools.wisprof.program, tools.perf.file
    reader = Wisprof(program, tools.folder)
    reader.file = file
    output(tools.perf.record(compile, HERTZ))
    yield Row("size of perf.data", file.stat().st_size / MEGABYTE, None, "MB", is_cost=False, decimals=0)

    (ours,), theirs = least_costs([program, "report", "--tree", file]), cost(tools.perf.tree())
    yield Row("report --tree, CPU time", ours.cpu_seconds, theirs.cpu_seconds, "s", times_less=10, decimals=2)
    yield Row("report --tree, peak memory", ours.peak_bytes / MEGABYTE, theirs.peak_bytes / MEGABYTE, "MB", at_most=64)

    if shutil.which("samply"):
        ours, theirs = least_costs(
            [program, "import", file, "-o", tools.wisprof.file],
            ["samply", "import", file, "--save-only", "-o", tools.folder / "samply.json"],
        )
        yield Row("import, CPU time; peer: samply", ours.cpu_seconds, theirs.cpu_seconds, "s", times_less=2, decimals=2)
    else:
        print("  samply is not on PATH, so import is not measured", file=sys.stderr)

    output(tools.perf.record(compile))
    whole = percent_whole(tools.perf)
    yield Row("whole stacks in one file", percent_whole(reader), whole, "%", at_least=whole, is_cost=False)
