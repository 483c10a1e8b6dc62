"""The true call chains of tests/programs/chains.c, and a score for a profile of it.

Nothing here runs wisprof, so the recording can come from any machine:

    program = chains.build(folder / "chains", "arm-linux-gnueabihf-gcc", ["-O2", "-mthumb", *chains.NO_TABLES])
    ... record `chains.command("/chains", ["qsort"], seconds=2)` and export it as folded text ...
    score = chains.score(text, ["qsort"])
    assert score.right >= 0.97 and score.share("false") < 0.001, score

For a stripped copy, pass `unstripped=program`, which turns names such as `chains+0x1a40` back into functions.
"""

import itertools
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import folded, programs
from support.folded import JOINED, TRUNCATED

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer")

# In a chain, this stands for a run of the C library's frames, whose names and number differ between libraries.
LIBC = "*"
MAIN = f"_start {LIBC} main"


@dataclass(frozen=True)
class Shape:
    """`chains` are names from root to leaf; a name that ends in `?` may be missing. A sample may stop anywhere."""

    chains: tuple
    longest_libc_run: int = 5
    needs_join: bool = False  # The root lies beyond any stack copy.
    ambiguous: bool = False  # No join can be trusted, so [truncated] is a good answer.


def _from_main(*chains, **options):
    return Shape(tuple(f"{MAIN} {chain}" for chain in chains), **options)


def _callers(run, *callers, **options):
    return _from_main(*(f"{run} {who}_caller huge_frame leaf_of_{who}" for who in callers), needs_join=True, **options)


SHAPES = {
    "short_calls": _from_main("run_short_calls short_outer short_inner spin"),
    "recursion": _from_main(f"run_recursion {'recurse ' * 12} spin"),
    "deep": _from_main(f"run_deep {'recurse ' * 500} spin"),
    "alloca": _from_main("run_alloca alloca_outer alloca_inner spin"),
    "big_frames": _from_main("run_big_frames big_outer big_inner spin"),
    # Without optimisation, the tail call is a plain call.
    "tail_calls": _from_main("run_tail_calls tail_first spin", "run_tail_calls tail_first? tail_last spin"),
    "no_return": _from_main("run_no_return never_returns endless_loop spin"),
    "signals": _from_main(f"run_signals interrupted {LIBC}? on_signal spin"),
    "sigaltstack": _from_main(f"run_sigaltstack {LIBC} on_signal spin", needs_join=True),
    "qsort": _from_main(f"run_qsort {LIBC} compare spin", longest_libc_run=10),
    "threads": Shape((f"{MAIN} run_threads", f"{LIBC} thread_main spin")),
    "children": _from_main("run_children child_main spin"),
    "steady_caller": _callers("run_steady_caller", "first"),
    "two_callers": _callers("run_two_callers", "first", "second", ambiguous=True),
    "rare_caller": _callers("run_rare_caller", "first", "second", ambiguous=True),
}

# The shapes whose whole stack fits in a copy.
PLAIN_SHAPES = [name for name, shape in SHAPES.items() if not shape.needs_join]

_OWN_FUNCTIONS = {name.rstrip("?") for shape in SHAPES.values() for chain in shape.chains for name in chain.split()} - {
    LIBC
}

VERDICTS = ("exact", "truncated", "joined_right", "joined_wrong", "false")


def build(output, compiler="gcc", flags=("-O2",)):
    return programs.build("chains.c", output, compiler, flags)


def command(program, shapes, seconds=1.0):
    """The command that spends `seconds` of CPU time in each of `shapes`."""
    return [str(program), str(seconds), *shapes]


