"""20 minutes of processes and threads that come and go, under a rotating recorder and a flight recorder

Each thread makes one system call whose tracepoint is sampled, so the workload knows how many samples the files must
hold. That needs root and tracefs. WISPROF_SOAK_MINUTES sets another length.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.measure import Command
from bench.profilers import Tools
from bench.table import Row

SECONDS = round(60 * float(os.environ.get("WISPROF_SOAK_MINUTES", 20)))
COUNTED = "syscalls:sys_enter_getppid"
MEGABYTE = 1e6
PARTS = 5  # The first is for settling in. The second is compared with the last.


class Watched:
    def __init__(self, command: Command) -> None:
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.megabytes: list[float] = []
        self.descriptors: list[float] = []

    def look(self) -> None:
        folder = Path(f"/proc/{self.process.pid}")
        kibibytes = re.findall(r"RssAnon:\s*(\d+)", (folder / "status").read_text())[0]
        self.megabytes.append(int(kibibytes) * 1024 / MEGABYTE)
        self.descriptors.append(len(list((folder / "fd").iterdir())))

    def rows(self, name: str) -> Iterator[Row]:
        for what, series, unit, limit in (("heap", self.megabytes, "MB", 1), ("descriptors", self.descriptors, "", 2)):
            part = len(series) // PARTS
            early, late = median(series[part : 2 * part]), median(series[-part:])
            yield Row(f"{name}: {what}, once settled", early, None, unit)
            yield Row(f"{name}: growth of {what}", late - early, None, unit, at_most=limit)


def run(tools: Tools) -> Iterator[Row]:
    program, wisprof = tools.build("churn"), tools.wisprof.program
    record: Command = [wisprof, "record", "-q", "--wall", "--no-wakers", "-e", COUNTED]
    workload: Command = ["--", program, str(SECONDS)]
    rotating = Watched([*record, "--rotate-time", str(SECONDS / 100), "-o", tools.folder / "part.wisp", *workload])
    flying = Watched([*record, "--flight", "10", "-o", tools.folder / "flight.wisp", *workload])
    end = time.monotonic() + SECONDS - 2
    while time.monotonic() < end:
        rotating.look()
        flying.look()
        time.sleep(1)
    processes, threads = map(int, rotating.process.communicate()[0].split())
    flying.process.communicate()

    files = sorted(tools.folder.glob("part.*.wisp"))
    reports = [
        json.loads(
            subprocess.run(
                [wisprof, "report", "--json", "-e", COUNTED, "--no-inline", file], capture_output=True
            ).stdout
        )
        for file in files
    ]
    broken = [
        each for each in reports if {"truncated-file", "damaged-file"} & {found["id"] for found in each["findings"]}
    ]
    yield Row("processes", processes, None, "", at_least=1000, decimals=0)
    yield Row("threads", threads, None, "", at_least=1000, decimals=0)
    yield Row("files", len(files), None, "", decimals=0)
    yield Row("files that are not whole", len(broken), None, "", at_most=0, decimals=0)
    yield Row(
        "samples missing or doubled",
        abs(threads - sum(each["samples"] for each in reports)),
        None,
        "",
        at_most=0,
        decimals=0,
    )
    yield from rotating.rows("rotation")
    yield from flying.rows("flight")
