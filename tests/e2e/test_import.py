"""`wisprof import` stores the names found, keeps all else, and spares its input."""

import os
import resource
import shutil
import subprocess

import pytest

from support import elf_files as elf
from support import wisp_file
from support.wisprof import REPOSITORY, findings

pytestmark = pytest.mark.sanitize

EVERY_KIND = REPOSITORY / "tests/data/format-1.wisp"


@pytest.fixture(scope="module")
def board(module_wisprof, program):
    binary = elf.strip(program("layers.c"), module_wisprof.folder / "app")
    return module_wisprof.record("--", binary)


@pytest.fixture
def copy(board, tmp_path):
    return elf.copy(board.path, tmp_path / "board.wisp")


def assert_same_contents(path, other_path):
    one, other = wisp_file.Contents(path), wisp_file.Contents(other_path)
    assert one.samples == other.samples
    assert (one.properties, one.findings) == (other.properties, other.findings)
    for kind in (wisp_file.EVENT, wisp_file.SOURCE, wisp_file.THREAD, wisp_file.LABELS, wisp_file.IMAGE):
        assert set(one.entries[kind]) == set(other.entries[kind])
    for kind in (wisp_file.MAPPING, wisp_file.LOSS, wisp_file.MARKER, wisp_file.ARC):
        assert one.entries[kind] == other.entries[kind]
    assert one.entries[wisp_file.PROGRESS][-1] == other.entries[wisp_file.PROGRESS][-1]


def test_the_build_tree_can_go(wisprof, program, board, tmp_path):
    elf.copy(program("layers.c"), tmp_path / "build/app")
    before = board.path.read_bytes()
    expected = board.json("--tree", "--sysroot", tmp_path / "build")
    result = wisprof.run("import", board.path, "--sysroot", "build", "-o", "named.wisp")
    shutil.rmtree(tmp_path / "build")

    assert wisprof.recording("named.wisp").json("--tree") == expected
    assert expected["rows"][0]["function"] == "inner"
    assert result.stdout == "" and "no-symbols" not in result.stderr
    assert board.path.read_bytes() == before
    assert (tmp_path / "named.wisp").stat().st_mode & 0o777 == 0o600


def test_every_kind_of_entry_is_kept(wisprof, tmp_path):
    original = wisp_file.Contents(EVERY_KIND)
    assert all(original.entries[kind] for kind in range(1, wisp_file.SAMPLE) if kind not in (7, 8))
    assert all(any(sample[field] for sample in original.samples) for field in original.samples[0])
    wisprof.run("import", EVERY_KIND, "-o", "copy.wisp")
    assert_same_contents(EVERY_KIND, tmp_path / "copy.wisp")


def test_many_segments_are_kept(wisprof, program, tmp_path):
    binary = program("layers.c", "-static", "-DSECONDS=1")
    recording = wisprof.record("--stacks", "raw", "-F", "2000", "-e", "cpu-clock:u", "--", binary)
    wisprof.run("import", recording.path, "-o", "copy.wisp")
    assert wisp_file.Contents(recording.path).segments > 1
    assert_same_contents(recording.path, tmp_path / "copy.wisp")


def test_through_pipes(wisprof, board, tmp_path):
    piped = wisprof.run("import", "-", "-o", "-", input=board.path.read_bytes(), encoding=None).stdout
    wisprof.run("import", board.path, "-o", "copy.wisp")
    assert piped == (tmp_path / "copy.wisp").read_bytes()


def test_it_says_what_is_still_unnamed_and_stores_no_refusal(wisprof, program, board, tmp_path):
    elf.copy(program("layers.c", "-O1"), tmp_path / "old/app")
    stderr = wisprof.run("import", board.path, "--sysroot", "old", "-o", "first.wisp").stderr
    assert "[stale-binary]" in stderr and "[no-symbols]" in stderr
    elf.copy(program("layers.c"), tmp_path / "new/app")
    assert not {"stale-binary", "no-symbols"} & set(findings(wisprof.recording("first.wisp").json("--sysroot", "new")))


@pytest.mark.parametrize("finding", ["truncated-file", "damaged-file"])
def test_a_cut_or_damage_is_not_forgotten(wisprof, copy, finding):
    data = copy.read_bytes()
    copy.write_bytes(data[:-10] if finding == "truncated-file" else data[:60] + b"\xff\xfe" + data[62:])
    assert finding in wisprof.run("import", copy, "-o", "copy.wisp").stderr
    assert finding in wisprof.recording("copy.wisp").findings
    assert wisprof.recording("copy.wisp").folded() == wisprof.recording(copy.name).folded()


@pytest.mark.parametrize("way", ["same-name", "hard-link", "standard-input", "standard-output", "as-the-old-one"])
def test_the_input_is_never_destroyed(wisprof, board, copy, tmp_path, way):
    os.link(copy, tmp_path / "linked.wisp")
    old = elf.copy(copy, tmp_path / "board.wisp.old")
    with open(copy, "r+b") as opened:
        source, output, options = {
            "same-name": (copy, "./board.wisp", {}),
            "hard-link": (copy, "linked.wisp", {}),
            "standard-input": ("-", copy, dict(stdin=opened)),
            "standard-output": (copy, "-", dict(stdout=opened)),
            "as-the-old-one": (old, copy, {}),
        }[way]
        assert "the input" in wisprof.run("import", source, "-o", output, status=1, **options).stderr
    assert copy.read_bytes() == old.read_bytes() == board.path.read_bytes()


def test_the_output_is_created_as_by_record(wisprof, board, tmp_path):
    (tmp_path / "out.wisp").write_text("earlier")
    wisprof.run("import", board.path, "-o", "out.wisp")
    assert (tmp_path / "out.wisp.old").read_text() == "earlier"
    (tmp_path / "link.wisp").symlink_to("out.wisp.old")
    assert "symbolic link" in wisprof.run("import", board.path, "-o", "link.wisp", status=1).stderr
    assert (tmp_path / "out.wisp.old").read_text() == "earlier"


def test_a_bad_input_touches_nothing(wisprof, tmp_path):
    texts = {"input": "this is no recording, but it is long enough for one", "out": "earlier", "out.old": "earliest"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert "not a wisprof recording" in wisprof.run("import", "input", "-o", "out", status=1).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == texts


def test_a_failed_write_puts_the_earlier_file_back(wisprof, board, tmp_path):
    (tmp_path / "out.wisp").write_text("earlier")
    options = dict(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)), stdin=subprocess.DEVNULL)
    assert "[write-failed]" in wisprof.run("import", board.path, "-o", "out.wisp", status=1, **options).stderr
    assert (tmp_path / "out.wisp").read_text() == "earlier"


@pytest.mark.parametrize("arguments", [[], ["a.wisp"], ["-o", "b.wisp"], ["a.wisp", "b.wisp", "-o", "c.wisp"]], ids=str)
def test_wrong_calls(wisprof, arguments):
    assert wisprof.run("import", *arguments, status=2).stderr.count("\n") == 1
