"""how much the ptrace source slows a small C program"""

import statistics
from collections.abc import Iterator

from bench import boards
from bench.measure import Command, output
from bench.profilers import WORKLOADS, Tools
from bench.table import Row

RUNS = 15
TIME_SHIFT = 1  # 500 million instructions a second.


def run(tools: Tools) -> Iterator[Row]:
    program = tools.build("steady")
    traced: Command = [tools.wisprof.program, "record", "-o", tools.wisprof.file, "--source", "ptrace", "--", program]
    commands: list[Command] = [[program], traced, tools.perf.record([program])]
    rounds = [[float(output(command)) for command in commands] for _ in range(RUNS)]
    alone, ours, theirs = (statistics.median(column) for column in zip(*rounds))
    yield Row("run time, of that alone", 100 * ours / alone, 100 * theirs / alone, "%", is_cost=False)

    with boards.booted(tools, "armhf-virt", time_shift=TIME_SHIFT) as board:
        board.install(WORKLOADS / "steady.c")
        alone = int(board.run("./steady").stdout)
        ours = int(board.record("--source ptrace -- ./steady").result.stdout)
        yield Row("the same on armhf-virt", 100 * ours / alone, None, "%", is_cost=False)
