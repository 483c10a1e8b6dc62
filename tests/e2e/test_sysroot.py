"""A stripped program gets its names later, from files of the same build and from no others."""

import os
import re

import pytest

from support import elf_files as elf
from support import folded
from support.wisprof import findings

pytestmark = pytest.mark.sanitize

CHAIN = ("main", "outer", "middle", "inner")
WITH_ID, WITHOUT_ID = "-Wl,--build-id", "-Wl,--build-id=none"


class Board:
    """A recording of a stripped program that is gone, and that program's other files."""

    def __init__(self, wisprof, program, id_flag):
        home = wisprof.folder / id_flag.split("-")[-1]
        self.unstripped = program("layers.c", "-g", id_flag)
        self.other_build = program("layers.c", "-g", id_flag, "-DSECONDS=0.15", "-O1")
        self.debug = elf.debug_part(self.unstripped, home / "kept/symbols.dbg")
        self.stripped = elf.strip(self.unstripped, home / "kept/app")
        elf.add_debug_link(self.stripped, self.debug)
        self.path = elf.copy(self.stripped, home / "bin/app")
        self.recording = wisprof.record("--source", "clock", "--", self.path, output=home / "board.wisp")
        self.path.unlink()
        self.id = elf.build_id(self.unstripped)

    def inside(self, root):
        return root / self.path.relative_to("/")

    def report(self, *roots):
        return self.recording.json(*(f"--sysroot={root}" for root in roots))

    def assert_named(self, *roots):
        stacks = self.recording.stacks(*(f"--sysroot={root}" for root in roots))
        assert folded.share(stacks, has_chain) > 0.9, folded.describe(stacks)
        assert not {"stale-binary", "no-symbols"} & set(findings(self.report(*roots)))

    def assert_unnamed(self, *roots):
        """Returns the findings."""
        report = self.report(*roots)
        assert report["rows"] == self.recording.summary["rows"]
        assert "no-symbols" in findings(report)
        return findings(report)


def has_chain(stack):
    return stack[0] == "_start" and ";".join(CHAIN) in ";".join(stack)


@pytest.fixture(scope="module")
def with_id(module_wisprof, program):
    return Board(module_wisprof, program, WITH_ID)


@pytest.fixture(scope="module")
def without_id(module_wisprof, program):
    return Board(module_wisprof, program, WITHOUT_ID)


@pytest.fixture(params=["with_id", "without_id"])
def board(request):
    return request.getfixturevalue(request.param)


def test_frames_group_by_function_start(board):
    starts = {
        line.split()[2]: int(line.split()[0], 16)
        for line in elf.run("nm", "--defined-only", board.unstripped).splitlines()
    }
    wanted = tuple(f"app+{starts[name]:#x}" for name in CHAIN)
    assert folded.share(board.recording.stacks(), lambda stack: stack[3:7] == wanted) > 0.9


def test_no_symbols_says_what_to_supply(board):
    finding = board.recording.findings["no-symbols"]
    assert str(board.path) in finding["message"]
    assert int(re.match(r"(\d+)%", finding["message"])[1]) > 80
    assert re.search(rf"--sysroot.* app .*{board.id or 'checksum [0-9a-f]{8}'}", finding["fix"])


def test_no_symbols_for_an_image_with_callers_only(wisprof, program):
    binary = elf.strip(program("layers.c"), wisprof.folder / "app")
    recording = wisprof.record("--", binary, "/dev/urandom")
    if not recording.total("read") + recording.total("__read") > 0.9 * recording.summary["samples"]:
        pytest.skip("needs the right to sample the kernel")
    messages = [finding["message"] for finding in recording.summary["findings"] if finding["id"] == "no-symbols"]
    assert len(messages) == 1 and re.match(rf"(9\d|100)% .*callers.*{re.escape(str(binary))}", messages[0]), messages


def test_unstripped_file_at_its_path(board, tmp_path):
    elf.copy(board.unstripped, board.inside(tmp_path))
    board.assert_named(tmp_path)


@pytest.mark.parametrize("name", ["app", "build/arm/app.unstripped", "a/b/c/d/renamed"])
def test_unstripped_file_anywhere(board, tmp_path, name):
    elf.copy(board.stripped, board.inside(tmp_path))
    elf.copy(board.unstripped, tmp_path / name)
    board.assert_named(tmp_path)


@pytest.mark.parametrize("place", [".build-id/{}/{}.debug", "usr/lib/debug/.build-id/{}/{}.debug", "out/any"])
def test_debug_file_alone_by_build_id(with_id, tmp_path, place):
    elf.copy(with_id.debug, tmp_path / place.format(with_id.id[:2], with_id.id[2:]))
    with_id.assert_named(tmp_path)


@pytest.mark.parametrize("place", ["{}", "{}/.debug", "usr/lib/debug/{}", "elsewhere"])
def test_debug_link(without_id, tmp_path, place):
    elf.copy(without_id.stripped, without_id.inside(tmp_path))
    elf.copy(without_id.debug, tmp_path / place.format(without_id.path.parent.relative_to("/")) / "symbols.dbg")
    without_id.assert_named(tmp_path)


def test_debug_link_across_folders(without_id, tmp_path):
    elf.copy(without_id.debug, tmp_path / "symbols/symbols.dbg")
    elf.copy(without_id.stripped, tmp_path / "root/renamed")
    without_id.assert_unnamed(tmp_path / "symbols")
    without_id.assert_named(tmp_path / "symbols", tmp_path / "root")


