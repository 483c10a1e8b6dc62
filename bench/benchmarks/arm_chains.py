"""known call chains in stripped programs, for every way of building them

It takes about a quarter of an hour. $WISPROF_BUILDS, a regular expression, picks builds by name, such as
thumb-clang-musl-Os.
"""

import itertools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from lab import toolchains
from support import chains

from bench import boards
from bench.profilers import Tools
from bench.table import Row

INSTRUCTION_SETS = {"armhf-virt": ("arm", "thumb", "armv5"), "arm64-virt": ("arm64", "thumb")}
SECONDS = 0.2


def builds(instructions: str) -> list[Any]:
    """Tables are tried at one level only, since reading them does not depend on the code."""
    ways = [(level, "bare") for level in toolchains.LEVELS] + [("O2", "tables"), ("O2", "debug")]
    choices = itertools.product(toolchains.COMPILERS, toolchains.LIBRARIES, ways)
    every = [toolchains.Build(instructions, compiler, library, *way) for compiler, library, way in choices]
    return [build for build in every if re.search(os.environ.get("WISPROF_BUILDS", ""), str(build))]


def judge(board: Any, label: str, chosen: list[Any]) -> Iterator[Row]:
    worst, false, samples = 1.0, 0, 0
    for build in chosen:
        for shape, score in board.score_shapes(build, chains.PLAIN_SHAPES, SECONDS).items():
            right = score.share(*build.right_verdicts(shape))
            if right < 0.95 or score.count("false"):
                print(f"{build}, {shape}: {score}", file=sys.stderr)
            worst, false, samples = min(worst, right), false + score.count("false"), samples + score.samples
    yield Row(f"{label}: worst shape of {len(chosen)} builds", 100 * worst, None, "%", at_least=95)
    yield Row(f"{label}: false, of {samples:,}", 100 * false / samples, None, "%", at_most=0.1, decimals=3)


def run(tools: Tools) -> Iterator[Row]:
    for name, sets in INSTRUCTION_SETS.items():
        with boards.booted(tools, name) as board:
            for instructions in filter(builds, sets):
                is_guest = name == "arm64-virt" and instructions != "arm64"
                yield from judge(board, "32-on-64" if is_guest else instructions, builds(instructions))
