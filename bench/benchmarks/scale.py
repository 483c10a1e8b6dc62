"""10 million samples of 1,000 threads in a 500 MB binary, against a tenth of each

The binary is real and the samples are made up. `import` replays them through the recorder. Nearly every function is
hit, by Zipf's law as in real programs, or with WISPROF_EVEN=1 all equally, which no cache can hold. Stacks are a frame
deeper in the larger case, so the work, in frames, grows by more than ten times. CPU time also grows as the tables
outgrow the CPU's caches, so cachegrind counts the instructions too. A time is the least of three runs.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Command, Cost, least_costs, output
from bench.profilers import Tools
from bench.table import Row
from support import perf_file

SAMPLES, THREADS, FUNCTIONS = 1_000_000, 100, 10_000
FUNCTION_SIZE = 5000
CALLEES = 10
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


def measure(tools: Tools, times: int) -> dict[str, tuple[Cost, int]]:
    binary = make_binary(tools.folder, times * FUNCTIONS)
    head = perf_file.Writer(perf_file.Event(fields=perf_file.CALLCHAIN))
    head.name("large")
    head.build_id(str(binary), BUILD_ID)
    head.map(str(binary), BASE, binary.stat().st_size)
    tools.perf.file.write_bytes(head.piped())
    sizes = (times * SAMPLES, times * THREADS, times * FUNCTIONS, BASE + TEXT_OFFSET, FUNCTION_SIZE, int(IS_SKEWED))
    with tools.perf.file.open("ab") as out:
        subprocess.run([tools.build("many_samples"), *map(str, sizes)], stdout=out, check=True)

    program, file = tools.wisprof.program, tools.wisprof.file
    commands: dict[str, Command] = {
        "import": [program, "import", tools.perf.file, "-o", file],
        "report --tree": [program, "report", "--tree", file],
        "report --by thread": [program, "report", "--by", "thread", file],
        "export to HTML": [program, "export", "--format", "html", file],
    }
    costs = {
        name: (least_costs(command)[0], count_instructions(command, tools.folder)) for name, command in commands.items()
    }
    if tools.wisprof.samples() != times * SAMPLES or "-f1\n" not in output(commands["report --tree"]):
        raise SystemExit("the samples or their names did not arrive")
    return costs


def run(tools: Tools) -> Iterator[Row]:
    small, large = measure(tools, 1), measure(tools, 10)
    work = round(10 * mean_depth(10 * FUNCTIONS) / mean_depth(FUNCTIONS), 1)
    for name, (spent, instructions) in large.items():
        spent_on_small, instructions_of_small = small[name]
        yield Row(f"{name}: CPU time", spent.cpu_seconds, None, "s", decimals=2)
        yield Row("  its growth", spent.cpu_seconds / spent_on_small.cpu_seconds, None, "x", at_most=work)
        yield Row("  growth of instructions", instructions / instructions_of_small, None, "x", at_most=work)
        yield Row(f"{name}: peak memory", spent.peak_bytes / MEGABYTE, None, "MB")
        yield Row("  its growth", spent.peak_bytes / spent_on_small.peak_bytes, None, "x", at_most=work)