class Score:
    """Samples by verdict.

    exact         the true chain, from the entry point
    truncated     marked as cut, and true as far as it goes
    joined_right  the true chain, with a [joined] mark in it
    joined_wrong  true on the leaf's side of the mark, and not on the root's
    false         anything else: a frame too many or too few, or a cut that is not marked
    outside       not cut, and never in the program's own code (the loader, a dying thread); in no share
    """

    def __init__(self):
        self.stacks = {verdict: Counter() for verdict in (*VERDICTS, "outside")}

    def count(self, *verdicts):
        return sum(sum(self.stacks[verdict].values()) for verdict in verdicts)

    @property
    def samples(self):
        return self.count(*VERDICTS)

    def share(self, *verdicts):
        assert self.samples, f"no sample is in the program\n{self}"
        return self.count(*verdicts) / self.samples

    @property
    def right(self):
        return self.share("exact", "joined_right")

    def __repr__(self):
        lines = [", ".join(f"{self.count(verdict)} {verdict}" for verdict in self.stacks)]
        for verdict in ("false", "joined_wrong", "truncated", "outside"):
            if self.stacks[verdict]:
                lines += [f"{verdict}:", folded.describe(self.stacks[verdict], limit=4)]
        return "\n".join(lines)


def score(text, shapes, unstripped=None):
    """Judges folded `text` from a run of `shapes`, a list of names from SHAPES."""
    truth = _Truth([SHAPES[name] for name in shapes])
    rename = _Symbols(unstripped).name if unstripped else str
    result = Score()
    for stack, samples in folded.parse(text).items():
        named = tuple(map(rename, stack))
        result.stacks[truth.judge(named)][named] += samples
    return result


def _spellings(chain):
    choices = [(name[:-1], None) if name.endswith("?") else (name,) for name in chain.split()]
    return [_as_text(filter(None, names)) for names in itertools.product(*choices)]


def _as_text(names):
    return "".join(f";{name}" for name in names) + ";"


class _Truth:
    def __init__(self, shapes):
        self.chains = [text for shape in shapes for chain in shape.chains for text in _spellings(chain)]
        self.longest_libc_run = max(shape.longest_libc_run for shape in shapes)

    def judge(self, stack):
        cut = stack[0] == TRUNCATED
        frames = [name for name in stack[cut:] if name != JOINED]
        # The loader has a _start of its own.
        if not (_OWN_FUNCTIONS - {"_start"}).intersection(frames):
            return "truncated" if cut else "outside"
        if cut and self._is_part(frames):
            return "truncated"
        if not cut and self._is_whole(frames):
            return "joined_right" if JOINED in stack else "exact"
        if JOINED in stack and self._is_part(stack[stack.index(JOINED) + 1 :]):
            return "joined_wrong"
        return "false"

    def _is_whole(self, frames):
        return any(chain.startswith(self._outline(frames)) for chain in self.chains)

    def _is_part(self, frames):
        return any(self._outline(frames) in chain for chain in self.chains)

    def _outline(self, frames):
        """Spells `frames` as a chain. The library and kernel frames after the last of our own are not judged."""
        runs = [(own, list(run)) for own, run in itertools.groupby(frames, _OWN_FUNCTIONS.__contains__)]
        if runs and not runs[-1][0]:
            runs.pop()
        names = []
        for own, run in runs:
            names += run if own or len(run) > self.longest_libc_run else [LIBC]
        return _as_text(names)


class _Symbols:
    """Names `IMAGE+0xOFFSET` from an unstripped file, whose name the stripped copy's must start with."""

    def __init__(self, path):
        self.image = Path(path).name
        listing = subprocess.run(["readelf", "-lsW", str(path)], capture_output=True, text=True, check=True).stdout
        code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", listing)
        self.code_offset, self.code_address, self.code_size = (int(field, 16) for field in code.groups())
        self.functions = [
            # Bit 0 only marks Thumb code, and ARM's _start has no size.
            (int(value, 16) & ~("$t" in listing), max(int(size, 0), 1), name)
            for value, size, name in re.findall(r"\d+: (\w+) +(\w+) FUNC +\w+ +\w+ +\d+ (\S+)", listing)
        ]

    def name(self, frame):
        match = re.fullmatch(re.escape(self.image) + r".*\+0x([0-9a-f]+)", frame)
        if not match:
            return frame
        address = int(match[1], 16)
        if not 0 <= address - self.code_address < self.code_size:
            address += self.code_address - self.code_offset
        return next((name for start, size, name in self.functions if 0 <= address - start < size), frame)
