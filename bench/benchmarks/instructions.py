"""the recorder's instructions for a sample of 30 frames, by callgrind

`import` replays a perf.data with copies of stacks through the recorder. The recorder is all from the decoding of the
kernel's record to the writing of the file, on both its threads. The whole import also copies each record, as the drain
does, and reads its result again. The difference between a long and a short recording leaves out the cold caches.
"""

import re
from collections.abc import Iterator

from bench.measure import Command, output
from bench.profilers import Perf, Tools
from bench.table import Row

HERTZ = 4000
RECORDER = ("--toggle-collect=wisp_replay_deliver", "--toggle-collect=write_batches")
# callgrind counts `rep movsb` once for each byte, so memcpy is kept to its loop.
CALLGRIND = ("env", "GLIBC_TUNABLES=glibc.cpu.x86_rep_movsb_threshold=1000000000", "valgrind", "--tool=callgrind")


def instructions(tools: Tools, *options: str) -> int:
    counts = tools.folder / "callgrind.out"
    replay: Command = [tools.wisprof.program, "import", tools.perf.file, "-o", tools.wisprof.file]
    output([*CALLGRIND, *options, f"--callgrind-out-file={counts}", *replay])
    text = counts.read_text()
    if not all(option.partition("=")[2] in text for option in RECORDER):
        raise SystemExit("the recorder's functions have other names now")
    return int(re.findall(r"^summary: (\d+)", text, re.MULTILINE)[0])


def measure(tools: Tools, millions_of_steps: int) -> tuple[int, int, int]:
    # Without kernel frames, since the first of them has kallsyms read.
    workload: Command = [tools.build("deep"), "1", str(millions_of_steps), "64"]
    output(Perf(tools.folder, "--all-user").record(workload, HERTZ))
    return instructions(tools, *RECORDER), instructions(tools), tools.wisprof.samples()


def run(tools: Tools) -> Iterator[Row]:
    recorder, whole, samples = (long - short for short, long in zip(measure(tools, 300), measure(tools, 3000)))
    stacks = tools.wisprof.stacks()
    depth = sum(len(stack) * count for stack, count in stacks.items()) / stacks.total()
    yield Row("frames a sample", depth, None, "", at_least=30)
    yield Row("instructions a sample: the recorder", recorder / samples, None, "", at_most=5000, decimals=0)
    yield Row("the whole import", whole / samples, None, "", decimals=0)
