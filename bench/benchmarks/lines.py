"""lines and inline chains against llvm-symbolizer's, at random addresses of a large C++ program"""

import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support import symbolizer
from support.symbolizer import Place

from bench import large_program
from bench.measure import output
from bench.profilers import REPOSITORY, Tools
from bench.table import Row

ADDRESSES = 100_000


def choose_addresses(program: Path) -> list[int]:
    found = re.search(r"\.text +PROGBITS +(\w+) \w+ (\w+)", output(["readelf", "--sections", "--wide", program]))
    assert found
    start, size = (int(number, 16) for number in found.groups())
    return random.Random(1).sample(range(start, start + size), ADDRESSES)


def agree(ours: list[Place], theirs: list[Place]) -> bool:
    """In each file and line, and in the name of each inlined function. Symbols name the outermost one in both tools.

    Where the compiler gave no mangled name, wisprof adds the namespaces and classes to the plain one.
    """
    same_lines = [place[1:] for place in ours] == [place[1:] for place in theirs]
    return same_lines and all(f"::{a.function}".endswith(f"::{b.function}") for a, b in zip(ours[:-1], theirs))


def compare(name: str, program: Path) -> Iterator[Row]:
    addresses = choose_addresses(program)
    ours = symbolizer.chains([REPOSITORY / "build/bin/print_lines", program], addresses)
    theirs = symbolizer.llvm_chains(program, addresses)
    share = 100 * sum(map(agree, ours, theirs)) / ADDRESSES
    inlined = 100 * sum(len(chain) > 1 for chain in theirs) / ADDRESSES
    yield Row(f"{name} ({inlined:.0f}% inlined)", share, None, "%", at_least=99.9, decimals=3)


def run(tools: Tools) -> Iterator[Row]:
    build = ["cmake", "--build", str(REPOSITORY / "build"), "--target", "print_lines"]
    subprocess.run(build, stdout=subprocess.DEVNULL, check=True)
    for way in large_program.COMPILERS:
        yield from compare(way, large_program.build(way))
