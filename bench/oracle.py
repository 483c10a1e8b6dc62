"""Judges the rules from code analysis by the compiler's own call frame tables, as readelf interprets them.

    python3 -m bench.oracle PRINT_RULES BINARY DEBUG_FILE [--sampled COUNT] [--show COUNT]

The tables have errors of their own, in epilogues and in hand-written code. They count against the analysis.
"""

import argparse
import bisect
import random
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ARM64 = 183
CFA = -1
PADDING = {0xBF00, 0x46C0, 0x8000F3AF, 0xE320F000, 0xE1A00000, 0xD503201F}
NAMED_REGISTERS = {"sp": 31}


class Place(NamedTuple):
    kind: str
    base: int
    offset: int


class Row(NamedTuple):
    start: int
    end: int
    function: int
    cfa: Place
    saved: dict[str, int]  # Offsets from the CFA, by register number or "ra".


class Site(NamedTuple):
    address: int  # Odd for Thumb.
    row: Row


@dataclass
class Verdicts:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def percent(self, verdict: str) -> float:
        return 100 * self.counts[verdict] / self.counts["all"]


def readelf(*arguments: str | Path) -> str:
    return subprocess.run(["readelf", "--wide", *arguments], capture_output=True, text=True).stdout


def register_number(name: str) -> int:
    return NAMED_REGISTERS[name] if name in NAMED_REGISTERS else int(name[1:])


def rows_of_entry(entry: str, first_row: str) -> Iterator[Row]:
    head, *lines = entry.strip().splitlines()
    start, end = (int(number, 16) for number in head.split("pc=")[1].split(".."))
    columns = lines[0].split()[2:] if lines else []
    table = [re.sub(r" \(\w+\)", "", line).split() for line in lines[1:]] or [[f"{start:x}", first_row]]
    ends = [int(cells[0], 16) for cells in table[1:]] + [end]
    for (location, cfa, *cells), row_end in zip(table, ends):
        found = re.fullmatch(r"(\w+)\+(\d+)", cfa)
        if found and start and all(re.fullmatch(r"c-\d+|u|s", cell) for cell in cells):
            saved = {
                name if name == "ra" else name[1:]: int(cell[1:])
                for name, cell in zip(columns, cells)
                if cell[0] == "c" and name[0] in "rx"
            }
            yield Row(
                int(location, 16), row_end, start, Place("value", register_number(found[1]), int(found[2])), saved
            )


class Binary:
    def __init__(self, path: Path, debug: Path) -> None:
        self.path = path
        self.bytes = path.read_bytes()
        self.is_arm64 = struct.unpack_from("<H", self.bytes, 18)[0] == ARM64
        # gcc saves arm64's other registers path by path, and no frame is found through them.
        self.preserved = range(29, 30) if self.is_arm64 else range(4, 12)
        load = re.search(r"LOAD +0x(\w+) 0x(\w+) 0x\w+ 0x\w+ 0x\w+ R E", readelf("--segments", path))
        assert load
        self.bias = int(load[2], 16) - int(load[1], 16)

        tables = readelf("--debug-dump=frames-interp,no-follow-links", path if self.is_arm64 else debug).split("\n\n")
        first_row = "sp+0" if self.is_arm64 else "r13+0"
        self.rows = sorted(
            (row for entry in tables if " FDE " in entry for row in rows_of_entry(entry, first_row)),
            key=lambda row: row.start,
        )
        marks = re.findall(r"(\w+) +0 NOTYPE +LOCAL +DEFAULT +\d+ \$([atdx])", readelf("--syms", debug))
        self.marks = sorted((int(address, 16), state) for address, state in marks)

    def instructions(self) -> Iterator[tuple[int, int, int, Row]]:
        """The address (odd for Thumb), size, bits and table row of each, by the symbols that mark code and data."""
        for row in self.rows:
            address = row.start & ~1
            while address < row.end & ~1:
                mark = bisect.bisect(self.marks, (address, "z"))
                state = "x" if self.is_arm64 else self.marks[mark - 1][1]
                if state == "d":
                    address = self.marks[mark][0]
                    continue
                (bits,) = struct.unpack_from("<I", self.bytes, address - self.bias)
                size = 2 if state == "t" and bits & 0xFFFF < 0xE800 else 4
                yield address | (state == "t"), size, bits & 0xFFFF if size == 2 else bits, row
                address += size

    def is_call(self, address: int, bits: int) -> bool:
        if self.is_arm64:
            return bits >> 26 == 0x25 or bits & 0xFFFFFC1F == 0xD63F0000
        if address & 1:
            return bits & 0xFFFFFF87 == 0x4780 or bits & 0xC000F800 == 0xC000F000
        return bits >> 24 & 0xF == 0xB or bits >> 25 == 0x7D or bits & 0x0FFFFFF0 == 0x012FFF30

    def call_sites(self) -> list[Site]:
        """Those with a saved return address: for the others the tables have no answer either."""
        return [
            Site(address + size, row)
            for address, size, bits, row in self.instructions()
            if self.is_call(address, bits) and "ra" in row.saved
        ]

    def sampled_sites(self) -> list[Site]:
        return [Site(address, row) for address, _, bits, row in self.instructions() if bits not in PADDING]


