"""The folders under src/ depend on each other one way only."""

import re
from collections import Counter

import pytest

from support.wisprof import REPOSITORY

SOURCE = REPOSITORY / "src"

# What each folder may include, besides all that those may.
MAY_USE = {
    "base": [],
    "image": ["base"],
    "unwind": ["image"],
    "pmu": ["base"],
    "target": ["base"],
    "recording": ["base"],
    "source": ["pmu", "target", "image", "recording"],
    "ladder": ["source"],
    "recorder": ["source", "unwind"],
    "import": ["recorder"],
    "profile": ["image", "recording"],
    "pipeline": ["ladder", "import", "profile"],
    "view": ["profile"],
    "stat": ["pmu", "target"],
    "counters": ["pmu"],
    "remote": ["image", "recording", "target"],
    "oprofile": ["pipeline", "view", "stat", "counters", "remote"],
    "cli": ["oprofile"],
}


def reachable(folder):
    return {folder}.union(*map(reachable, MAY_USE[folder]))


def forbidden_includes(folder, text):
    """An include of the project's own must name its folder, so that neither `../` nor <> can get round the table."""
    allowed = reachable(folder)
    return [
        name
        for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE)
        if (bracket == '"' or name.split("/")[0] in MAY_USE) and (name.split("/")[0] not in allowed or ".." in name)
    ]


def test_every_folder_is_in_the_table():
    assert {path.name for path in SOURCE.iterdir()} <= set(MAY_USE)


def test_includes_follow_the_table():
    files = [path for folder in MAY_USE for path in (SOURCE / folder).rglob("*.[ch]")]
    assert files
    found = {path: forbidden_includes(path.relative_to(SOURCE).parts[0], path.read_text()) for path in files}
    assert {str(path): names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line, forbidden",
    [
        ('#include "base/error.h"', False),
        ("#include <sys/stat.h>", False),
        ('#include "source/source.h"', True),
        ("#include <source/source.h>", True),
        ('#include "../source/source.h"', True),
        ('#include "base/../source/source.h"', True),
    ],
)
def test_the_check_itself(line, forbidden):
    assert bool(forbidden_includes("view", line)) == forbidden


def test_no_two_headers_define_a_type_of_one_name():
    """C allows it until one file needs both, but readers and debuggers mix them up."""
    headers = [path.read_text() for path in SOURCE.rglob("*.h")]
    names = Counter(name for text in headers for name in re.findall(r"^(?:struct|enum) (\w+) \{", text, re.MULTILINE))
    assert names
    assert [name for name, count in names.items() if count > 1] == []
