"""samples lost at 20 kHz with stacks of nearly 8 KiB, every core busy, and 8 MiB of lockable memory

It runs as an ordinary user, since root may lock any amount. Each figure is the worst of several runs.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator

from bench.measure import Command, output
from bench.profilers import Perf, Tools, Wisprof
from bench.table import Row

HERTZ = 20000
RUNS = 5
LOCKABLE = 8 << 20
NOBODY = "65534"
FRAME_BYTES = "240"


def run(tools: Tools) -> Iterator[Row]:
    tools.folder.chmod(0o777)
    wisprof = Wisprof(shutil.copy(tools.wisprof.program, tools.folder / "wisprof"), tools.folder)
    perf = Perf(tools.folder, "--user-callchains")  # Newer kernels refuse it to an ordinary user without.
    workload: Command = [tools.build("deep"), str(len(os.sched_getaffinity(0))), "700", FRAME_BYTES]
    limited: Command = ["prlimit", f"--memlock={LOCKABLE}"]
    if os.geteuid() == 0:
        limited = [*limited, "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]

    ours, theirs, slowed, whole = [], [], [], []
    for _ in range(RUNS):
        output([*limited, *wisprof.record(workload, HERTZ)])
        report = json.loads(output([wisprof.program, "report", "--json", wisprof.file]))
        ours.append(100 * report["lost"] / (report["lost"] + report["samples"]))
        slowed.append(any(finding["id"] == "throttled" for finding in report["findings"]))
        whole.append(100 * report["whole_stacks"] / report["samples"])
        output([*limited, *perf.record(workload, HERTZ)])
        listing = output(["perf", "script", "-f", "-i", perf.file, "-G", "-F", "tid", "--show-lost-events"])
        lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", listing)))
        theirs.append(100 * lost / (lost + perf.samples()))
    yield Row("samples lost", max(ours), max(theirs), "%", at_most=0, is_cost=False, decimals=2)
    yield Row("runs in which the rate was lowered", sum(slowed), None, "", at_most=0, decimals=0)
    yield Row("whole stacks", min(whole), None, "%", at_least=99)
