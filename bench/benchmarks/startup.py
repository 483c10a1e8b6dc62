"""starting and stopping, as `record -- true` back to back"""

from collections.abc import Iterator
from statistics import median

from bench.measure import Command, wall_seconds
from bench.profilers import Perf, Tools
from bench.table import Row

RUNS = 21


def median_milliseconds(command: Command) -> float:
    return 1000 * median(wall_seconds(command) for _ in range(RUNS))


def run(tools: Tools) -> Iterator[Row]:
    ours = median_milliseconds(tools.wisprof.record(["true"]))
    theirs = median_milliseconds([*Perf.RECORD, "-o", tools.perf.file, "--", "true"])
    yield Row(f"time, median of {RUNS}", ours, theirs, "ms", times_less=10)