def ask(tool: Path, binary: Binary, kind: str, sites: list[Site]) -> list[list[str]]:
    questions = "".join(f"{kind} {site.address:x} {site.row.function | site.address & 1:x}\n" for site in sites)
    answers = subprocess.run([tool, binary.path], input=questions, capture_output=True, text=True, check=True)
    return [line.split() for line in answers.stdout.split("\n")[:-1]]


def parse_places(words: list[str]) -> dict[str, Place]:
    fields = (re.split("[=,]", word) for word in words)
    return {name: Place(kind, int(base), int(offset)) for name, kind, base, offset in fields}


def agrees(binary: Binary, site: Site, places: dict[str, Place], pointers: dict[int, int], is_call: bool) -> bool:
    """`pointers` has each register's distance from the CFA, by a walk from the true start, where bases differ."""

    def from_cfa(place: Place) -> int | None:
        if place.base == site.row.cfa.base:
            return place.offset - site.row.cfa.offset
        return (
            place.offset
            if place.base == CFA
            else (pointers[place.base] + place.offset if place.base in pointers else None)
        )

    cfa = places["cfa"]
    if cfa.kind == "value" and from_cfa(cfa) != 0:
        return False
    for name in ["ra", *(map(str, binary.preserved) if is_call else [])]:
        place = places.get(name)
        if place and place.kind == "saved" and from_cfa(place) != site.row.saved.get(name):
            return False
        # Between a save and its row, or a restore and its row, the register and its slot hold the same.
        if is_call and not place and name in site.row.saved:
            return False
    return True


def judge(tool: Path, binary: Binary, sites: list[Site], are_calls: bool) -> Verdicts:
    """Asks in random order, since a rule that was shared can hide an error."""
    sites = random.Random(1).sample(sites, len(sites))
    answers = ask(tool, binary, "r" if are_calls else "s", sites)
    rules = [parse_places(answer[2:]) for answer in answers]
    doubtful = [site for site, rule in zip(sites, rules) if rule and rule["cfa"].base != site.row.cfa.base]
    walks = {
        site.address: {int(word.split("=")[0]): int(word.split("=")[1]) for word in answer}
        for site, answer in zip(doubtful, ask(tool, binary, "w", doubtful))
    }
    verdicts = Verdicts()
    for site, answer, rule in zip(sites, answers, rules):
        verdict = "refused"
        if rule:
            pointers = walks.get(site.address)
            verdict = "right" if agrees(binary, site, rule, pointers or {}, are_calls) else "wrong"
            if verdict == "wrong" and pointers == {}:
                verdict = "unchecked"  # The bases differ, and no walk relates them.
        found = [verdict]
        found.append("right start" if int(answer[1], 16) == site.row.function & ~1 else "other start")
        found.append("right state" if int(answer[0]) == site.address & 1 else "wrong state")
        verdicts.counts.update(["all", *found])
        for kind in found:
            if not kind.startswith("right"):
                truth = f"{site.row.function:x} {site.row.cfa.base}+{site.row.cfa.offset} {site.row.saved}"
                verdicts.examples.append(f"{kind} at {site.address:x}: {truth} | {' '.join(answer)}")
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("tool", "binary", "debug"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sampled", type=int, help="ask about this many instructions instead of every call")
    parser.add_argument("--show", type=int, default=5, help="examples of each kind of miss")
    arguments = parser.parse_args()
    binary = Binary(arguments.binary, arguments.debug)
    sites = binary.sampled_sites() if arguments.sampled else binary.call_sites()
    if arguments.sampled:
        sites = random.Random(1).sample(sites, min(arguments.sampled, len(sites)))
    verdicts = judge(arguments.tool, binary, sites, not arguments.sampled)
    for verdict, count in sorted(verdicts.counts.items()):
        print(f"{verdict}: {count} ({verdicts.percent(verdict):.3f}%)")
        for example in [line for line in verdicts.examples if line.startswith(f"{verdict} at")][: arguments.show]:
            print("   ", example)


if __name__ == "__main__":
    main()