def test_debug_link_with_a_wrong_checksum(board, tmp_path):
    binary = elf.copy(board.stripped, board.inside(tmp_path))
    elf.debug_part(board.other_build, binary.with_name("symbols.dbg"))
    assert "symbols.dbg" in board.assert_unnamed(tmp_path)["stale-binary"]["message"]


@pytest.mark.parametrize("way", ["absolute", "above-the-root", "merged-usr"])
def test_paths_are_resolved_inside_the_folder(with_id, tmp_path, way):
    """A file of another build and name is refused only if the path led to it."""
    root = tmp_path / "root"
    elf.copy(with_id.other_build, root / "opt/real")
    link = with_id.inside(root / "usr" if way == "merged-usr" else root)
    link.parent.mkdir(parents=True)
    link.symlink_to("../" * 40 + "opt/./real" if way == "above-the-root" else "/opt/real")
    assert "root/opt/real " in with_id.assert_unnamed(root)["stale-binary"]["message"]


def test_a_link_to_this_machines_file_is_not_blamed(with_id, tmp_path):
    with_id.inside(tmp_path).parent.mkdir(parents=True)
    with_id.inside(tmp_path).symlink_to(with_id.other_build)
    assert "stale-binary" not in with_id.assert_unnamed(tmp_path)


@pytest.mark.parametrize("at_path", [True, False], ids=["at-its-path", "by-its-name"])
def test_another_build_is_refused(board, tmp_path, at_path):
    wrong = elf.copy(board.other_build, board.inside(tmp_path) if at_path else tmp_path / "build/app")
    message = board.assert_unnamed(tmp_path)["stale-binary"]["message"]
    identities = re.findall(r"\((?:build id|code checksum) (\w+)\)", message)
    assert str(wrong) in message and len(set(identities)) == 2
    assert not board.id or identities == [elf.build_id(wrong), board.id]


def test_a_stripped_copy_does_not_hide_a_refusal(board, tmp_path):
    elf.copy(board.stripped, board.inside(tmp_path))
    elf.copy(board.other_build, tmp_path / "build/app")
    assert "stale-binary" in board.assert_unnamed(tmp_path)


def test_the_right_build_silences_a_wrong_one(board, tmp_path):
    elf.copy(board.other_build, board.inside(tmp_path / "old"))
    elf.copy(board.unstripped, tmp_path / "new/app")
    board.assert_named(tmp_path / "old", tmp_path / "new")
    board.assert_named(tmp_path / "new", tmp_path / "old")
    board.assert_named(tmp_path)


def test_this_machines_file_serves_only_if_it_is_the_same_build(board):
    try:
        elf.copy(board.other_build, board.path)
        assert "stale-binary" not in board.assert_unnamed()
        elf.copy(board.unstripped, board.path)
        board.assert_named()
    finally:
        board.path.unlink()


def test_stored_names_never_change(wisprof, program, tmp_path):
    recording = wisprof.record("--", elf.strip(program("layers.c"), tmp_path / "app", "--keep-symbol=inner"))
    (tmp_path / "root").mkdir()
    elf.run("objcopy", "--redefine-sym=inner=changed", program("layers.c"), tmp_path / "root/other")
    elf.copy(tmp_path / "app", tmp_path / "root/app")
    assert folded.share(recording.stacks("--sysroot", "root"), has_chain) > 0.9


def test_a_folder_full_of_traps(board, tmp_path):
    board.inside(tmp_path).parent.mkdir(parents=True)
    board.inside(tmp_path).symlink_to("app")
    os.mkfifo(tmp_path / "app.debug")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "app.unstripped").mkdir()
    (tmp_path / "app").write_bytes(board.unstripped.read_bytes()[:900])
    (tmp_path / "empty").touch()
    board.assert_unnamed(tmp_path)
    elf.copy(board.unstripped, tmp_path / "z/z")
    board.assert_named(tmp_path)


@pytest.mark.parametrize("name, cause", [("missing", "No such file"), ("file", "needs a folder")])
def test_a_sysroot_that_is_no_folder(with_id, tmp_path, name, cause):
    (tmp_path / "file").touch()
    assert cause in with_id.recording.report("--sysroot", tmp_path / name, status=1).stderr


@pytest.mark.parametrize("id_flag", [WITH_ID, WITHOUT_ID])
@pytest.mark.parametrize("place", ["app.dbg", ".debug/app.dbg"])
@pytest.mark.parametrize("is_right", [True, False], ids=["right", "other-build"])
def test_the_recorder_follows_a_debug_link(wisprof, program, tmp_path, id_flag, place, is_right):
    debug = elf.debug_part(program("layers.c", "-g", id_flag), tmp_path / place)
    elf.add_debug_link(elf.strip(program("layers.c", "-g", id_flag), tmp_path / "app"), debug)
    if not is_right:
        elf.debug_part(program("layers.c", "-g", id_flag, "-O1"), debug)
    recording = wisprof.record("--", "./app")
    debug.unlink()
    assert (recording.total("inner") > 0) == is_right


@pytest.mark.parametrize("flags", [[WITH_ID], [WITHOUT_ID], [WITHOUT_ID, "-Wl,-z,noseparate-code"]], ids=" ".join)
def test_a_program_with_no_section_headers(wisprof, program, tmp_path, flags):
    unstripped = elf.copy(program("layers.c", "-rdynamic", *flags), tmp_path / "build/any")
    recording = wisprof.record("--", elf.sstrip(unstripped, tmp_path / "app"))
    assert "no sections" in elf.run("readelf", "--sections", tmp_path / "app")
    assert folded.share(recording.stacks(), lambda stack: stack[0] == "_start" and "main" in stack) > 0.9
    assert recording.total("inner") == 0
    assert folded.share(recording.stacks("--sysroot", "build"), has_chain) > 0.9
