"""Wherever a distribution or a build system puts debug info, it is found; and `report --files` says where."""

import lzma
import shutil
import subprocess

import pytest

from support import elf_files as elf
from support import programs, sources
from support.puppet import wait_until
from support.sources import HOT, hottest_line, make_recording
from support.wisprof import environment, findings

pytestmark = pytest.mark.sanitize

ON_BOARD = "/opt/board/bin/app"


def need(tool):
    return shutil.which(tool) or pytest.skip(f"needs {tool}")


@pytest.fixture
def binary(program):
    return program("inlined.c", "-g")


@pytest.fixture
def recording(wisprof, binary):
    return make_recording(wisprof, binary, sources.addresses(binary, label="crunch_numbers"), ON_BOARD)


def by_build_id(root, binary):
    identity = elf.build_id(binary)
    return root / "usr/lib/debug/.build-id" / identity[:2] / f"{identity[2:]}.debug"


def files_of(recording, *arguments, **options):
    return recording.json("--files", *arguments, **options)["rows"][0]["files"]


def test_by_build_id_under_the_sysroot(wisprof, recording, binary):
    root = wisprof.folder / "root"
    stripped = elf.strip(binary, root / ON_BOARD[1:])
    debug = elf.debug_part(binary, by_build_id(root, binary))
    assert hottest_line(recording.json("--by", "line", "--sysroot", root)) == HOT
    files = files_of(recording, "--sysroot", root)
    assert (files["lines"], files["code"], files["names"]) == (str(debug), str(stripped), str(debug))
    assert f"  lines    {debug}\n" in recording.text("--files", "--sysroot", root)


def test_by_debug_link_without_a_build_id(wisprof, program):
    binary = program("inlined.c", "-g", "-Wl,--build-id=none")
    app = elf.strip(binary, wisprof.folder / "app", "--strip-debug")
    elf.add_debug_link(app, elf.debug_part(binary, wisprof.folder / ".debug/app.dbg"))
    assert hottest_line(wisprof.record("-e", "cpu-clock:u", "--", app, "0.1").json("--by", "line")) == HOT


def test_another_build_is_refused_and_named(wisprof, recording, program, binary):
    other = elf.copy(program("inlined.c", "-g", "-O1"), wisprof.folder / "root" / ON_BOARD[1:])
    report = recording.json("--by", "line", "--sysroot", "root")
    assert {row["line"] for row in report["rows"]} == {0}
    assert elf.build_id(other) in findings(report)["stale-binary"]["message"]

    elf.copy(binary, wisprof.folder / "build/app")
    text = recording.text("--files", "--sysroot", "root", "--sysroot", "build")
    assert f"  refused  root{ON_BOARD}: it is of another build (build id {elf.build_id(other)})\n" in text
    assert "  lines    build/app\n" in text


def test_a_rebuilt_program_gives_no_wrong_lines(wisprof, program, binary):
    app = elf.copy(binary, wisprof.folder / "app")
    recording = wisprof.record("-e", "cpu-clock:u", "--", app, "0.1")
    elf.copy(program("inlined.c", "-g", "-O1"), app)
    report = recording.json("--by", "line")
    assert hottest_line(report) == ("crunch_numbers", "", 0)
    assert str(app) in findings(report)["stale-binary"]["message"]


def test_each_kind_of_refusal_has_its_reason(wisprof, recording, binary):
    elf.strip(binary, wisprof.folder / "stripped/app")
    elf.copy(sources.SOURCE, wisprof.folder / "script/app")
    refused = files_of(recording, "--sysroot", "stripped", "--sysroot", "script")["refused"]
    reasons = {refusal["path"]: refusal["reason"] for refusal in refused}
    assert reasons == {"stripped/app": "it has no debug info", "script/app": "it is no ELF file"}


@pytest.mark.parametrize("link", ["/usr/lib/debug/.dwz/common.debug", "../../.dwz/common.debug"])
def test_dwz(wisprof, recording, binary, program, link):
    root = wisprof.folder / "root"
    debug = elf.debug_part(binary, by_build_id(root, binary))
    twin = elf.debug_part(program("inlined.c", "-g", "-O1"), wisprof.folder / "twin.debug")
    shared = root / "usr/lib/debug/.dwz/common.debug"
    shared.parent.mkdir()
    elf.run(need("dwz"), "--multifile", shared, "--multifile-name", link, debug, twin)
    assert b"scramble" in shared.read_bytes() and b"scramble" not in debug.read_bytes()
    assert hottest_line(recording.json("--by", "line", "--sysroot", root)) == HOT
    assert files_of(recording, "--sysroot", root)["dwz"].endswith("common.debug")
    shared.unlink()
    assert link in findings(recording.json("--by", "line", "--sysroot", root))["no-lines"]["message"]


