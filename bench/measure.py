"""Runs a command and measures what it costs. A command that fails ends the benchmark, with its errors shown."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

Command = Sequence[str | Path]

KIB = 1024
MEMORY_POLL_SECONDS = 0.005
POLLS_PER_RING_CHECK = 50  # Listing a process's mappings is slow, and its rings seldom change.


@dataclass(frozen=True)
class Cost:
    """Of the process and its threads, without its children: so of a recorder, without the program that it records."""

    cpu_seconds: float
    peak_bytes: int
    printed: str


def _check(command: Command, status: int, errors: bytes) -> None:
    if status != 0:
        raise SystemExit(f"{' '.join(map(str, command))}\nexited with {status}:\n{errors.decode(errors='replace')}")


def output(command: Command) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    _check(command, result.returncode, result.stderr)
    return result.stdout.decode(errors="replace")


def wall_seconds(command: Command) -> float:
    start = time.perf_counter()
    output(command)
    return time.perf_counter() - start


def cost(command: Command, keep_output: bool = False) -> Cost:
    """The peak is the highest resident size, plus whatever part of the perf_event rings that leaves out."""
    resident = rings = polls = 0
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as printed:
        stdout = printed.fileno() if keep_output else subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=errors)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            resident = max(resident, _highest_resident_bytes(process.pid))
            if polls % POLLS_PER_RING_CHECK == 0:
                rings = max(rings, _uncounted_ring_bytes(process.pid))
            polls += 1
            time.sleep(MEMORY_POLL_SECONDS)
        cpu_seconds = _cpu_seconds(process.pid)
        status = process.wait()
        errors.seek(0)
        _check(command, status, errors.read())
        printed.seek(0)
        return Cost(cpu_seconds, resident + rings, printed.read().decode())


def least_costs(*commands: Command, runs: int = 3) -> list[Cost]:
    """The commands take turns, so that a change in the machine's load meets them all."""
    turns = [[cost(command) for command in commands] for _ in range(runs)]
    return [min(costs, key=attrgetter("cpu_seconds")) for costs in zip(*turns)]


def _cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) would name. It lasts until the process is waited for."""
    scheduler_clock = 2
    return time.clock_gettime(~pid << 3 | scheduler_clock)


def _read_proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (ProcessLookupError, PermissionError):  # It has just exited.
        return ""


def _highest_resident_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", _read_proc(pid, "status"))
    return int(found[1]) * KIB if found else 0


def _uncounted_ring_bytes(pid: int) -> int:
    """The kernel allocates a ring whole, but counts only the touched pages as resident, and newer kernels none."""
    rings = re.findall(r"\[perf_event\]\nSize: *(\d+).*?\nRss: *(\d+)", _read_proc(pid, "smaps"), re.DOTALL)
    return sum(int(size) - int(resident) for size, resident in rings) * KIB
