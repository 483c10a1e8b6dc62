"""`stat -- true`, and a start and stop pair of the shared library beside the system calls that it needs"""

from collections.abc import Iterator
from statistics import median

from bench.measure import output, wall_seconds
from bench.profilers import REPOSITORY, WORKLOADS, Tools
from bench.table import Row

RUNS = 51


def run(tools: Tools) -> Iterator[Row]:
    commands = [str(tools.wisprof.program), "stat", "--", "true"], ["perf", "stat", "true"]
    turns = [[wall_seconds(command) for command in commands] for _ in range(RUNS)]
    ours, theirs = (1000 * median(column) for column in zip(*turns))
    yield Row(f"stat -- true, median of {RUNS}", ours, theirs, "ms", times_less=3)

    program, libraries = tools.folder / "start_stop", tools.wisprof.program.parents[1] / "lib"
    linking = [f"-I{REPOSITORY / 'include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lwisprof"]
    output(["cc", "-O2", "-o", program, WORKLOADS / "start_stop.c", *linking])
    rounds = [[float(word) for word in line.split()] for line in output([program]).splitlines()]
    library, bare = (median(column) for column in zip(*rounds))
    yield Row("a start and stop pair", library, None, "ns", decimals=0)
    yield Row("its two bare reads", bare, None, "ns", decimals=0)
    yield Row("the pair over the reads", library / bare, None, "x", at_most=1.2, decimals=2)
