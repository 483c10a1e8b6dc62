"""stacks that reach the entry point, in Debian's armhf programs as shipped

Both profilers run on an emulated Cortex-A15, and sample user code. A stack counts if its root lies at the ELF entry
point of the program or the loader, and no part of it was joined.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import boards
from bench.measure import output
from bench.profilers import Frame, Perf, Stacks, Tools, parse_perf_script
from bench.table import Row

PROGRAMS = {
    "python3": "/usr/bin/python3 /workloads/words.py",
    "sqlite3": "/usr/bin/sqlite3 -init /workloads/queries.sql :memory: .quit",
    "perl": "/usr/bin/perl /workloads/words.pl",
    "lua": "/usr/bin/lua5.4 /workloads/words.lua",
    "xz": "/usr/bin/xz -1 -T1 -kf /usr/bin/perl",
}
SAMPLING = "-e cpu-clock:u -F 499"
IN_DEBIAN = f"chroot {boards.DEBIAN_ROOT}"
TIME_SHIFT = 1
ENTRY_CODE_BYTES = 96


def is_entry(frame: Frame, root: Path) -> bool:
    if frame.function in ("_start", "_dl_start_user"):
        return True
    file = root / frame.path.removeprefix(boards.DEBIAN_ROOT).lstrip("/")
    if frame.offset is None or not file.is_file():
        return False
    headers = output(["readelf", "--segments", "--wide", file])
    entry = int(re.findall(r"Entry point (\w+)", headers)[0], 16) & ~1
    first_address = int(re.findall(r"LOAD +\w+ (\w+)", headers)[0], 16)
    return entry != 0 and any(0 <= frame.offset - start < ENTRY_CODE_BYTES for start in (entry, entry - first_address))


def percent_whole(stacks: Stacks, root: Path) -> float:
    entries = {frame for frame in {stack[0] for stack in stacks if stack} if is_entry(frame, root)}
    whole = [stack for stack in stacks if stack and stack[0] in entries and "[joined]" not in (f[0] for f in stack)]
    return 100 * sum(stacks[stack] for stack in whole) / stacks.total()


def our_stacks(tools: Tools, board: Any, command: str) -> Stacks:
    board.run(f"{IN_DEBIAN} /bin/wisprof record -o /tmp/profile.wisp {SAMPLING} -- {command}")
    board.get(f"{boards.DEBIAN_ROOT}/tmp/profile.wisp", tools.wisprof.file)
    return tools.wisprof.stacks()


def perf_stacks(board: Any, command: str) -> Stacks:
    record = f"{' '.join(Perf.RECORD)} --call-graph dwarf,32768 -m 2048 -o /tmp/perf.data {SAMPLING} -- {command}"
    script = "perf script -i /tmp/perf.data --no-inline -F tid,ip,sym,dso"
    board.run(f"export PATH=/usr/bin:/bin; {IN_DEBIAN} {record}; {IN_DEBIAN} {script} >script.txt")
    board.run(f"rm {boards.DEBIAN_ROOT}/tmp/perf.data")
    return parse_perf_script(board.get("script.txt", board.workstation.folder / "script.txt").read_text())


def run(tools: Tools) -> Iterator[Row]:
    with boards.booted(tools, "armhf-virt", time_shift=TIME_SHIFT, megabytes=1024) as board:
        root = boards.install_debian(board)
        for name, command in PROGRAMS.items():
            ours, theirs = our_stacks(tools, board, command), perf_stacks(board, command)
            figures = percent_whole(ours, root), percent_whole(theirs, root)
            yield Row(f"{name}, {ours.total():,} samples", *figures, "%", at_least=99, is_cost=False)