def test_mini_debug_info_adds_to_the_exported_names(wisprof, program):
    binary = program("inlined.c", "-rdynamic")
    mini, packed = wisprof.folder / "mini", wisprof.folder / "mini.xz"
    elf.debug_part(binary, mini)
    elf.run("objcopy", "--strip-all", "--keep-symbol=crunch_numbers", mini)
    packed.write_bytes(lzma.compress(mini.read_bytes()))
    mini.unlink()
    app = elf.strip(binary, wisprof.folder / "app")
    elf.run("objcopy", f"--add-section=.gnu_debugdata={packed}", app)

    sampled = [sources.addresses(binary, label=name)[1] for name in ("main", "crunch_numbers", "crunch_once")]
    names = {row["function"] for row in make_recording(wisprof, app, sampled).summary["rows"]}
    assert names == {"main", "crunch_numbers", "[app]"}
    recorded = wisprof.record("-e", "cpu-clock:u", "--", app, "0.1")
    app.unlink()
    assert recorded.summary["rows"][0]["function"] == "crunch_numbers"


class Server:
    """debuginfod listens on every address, so it gets a network of its own, with nothing but loopback."""

    URL = "http://127.0.0.1:8002"

    def __init__(self, wisprof, folder):
        isolated = ["unshare", "--user", "--map-root-user", "--net"]
        if subprocess.run([*isolated, "true"], capture_output=True).returncode != 0:
            pytest.skip("needs the right to make a network namespace")
        self.wisprof = wisprof
        script = f"{need('ip')} link set lo up && echo up && exec {need('debuginfod')} -F -d index {folder} >/dev/null"
        self.process = wisprof.spawn(*isolated, "sh", "-c", script, stderr=subprocess.DEVNULL)
        assert self.process.stdout.readline() == "up\n"
        self.prefix = ["nsenter", "--target", self.process.pid, "--user", "--net", "--preserve-credentials"]

    def client(self, cache, url=URL):
        """Options for running wisprof beside it."""
        variables = dict(DEBUGINFOD_URLS=url, DEBUGINFOD_CACHE_PATH=str(self.wisprof.folder / cache), no_proxy="*")
        return dict(prefix=self.prefix, env=environment(**variables))

    def serves(self, kind, *what):
        shutil.rmtree(self.wisprof.folder / "probe", ignore_errors=True)  # The client remembers a refusal.
        finding = self.wisprof.spawn(*self.prefix, "debuginfod-find", kind, *what, env=self.client("probe")["env"])
        return self.wisprof.finish(finding, None).returncode == 0


def test_debuginfod_gives_lines_code_and_source(wisprof):
    folder = wisprof.folder
    source = elf.copy(sources.SOURCE, folder / "src/inlined.c")
    built = programs.build(source, folder / "built", flags=("-O2", "-g", f"-I{programs.SOURCES}"))
    elf.debug_part(built, folder / "served/app.debug")
    elf.strip(built, folder / "served/app")
    recording = make_recording(wisprof, built, sources.addresses(built, label="crunch_numbers"), ON_BOARD)
    server = Server(wisprof, "served")
    for kind in ("debuginfo", "executable"):
        wait_until(lambda: server.serves(kind, elf.build_id(built)), "debuginfod to index the files")

    unasked = recording.json("--by", "line", **server.client("cache", url=""))
    assert not any(row["line"] for row in unasked["rows"])
    client = server.client("cache")
    assert hottest_line(recording.json("--by", "line", **client)) == (HOT[0], str(source), HOT[2])
    assert files_of(recording, **client)["lines"].startswith(str(folder / "cache"))
    assert ":  ret" in wisprof.run("annotate", "crunch_numbers", "--asm", **client).stdout

    # The server reads the source where it was compiled, so only the client must not see it.
    client["prefix"] = [
        *client["prefix"],
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none src && exec "$@"',
        "sh",
    ]
    assert "/* hot */" in wisprof.run("annotate", "scramble", **client).stdout
    assert list(folder.glob("cache/*/source*inlined.c"))

    nobody_there = server.client("other-cache", url="http://127.0.0.1:8003")
    assert [refusal["path"] for refusal in files_of(recording, **nobody_there)["refused"]] == ["debuginfod"]
