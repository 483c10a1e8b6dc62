"""Lines and inline chains as llvm-symbolizer gives them."""

import os
import re
import subprocess
from typing import NamedTuple

UNKNOWN = "??"


class Place(NamedTuple):
    function: str
    file: str
    line: int


def _place(function, location):
    file, line = re.fullmatch(r"(.*?):(\d+)(?::\d+)?", location).groups()
    return Place(function, os.path.normpath(file), int(line))


def chains(command, addresses):
    """For each address, its places from the innermost outwards. `command` prints pairs of lines, then an empty one."""
    asked = "".join(f"{address:#x}\n" for address in addresses)
    text = subprocess.run(command, input=asked, capture_output=True, text=True, check=True).stdout
    blocks = (block.split("\n") for block in text.removesuffix("\n\n").split("\n\n"))
    found = [[_place(*pair) for pair in zip(lines[::2], lines[1::2])] for lines in blocks]
    assert len(found) == len(addresses)
    return found


def llvm_chains(path, addresses):
    """Function names are mangled. The outermost one comes from the symbol table."""
    return chains(["llvm-symbolizer", "--no-demangle", f"--obj={path}"], addresses)
