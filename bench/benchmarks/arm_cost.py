"""what recording a small C program costs a 32-bit board

The guest has one CPU, which the program never leaves idle, and its clock counts instructions. So the time that the
program's second pass takes longer is what the kernel and all the recorder's threads executed meanwhile. The share of a
600 MHz core takes one instruction for one cycle; cache misses are not emulated.
"""

import re
from collections.abc import Iterator
from typing import Any

from bench import boards
from bench.profilers import WORKLOADS, Tools
from bench.table import Row

TIME_SHIFT = 1  # 500 million instructions a second, the nearest to the core below.
CORE_HERTZ = 600e6
MEGABYTE = 1e6


def sample_cost(board: Any, label: str, flags: str, alone: int) -> Iterator[Row]:
    recording = board.record(f"{flags} -- ./steady")
    if recording.summary["lost"] or "throttled" in recording.findings:
        raise SystemExit(f"the rate was not held:\n{recording.result.stderr}")
    recorded = int(recording.result.stdout)
    instructions_a_second = ((recorded - alone) >> TIME_SHIFT) / (recorded / 1e9)
    hertz = int(re.findall(r"(\d+) Hz over", recording.result.stderr)[0])
    yield Row(f"{label}: a sample at {hertz} Hz", instructions_a_second / hertz, None, "instr.", decimals=0)
    yield Row(f"{label}: share of 600 MHz", 100 * instructions_a_second / CORE_HERTZ, None, "%", at_most=3)


def peak_memory(board: Any) -> Row:
    """The command's last act is to look at its parent. The rings are added whole, though part may be resident."""
    look = "./steady; cat /proc/$PPID/status /proc/$PPID/maps"
    seen = board.run(f"wisprof record -- sh -c '{look}'").stdout
    resident = int(re.findall(r"VmHWM:\s*(\d+)", seen)[0]) * 1024
    rings = sum(int(end, 16) - int(start, 16) for start, end in re.findall(r"(\w+)-(\w+) .*\[perf_event\]", seen))
    return Row("recorder's peak memory, with rings", (resident + rings) / MEGABYTE, None, "MB", at_most=8)


def run(tools: Tools) -> Iterator[Row]:
    for name, sources in (("armhf-virt", ("pmu", "clock")), ("armv6", ("clock",))):
        with boards.booted(tools, name, time_shift=TIME_SHIFT) as board:
            board.install(WORKLOADS / "steady.c")
            alone = int(board.run("./steady").stdout)
            for source in sources:
                yield from sample_cost(board, f"{name}, {source}", f"--source {source}", alone)
            yield peak_memory(board)
