"""The two profilers behind one interface, so that a benchmark treats them alike."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from bench.measure import Command, output

REPOSITORY = Path(__file__).resolve().parent.parent
WORKLOADS = REPOSITORY / "bench/workloads"
DEFAULT_HERTZ = 999

Result = TypeVar("Result")


class Frame(NamedTuple):
    function: str
    path: str
    offset: int | None  # In the image, where the profiler tells it.


# Samples by stack, root first.
Stacks = Counter[tuple[Frame, ...]]


class Profiler(Protocol):
    file: Path

    def record(self, workload: Command, hertz: int = DEFAULT_HERTZ) -> Command:
        """The command that records `workload`, with stacks, into `file`."""

    def tree(self) -> Command:
        """The command that prints the call tree of `file`."""

    def samples(self) -> int:
        """How many samples `file` holds."""

    def stacks(self) -> Stacks:
        """The stacks of `file`."""


class Wisprof:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.file = folder / "profile.wisp"

    def record(self, workload: Command, hertz: int = DEFAULT_HERTZ) -> Command:
        return [self.program, "record", "-o", self.file, "-F", str(hertz), "--", *workload]

    def tree(self) -> Command:
        return [self.program, "report", "--tree", "--no-inline", self.file]

    def samples(self) -> int:
        return int(json.loads(output([self.program, "report", "--json", "--no-inline", self.file]))["samples"])

    def stacks(self) -> Stacks:
        rows = json.loads(output([self.program, "report", "--json", "--no-inline", self.file]))["rows"]
        paths = {row["function"]: row["path"] for row in rows}

        def frame(name: str) -> Frame:
            unnamed = re.search(r"\+0x([0-9a-f]+)$", name)
            return Frame(name, paths.get(name) or "", int(unnamed[1], 16) if unnamed else None)

        stacks: Stacks = Counter()
        for line in output([self.program, "export", "--format", "folded", "--no-inline", self.file]).splitlines():
            names, count = line.rsplit(" ", 1)
            stacks[tuple(map(frame, names.split(";")))] += int(count)
        return stacks


class Perf:
    """perf at its cheapest: no build-id pass or cache, no BPF side thread, and no search for inlined functions."""

    RECORD = ("perf", "record", "-B", "-N", "--no-bpf-event")
    DEEPEST_STACK = ("--max-stack", "1024")  # By default it stops at 127 frames.

    def __init__(self, folder: Path, *options: str) -> None:
        self.file = folder / "perf.data"
        self.options = ("--call-graph", "dwarf", *options)

    def record(self, workload: Command, hertz: int = DEFAULT_HERTZ) -> Command:
        return [*self.RECORD, *self.options, "-o", self.file, "-F", str(hertz), "--", *workload]

    def tree(self) -> Command:
        return ["perf", "report", "-i", self.file, "--stdio", "--no-inline"]

    def samples(self) -> int:
        return len(output(["perf", "script", "-f", "-i", self.file, "-G", "-F", "tid"]).split())

    def stacks(self) -> Stacks:
        text = output(["perf", "script", "-i", self.file, "--no-inline", *self.DEEPEST_STACK, "-F", "tid,ip,sym,dso"])
        return parse_perf_script(text)


def parse_perf_script(text: str) -> Stacks:
    stacks: Stacks = Counter()
    for sample in filter(str.strip, text.split("\n\n")):
        lines = re.findall(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", sample, re.MULTILINE)
        frames = [Frame(name, path, int(address, 16)) for address, name, path in reversed(lines)]
        # Some of its unwinders end a whole stack with a return address of -1.
        stacks[tuple(frame for frame in frames if frame.offset != 2**64 - 1)] += 1
    return stacks


@dataclass(frozen=True)
class Tools:
    wisprof: Wisprof
    perf: Perf
    folder: Path  # Empty at first, and removed afterwards.

    def build(self, workload: str) -> Path:
        """Compiles bench/workloads/WORKLOAD.c."""
        output(["gcc", "-O2", "-pthread", WORKLOADS / f"{workload}.c", "-o", self.folder / workload, "-lm"])
        return self.folder / workload

    def both(self, measure: Callable[[Profiler], Result]) -> tuple[Result, Result]:
        return measure(self.wisprof), measure(self.perf)
