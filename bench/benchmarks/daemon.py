"""the memory and the files of OProfile's collectors

The daemon samples the whole system, so it runs on an emulated board. operf shares all its code for collecting, and
takes ten million samples here in seconds: two for each page fault. `daemon_long` has the daemon itself take as many.
"""

import re
from collections.abc import Iterator
from typing import Any

from bench import boards
from bench.measure import output
from bench.profilers import Tools
from bench.table import Row

RECORDING = "/var/lib/oprofile/samples/current/000001.wisp"
ROUNDS = 12
FAULTS_A_ROUND = 500_000
MEGABYTE = 1e6


def long_run(tools: Tools) -> Iterator[Row]:
    program, session = tools.build("faults"), tools.folder / "session"
    script = f"for round in $(seq {ROUNDS}); do {program} {FAULTS_A_ROUND}; grep VmRSS /proc/$PPID/status; done"
    events = "page-faults:1:0:0:1,minor-faults:1:0:0:1"
    seen = output([tools.wisprof.program, "operf", "-d", session, "-e", events, "sh", "-c", script])
    resident = [int(size) * 1024 / MEGABYTE for size in re.findall(r"\d+", seen)]
    samples = int(re.findall(r"Nr. samples: (\d+)", (session / "samples/operf.log").read_text())[0])
    size = (session / "samples/current/000001.wisp").stat().st_size
    early, late = min(resident[: ROUNDS // 3]), min(resident[-ROUNDS // 3 :])  # The least leaves out full queues.
    yield Row("operf: samples", samples / 1e6, None, "million", at_least=10)
    yield Row("operf: resident in the first third", early, None, "MB")
    yield Row("operf: growth until the last third", late - early, None, "MB", at_most=1)
    yield Row("operf: a sample", size / samples, None, "bytes", at_most=16)


def after_load(board: Any, seconds: int) -> tuple[int, int]:
    """The samples and the bytes so far."""
    board.run(f"./chains {seconds} recursion; wisprof opcontrol --dump; cp {RECORDING} copy.wisp")
    copy = board.recording("copy.wisp")
    return copy.summary["samples"], copy.path.stat().st_size


def steady_load(tools: Tools) -> Iterator[Row]:
    with boards.booted(tools, "arm64-virt") as board:
        board.install("chains.c")
        board.run("wisprof opcontrol --start --event=CPU_CYCLES:1000000 --callgraph=20")
        (samples_before, size_before), (samples, size) = after_load(board, 1), after_load(board, 10)
    growth = (size - size_before) / (samples - samples_before)
    yield Row("oprofiled: a sample with its stack", growth, None, "bytes", at_most=16)


def run(tools: Tools) -> Iterator[Row]:
    yield from long_run(tools)
    yield from steady_load(tools)
