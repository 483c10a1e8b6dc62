"""stacks that reach the entry point, in programs as they are shipped

Neither profiler's own verdict is used. A stack counts if its root is code where a process or a thread begins, and no
part of it was joined. Every sample is in the total, also those taken in the kernel with no user stack.
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Command, output
from bench.profilers import WORKLOADS, Frame, Profiler, Tools
from bench.table import Row

ENTRY_NAMES = {"_start", "_dl_start_user", "clone", "__clone", "clone3", "__clone3", "thread_start"}
# In some runs perf stops here in every stack, two frames short, having lost nothing of interest.
ENTRY_NAMES |= {"__libc_start_call_main"}
ENTRY_CODE_BYTES = 64


@functools.cache
def entry_ranges(path: str) -> list[range]:
    """For stripped files: the ELF entry point, and in libc the code whose unwind table says that nothing called it."""
    headers = output(["readelf", "--segments", "--wide", path])
    entry = int(re.findall(r"Entry point (\w+)", headers)[0], 16)
    first_address = int(re.findall(r"LOAD +\w+ (\w+)", headers)[0], 16)
    ranges = [range(start, start + ENTRY_CODE_BYTES) for start in (entry, entry - first_address) if entry]
    if Path(path).name.startswith("libc.so"):
        for table in output(["readelf", "--debug-dump=frames,no-follow-links", path]).split("\n\n"):
            span = re.search(r"pc=(\w+)\.\.(\w+).*DW_CFA_undefined: r(16|30) ", table, re.DOTALL)
            if span:
                ranges.append(range(int(span[1], 16), int(span[2], 16)))
    return ranges


def is_whole(stack: tuple[Frame, ...]) -> bool:
    if not stack or any(frame.function == "[joined]" for frame in stack):
        return False
    function, path, offset = stack[0]
    if function in ENTRY_NAMES:
        return True
    return offset is not None and Path(path).is_file() and any(offset in code for code in entry_ranges(path))


def percent_whole(workload: Command, profiler: Profiler) -> float:
    output(profiler.record(workload))
    stacks = profiler.stacks()
    return 100 * sum(samples for stack, samples in stacks.items() if is_whole(stack)) / stacks.total()


def run(tools: Tools) -> Iterator[Row]:
    workloads: dict[str, Command] = {
        "python3": [sys.executable, WORKLOADS / "mixed.py"],
        "g++": ["g++", "-O2", "-c", WORKLOADS / "templates.cpp", "-o", tools.folder / "templates.o"],
        "node": ["node", WORKLOADS / "mixed.js"],
    }
    for name, workload in workloads.items():
        ours, theirs = tools.both(functools.partial(percent_whole, workload))
        yield Row(name, ours, theirs, "%", at_least=97, is_cost=False)
