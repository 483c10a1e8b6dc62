"""shares of a program that times its own parts"""

from collections.abc import Iterator

from bench.measure import output
from bench.profilers import REPOSITORY, Profiler, Tools
from bench.table import Row


def run(tools: Tools) -> Iterator[Row]:
    program = tools.folder / "split"
    output(["gcc", "-O2", "-o", program, REPOSITORY / "tests/programs/split.c"])

    def largest_error(profiler: Profiler) -> float:
        seconds = {name: float(time) for name, time in map(str.split, output(profiler.record([program])).splitlines())}
        stacks = profiler.stacks()

        def sampled_share(name: str) -> float:
            return sum(n for stack, n in stacks.items() if name in (frame.function for frame in stack)) / stacks.total()

        return 100 * max(abs(sampled_share(name) - time / sum(seconds.values())) for name, time in seconds.items())

    ours, theirs = tools.both(largest_error)
    yield Row("largest error", ours, theirs, "points", at_most=2, is_cost=False)
