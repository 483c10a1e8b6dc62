"""10 million samples of 1,000 threads in a 500 MB binary, against a tenth of each

The binary is real and the samples are made up. `import` replays them through the recorder. Nearly every function is
hit, by Zipf's law as in real programs, or with WISPROF_EVEN=1 all equally, which no cache can hold. Stacks are a frame
deeper in the larger case, so the work, in frames, grows by more than ten times. CPU time also grows as the tables
outgrow the CPU's caches, so cachegrind counts the instructions too.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from bench.measure import Command, Cost, cost, output
from bench.profilers import Tools, Wisprof
from bench.table import Row
from support import perf_file

SAMPLES, THREADS, FUNCTIONS = 1_000_000, 100, 10_000
FUNCTION_SIZE = 5000
CALLEES = 10
TIMES, TURNS = 10, 3
IS_SKEWED = os.environ.get("WISPROF_EVEN") != "1"
BASE, TEXT_OFFSET = 0x400000, 0x1000
BUILD_ID = "5c" * 20
MEGABYTE = 1e6


def make_binary(folder: Path, functions: int) -> Path:
    body = f".cfi_startproc\ncall f0\n.skip {FUNCTION_SIZE - 5}\n.cfi_endproc"
    text = "".join(f".type f{n}, @function\nf{n}:\n{body}\n.size f{n}, . - f{n}\n" for n in range(functions))
    (folder / "large.s").write_text(text)
    flags = ("-nostdlib", "-static", f"-Wl,--eh-frame-hdr,-e0,--build-id=0x{BUILD_ID}")
    output(["gcc", *flags, folder / "large.s", "-o", folder / "large"])
    return folder / "large"


def mean_depth(functions: int) -> float:
    depths = [1]
    for function in range(1, functions):
        depths.append(depths[(function - 1) // CALLEES] + 1)
    weights = [1 / (functions - function) if IS_SKEWED else 1 for function in range(functions)]
    return sum(depth * weight for depth, weight in zip(depths, weights)) / sum(weights)


def count_instructions(command: Command, folder: Path) -> int:
    counts = folder / "cachegrind.out"
    output(["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}", *command])
    return int(re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[0])


def prepare(tools: Tools, times: int) -> dict[str, Command]:
    folder = tools.folder / str(times)
    folder.mkdir()
    perf_data, wisprof = folder / "perf.data", Wisprof(tools.wisprof.program, folder)
    binary = make_binary(folder, times * FUNCTIONS)
    head = perf_file.Writer(perf_file.Event(fields=perf_file.CALLCHAIN))
    head.name("large")
    head.build_id(str(binary), BUILD_ID)
    head.map(str(binary), BASE, binary.stat().st_size)
    perf_data.write_bytes(head.piped())
    sizes = (times * SAMPLES, times * THREADS, times * FUNCTIONS, BASE + TEXT_OFFSET, FUNCTION_SIZE, int(IS_SKEWED))
    with perf_data.open("ab") as out:
        subprocess.run([tools.build("many_samples"), *map(str, sizes)], stdout=out, check=True)

    commands: dict[str, Command] = {
        "import": [wisprof.program, "import", perf_data, "-o", wisprof.file],
        "report --tree": [wisprof.program, "report", "--tree", wisprof.file],
        "report --by thread": [wisprof.program, "report", "--by", "thread", wisprof.file],
        "export to HTML": [wisprof.program, "export", "--format", "html", wisprof.file],
    }
    output(commands["import"])
    if wisprof.samples() != times * SAMPLES or "-f1\n" not in output(commands["report --tree"]):
        raise SystemExit("the samples or their names did not arrive")
    return commands


def mean_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(mean(each.cpu_seconds for each in costs), max(each.peak_bytes for each in costs), "")


def compare(small: Command, large: Command) -> tuple[Cost, Cost]:
    """Both run for about as long, and take turns, so that a change in the machine's speed meets them alike."""
    turns = [(mean_cost([cost(small) for _ in range(TIMES)]), cost(large)) for _ in range(TURNS)]
    return mean_cost([turn[0] for turn in turns]), mean_cost([turn[1] for turn in turns])


def run(tools: Tools) -> Iterator[Row]:
    small, large = prepare(tools, 1), prepare(tools, TIMES)
    work = round(TIMES * mean_depth(TIMES * FUNCTIONS) / mean_depth(FUNCTIONS), 1)
    for name in large:
        on_small, spent = compare(small[name], large[name])
        fewer, more = (count_instructions(commands[name], tools.folder) for commands in (small, large))
        yield Row(f"{name}: CPU time", spent.cpu_seconds, None, "s", decimals=2)
        yield Row("  its growth", spent.cpu_seconds / on_small.cpu_seconds, None, "x", at_most=work)
        yield Row("  growth of instructions", more / fewer, None, "x", at_most=work)
        yield Row(f"{name}: peak memory", spent.peak_bytes / MEGABYTE, None, "MB")
        yield Row("  its growth", spent.peak_bytes / on_small.peak_bytes, None, "x", at_most=work)
