"""Names are demangled, never guessed, and stay text whatever bytes they hold."""

import os
import re
import subprocess

import pytest

from support import chains
from support.wisprof import about

pytestmark = pytest.mark.sanitize

ODD_SYMBOLS = {
    b"neighbour_before": b"escape\x1b[2J\x07\xc2\x9bend",
    b"stranger": b'quote"back\\slash\ttab\nline;semicolon',
    b"neighbour_after": b"invalid\xff\xc0\xafend",
    b"_Zebra": "größe_%s%n".encode(),
}


def edited(source, output, *edits):
    subprocess.run(["objcopy", *edits, source, output], check=True)
    return output


@pytest.fixture(scope="module")
def named(module_wisprof, program):
    return module_wisprof.record("--", program("names.c"), output="named.wisp")


@pytest.fixture(scope="module")
def odd(module_wisprof, program):
    """The file's name is odd too, and so the image's, the process's and the thread's."""
    edits = [b"--redefine-sym=" + old + b"=" + new for old, new in ODD_SYMBOLS.items()]
    binary = edited(program("names.c"), module_wisprof.folder / os.fsdecode(b'o\x1b[1m"\xfe\nd'), *edits)
    return module_wisprof.record("--", binary, output="odd.wisp")


@pytest.mark.parametrize(
    "pattern",
    [
        r"engine::Mixer::render(\(float\*, int\))?",
        r"(double )?engine::clamp<double>(\(double\))?",
        "parser::Lexer::next_token",
        "mycrate::codec::decode",
        "_Zebra",
    ],
    ids=["c++", "c++-template", "rust-legacy", "rust-v0", "not-mangled"],
)
def test_demangling(named, pattern):
    functions = [row["function"] for row in named.summary["rows"]]
    matches = [name for name in functions if re.fullmatch(pattern, name)]
    assert len(matches) == 1, functions
    assert f";main;{matches[0]} " in named.folded()
    assert matches[0] in named.text() and matches[0] in named.text("--tree")
    assert re.search(r"\bmain\b", named.text("--callers", matches[0]))


@pytest.mark.parametrize(
    "flags, pattern",
    [([], r"names\+0x[0-9a-f]+"), (chains.NO_TABLES, r"\[names\]")],
    ids=["start-known", "start-unknown"],
)
def test_unnamed_code_is_not_given_to_its_neighbour(wisprof, program, flags, pattern):
    binary = edited(program("names.c", *flags), wisprof.folder / "names", "--strip-symbol=stranger")
    recording = wisprof.record("--source", "clock", "--", binary)
    for neighbour in ("neighbour_before", "neighbour_after"):
        assert recording.seconds(neighbour) == about(0.05)
    unnamed = [row for row in recording.summary["rows"] if re.fullmatch(pattern, row["function"]) and row["self"] > 5]
    assert [(row["image"], row["self"]) for row in unnamed] == [("names", about(50))]


def test_odd_names_survive_in_json(odd):
    functions = {row["function"] for row in odd.summary["rows"]}
    assert {ODD_SYMBOLS[name].decode() for name in (b"neighbour_before", b"stranger", b"_Zebra")} <= functions
    assert any(re.fullmatch("invalid.+end", name) for name in functions)
    assert odd.json("--by", "thread")["rows"][0]["thread"].startswith('o\x1b[1m"')


@pytest.mark.parametrize("view", ["--by function", "--by image", "--by thread", "--by process", "--tree", "--json"])
def test_odd_names_cannot_drive_a_terminal(odd, view):
    result = odd.report(*view.split(), encoding=None)
    text = (result.stdout + result.stderr).decode("utf-8") + odd.result.stderr
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text), ascii(text)
    assert not re.search("^(line;|d\\b)", text, re.MULTILINE), "a name must not start a line of its own"


def test_odd_names_keep_folded_lines_whole(odd):
    stacks = odd.stacks()
    assert sum(stacks.values()) == pytest.approx(odd.summary["samples"], rel=0.02)
    under_main = [stack[stack.index("main") + 1] for stack in stacks if "main" in stack[:-1]]
    assert any(re.fullmatch("quote.*semicolon", name) for name in under_main), under_main
    assert "größe_%s%n" in under_main
