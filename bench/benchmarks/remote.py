"""`record --ssh -- true` against OpenSSH on loopback; the peer here is a bare `ssh true`

It needs root, and `./dev cross x86_64`.
"""

import time
from collections.abc import Iterator
from statistics import median

from support.target import Target

from bench.measure import Command, output
from bench.profilers import Tools
from bench.table import Row

RUNS = 21
DESTINATION = "root@board"
MOST_TIMES = 3


def milliseconds(command: Command) -> float:
    start = time.monotonic()
    output(command)
    return 1000 * (time.monotonic() - start)


def run(tools: Tools) -> Iterator[Row]:
    target = Target(tools.folder / "target")
    try:
        target.start_sshd()
        enter: Command = [*target.in_network, "env", *(f"{name}={value}" for name, value in target.variables.items())]
        ours: Command = [
            *enter,
            tools.wisprof.program,
            "record",
            "-o",
            tools.wisprof.file,
            "--ssh",
            DESTINATION,
            "true",
        ]
        bare: Command = [*enter, *target.ssh, DESTINATION, "true"]
        runs = [(milliseconds(ours), milliseconds(bare)) for _ in range(RUNS)]
    finally:
        target.close()
    own, peer = (median(times) for times in zip(*runs))
    yield Row("record --ssh -- true, median", own, peer, "ms", at_most=round(MOST_TIMES * peer))
