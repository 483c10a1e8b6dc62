"""Folded stacks as input, as people and programs save them."""

import gzip
import random

import pytest

pytestmark = pytest.mark.sanitize

CLEAN = "main;parse file;read 30\nmain;std::map<int, long>::at(int const&) 12\nmain;größe 5\nidle 1234\n"
STACKS = {
    ("main", "parse file", "read"): 30,
    ("main", "std::map<int, long>::at(int const&)"): 12,
    ("main", "größe"): 5,
    ("idle",): 1234,
}
LINES = [line.rsplit(" ", 1) for line in CLEAN.splitlines()]
SPELLINGS = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "no last newline": CLEAN.rstrip().encode(),
    "blank lines and comments": ("\n# a comment\n" + CLEAN.replace("\n", "\n \t\n")).encode(),
    "tabs": "".join(f"{stack}\t{count}\n" for stack, count in LINES).encode(),
    "spaces": "".join(f"  {stack.replace(';', ' ; ')}   {count} \n" for stack, count in LINES).encode(),
    "quotes": "".join(f'"{stack}"\t"{count}"\n' for stack, count in LINES).encode(),
    "repeated stacks": CLEAN.replace("idle 1234", "idle 1000\nidle 234\nnever 0").encode(),
}


def saved(wisprof, data):
    (wisprof.folder / "stacks.txt").write_bytes(data)
    return wisprof.recording("stacks.txt")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_alike(wisprof, spelling):
    assert saved(wisprof, SPELLINGS[spelling]).stacks() == STACKS


def test_standard_input_and_import(wisprof):
    assert "wrote 1,281 samples" in wisprof.run("import", "-", "-o", "profile.wisp", input=CLEAN).stderr
    assert wisprof.recording().stacks() == STACKS


def test_cut_stacks_stay_cut(wisprof):
    recording = saved(wisprof, b"[truncated];work 3\nmain;work 1\n")
    assert recording.stacks() == {("[truncated]", "work"): 3, ("main", "work"): 1}
    assert recording.summary["whole_stacks"] == 1


@pytest.mark.parametrize(
    "line, cause",
    [
        ("main;work", "a space and a count"),
        ("main;work -3", "no count"),
        ("main;work 1.000", "no count"),
        ("main;work 1,000", "no count"),
        ("main;work 1 000", "no count"),
        ("main;" + "x" * (2 << 20) + " 1", "more than 1 MiB"),
        (f"main;work {2**64}", "beyond 2^62"),
        ("f;" * 9000 + " 1", "8,192 frames"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_line_is_named(wisprof, line, cause):
    (message,) = saved(wisprof, f"{CLEAN}{line}\n".encode()).report(status=1).stderr.splitlines()
    assert "line 5 of" in message and cause in message


@pytest.mark.parametrize("title", ["My profile\n\n", "stack\tcount\n", "$ cat out.folded\nMonday's run:\n"])
def test_a_title_is_passed_over(wisprof, title):
    clean = saved(wisprof, CLEAN.encode()).stacks()
    titled = saved(wisprof, (title + CLEAN).encode())
    assert titled.stacks() == clean and "title" in titled.findings["skipped-data"]["consequence"]


@pytest.mark.parametrize(
    "text, doubt",
    [
        ("Profile of run 2024\nmain;a 10\nmain;b 30\n", "line 1 looks like a title"),
        ("main;a 10 20\nmain;b 30 25\n", "two numbers"),
        ("operator new 3\nmain 1\nmain;worker 2 5\n", ""),
    ],
)
def test_lines_that_may_have_been_misread_are_named(wisprof, text, doubt):
    messages = [finding["message"] for finding in saved(wisprof, text.encode()).findings.values()]
    assert [doubt in message for message in messages] == [True] * bool(doubt)


def test_a_first_line_with_a_bad_count_is_no_title(wisprof):
    assert "line 1" in saved(wisprof, f"main 1,000\n{CLEAN}".encode()).report(status=1).stderr


def test_a_compressed_file_is_named_as_that(wisprof):
    assert "is compressed" in saved(wisprof, gzip.compress(CLEAN.encode())).report(status=1).stderr


def test_a_merge_does_not_wrap_its_total(wisprof):
    path = saved(wisprof, f"main {2**62}\n".encode()).path
    assert "beyond 2^62" in wisprof.run("merge", "-o", "all.wisp", path, path, status=1).stderr


DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
ENDLESS_NAMES = {
    "text": "_Z1f1A1BIS_S_E" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in DIGITS[1:]),
    "count": "_RNvC1a1fINvC1a1fFGZZZZZZZZZ_EuE",
    "search": "_Z1fDp1BI" + "S_I" * 35 + "1A" + "".join(f"S{digit}_E" for digit in DIGITS),
}


@pytest.mark.parametrize("kind", ENDLESS_NAMES)
def test_a_short_name_that_stands_for_endless_work_stays_mangled(wisprof, kind):
    long_name = "_ZN" + "5outer" * 30 + "1fEv"
    stacks = saved(wisprof, f"{ENDLESS_NAMES[kind]};{long_name} 1\n".encode()).stacks()
    assert list(stacks) == [(ENDLESS_NAMES[kind], "outer::" * 30 + "f()")]


def test_mutations(wisprof):
    generator = random.Random(1)
    for _ in range(15):
        data = bytearray(generator.choice(list(SPELLINGS.values())))
        for _ in range(3):
            data[generator.randrange(len(data))] = generator.choice(b'\0\n\r\t ;"#0\xc2\xa0\xd8\xff')
        assert saved(wisprof, data).report(status=None, errors="replace").returncode in (0, 1)
