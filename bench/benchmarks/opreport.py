"""opreport on 300,000 samples over 10,000 functions; the second column is `wisprof report`, not perf"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Command, Cost, cost, output
from bench.profilers import Tools
from bench.table import Row
from support import oprofile_files, wisp_file

SAMPLES = 300_000
FUNCTIONS = 10_000
FUNCTION_SIZE = 64
DEPTH = 8
CALL_PATHS = 20_000
RUNS = 5
MEGABYTE = 1e6
NATIVE_FLAGS = {"-l": ["--by", "function"], "-c": ["--tree"]}

Stack = tuple[tuple[int, int], ...]


def build_library(folder: Path) -> tuple[Path, list[int]]:
    """Returns the file and the offset of each function, which in a library is its address too."""
    source, library = folder / "many.s", folder / "libmany.so"
    function = ".type {0}, %function\n{0}: .fill {1}\n.size {0}, {1}\n"
    source.write_text("".join(function.format(f"function_{n}", FUNCTION_SIZE) for n in range(FUNCTIONS)))
    output(["gcc", "-shared", "-nostdlib", source, "-o", library])
    addresses = oprofile_files.function_addresses(library)
    return library, [addresses[f"function_{n}"] for n in range(FUNCTIONS)]


def make_stacks() -> list[Stack]:
    """Each function ends some call paths, and is sampled at four places. A caller has a lower number."""
    chance = random.Random(1)
    paths = []
    for number in range(CALL_PATHS):
        path = [number % FUNCTIONS]
        while len(path) < DEPTH and path[0] > 0:
            path.insert(0, max(0, path[0] // 2 - chance.randrange(4)))
        paths.append((tuple((caller, 8 + 8 * (callee % 7)) for caller, callee in zip(path, path[1:])), path[-1]))
    return [(*callers, (leaf, 4 * chance.randrange(4))) for callers, leaf in chance.choices(paths, k=SAMPLES)]


def write_sessions(folder: Path) -> dict[str, Path]:
    library, starts = build_library(folder)
    stacks = make_stacks()
    offsets = [[starts[function] + offset for function, offset in stack] for stack in stacks]
    arcs = Counter(arc for stack in offsets for arc in zip(stack, stack[1:]))
    oprofile_files.write(folder / "stored", library, Counter(stack[-1] for stack in offsets))
    oprofile_files.write(folder / "stored", library, arcs, callee=library)

    (folder / "new/samples/current").mkdir(parents=True)
    functions = [(start, FUNCTION_SIZE, f"function_{n}") for n, start in enumerate(starts)]
    image = wisp_file.Image(wisp_file.FILE, str(library))
    wisp_file.write_many(folder / "new/samples/current/000001.wisp", image, functions, stacks)
    return {".wisp": folder / "new", "0x13": folder / "stored"}


def cheapest(command: Command) -> Cost:
    costs = [cost(command) for _ in range(RUNS)]
    return Cost(min(each.cpu_seconds for each in costs), max(each.peak_bytes for each in costs), "")


def run(tools: Tools) -> Iterator[Row]:
    program = tools.wisprof.program
    for kind, session in write_sessions(tools.folder).items():
        for flag, native_flags in NATIVE_FLAGS.items():
            ours = cheapest([program, "opreport", f"--session-dir={session}", flag])
            native = cheapest([program, "report", "--no-inline", *native_flags, session])
            name = f"{kind}, {flag}"
            yield Row(f"{name}: CPU time", 1000 * ours.cpu_seconds, 1000 * native.cpu_seconds, "ms", is_cost=False)
            yield Row(f"{name}: ratio", ours.cpu_seconds / native.cpu_seconds, None, "x", at_most=2, decimals=2)
            yield Row(f"{name}: peak memory", ours.peak_bytes / MEGABYTE, None, "MB", at_most=50)
