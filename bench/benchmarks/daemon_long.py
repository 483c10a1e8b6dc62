"""oprofiled's memory over ten million samples, on an emulated arm64 board

An emulator would need hours to take ten million samples by its timer. So these come from page faults, each of which is
sampled as two events. There are four times as many as needed, since an overloaded daemon takes a quarter. All go into
one recording, without a pause. It takes up to half an hour.
"""

import re
from collections.abc import Iterator
from typing import Any

from bench import boards
from bench.profilers import WORKLOADS, Tools
from bench.table import Row

SESSION = "/var/lib/oprofile"
ROUNDS = 210
FAULTS_A_ROUND = 100_000
EARLY_ROUND = 20
MEGABYTE = 1e6


def resident_megabytes(board: Any) -> float:
    status = board.run(f"cat /proc/$(cat {SESSION}/lock)/status").stdout
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / MEGABYTE


def finish(board: Any) -> tuple[int, int]:
    """Ends the daemon, and returns its samples and their bytes."""
    log = board.run(f"wisprof opcontrol --shutdown; cat {SESSION}/samples/oprofiled.log").stdout
    size = board.run(f"cat {SESSION}/samples/current/* | wc -c; wisprof opcontrol --reset").stdout
    return int(re.findall(r"Nr. samples: (\d+)", log)[0]), int(size)


def long_run(board: Any) -> Iterator[Row]:
    board.run("wisprof opcontrol --start --event=page-faults:1 --event=minor-faults:1 --callgraph=0")
    resident = []
    for _ in range(ROUNDS):
        board.run(f"./faults {FAULTS_A_ROUND}")
        resident.append(resident_megabytes(board))
    samples, size = finish(board)
    early = max(resident[:EARLY_ROUND])
    yield Row("faults: samples", samples / 1e6, None, "million", at_least=10)
    yield Row("faults: a sample", size / samples, None, "bytes", at_most=16)
    yield Row("resident over the first tenth", early, None, "MB", decimals=2)
    yield Row("growth of that until the end", max(resident) - early, None, "MB", at_most=1, decimals=2)


def run(tools: Tools) -> Iterator[Row]:
    with boards.booted(tools, "arm64-virt", time_shift=None) as board:
        board.install(WORKLOADS / "faults.c")
        yield from long_run(board)
