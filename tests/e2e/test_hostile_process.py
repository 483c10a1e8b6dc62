"""What an ordinary user's process can do to a recorder that runs as root: neither hang it, nor learn from it."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.puppet import Puppet, stopped
from support.wisprof import about

pytestmark = [pytest.mark.root, pytest.mark.sanitize]

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
HUGE = 1 << 40
ROOMY = ("--source", "clock", "--buffer-size", "16M", "-e", "cpu-clock:u")
SECTION_SIZE_OFFSET, SECTION_HEADER_SIZE = 32, 64


@pytest.fixture
def secret(tmp_path, plugin):
    shutil.copy(plugin("secret"), tmp_path / "secret")
    (tmp_path / "secret").chmod(0o600)
    return tmp_path / "secret"


@pytest.fixture
def library(as_user, plugin):
    return Path(shutil.copy(plugin("first"), as_user.folder))


def make_huge(path, secret):
    shutil.copy("/bin/true", path)
    os.truncate(path, HUGE)


PLANTS = {
    "FIFO": lambda path, secret: os.mkfifo(path),
    "huge file": make_huge,
    "link to a secret": lambda path, secret: path.symlink_to(secret),
    "link to a device": lambda path, secret: path.symlink_to("/dev/zero"),
    "link to itself": lambda path, secret: path.symlink_to(path),
}


def record_in(wisprof, puppet, library, meddle=lambda: None):
    """The recorder is held until the library has been used and meddled with, and the process has ended."""
    recorder = wisprof.start("record", *ROOMY, "--", *NOBODY, puppet)
    steered = Puppet(recorder)
    with stopped(recorder):
        steered.do(f"open {library}", "find first_work", "call 0.1", "close")
        meddle()
    wisprof.finish(recorder)
    recording = wisprof.recording()
    assert b"secret_work" not in recording.path.read_bytes() and "secret_work" not in recording.text("--tree", "--all")
    assert recording.summary["weight"] / 1e9 == about(0.1)
    return recording


@pytest.mark.parametrize("plant", PLANTS)
def test_something_else_where_a_library_was(wisprof, puppet, library, secret, plant):
    def meddle():
        library.unlink()
        PLANTS[plant](library, secret)

    assert "stale-binary" in record_in(wisprof, puppet, library, meddle).findings


@pytest.mark.parametrize("plant", PLANTS)
def test_something_else_where_its_debug_file_should_be(wisprof, puppet, library, secret, plant):
    debug = library.with_suffix(".debug")
    debug.write_text("for the checksum")
    without_id = ("--strip-all", "--remove-section=.note.gnu.build-id")
    subprocess.run(["objcopy", *without_id, f"--add-gnu-debuglink={debug}", library], check=True)
    debug.unlink()
    PLANTS[plant](debug, secret)
    assert record_in(wisprof, puppet, library).total("first_work") > 0


@pytest.mark.parametrize("size", [3 << 30, HUGE // 2])
def test_a_library_whose_every_section_claims_to_be_huge(wisprof, puppet, library, size):
    data = bytearray(library.read_bytes())
    table, count = struct.unpack_from("<Q", data, 40)[0], struct.unpack_from("<H", data, 60)[0]
    for section in range(1, count - 1):
        struct.pack_into("<Q", data, table + section * SECTION_HEADER_SIZE + SECTION_SIZE_OFFSET, size)
    library.write_bytes(data)
    os.truncate(library, HUGE)
    record_in(wisprof, puppet, library)


@pytest.mark.parametrize("plant", [*PLANTS, "hard link"])
def test_a_planted_map_of_generated_code(wisprof, program, tmp_path, plant):
    jit = program("jit_map.c")
    lines = tmp_path / "lines"
    first = wisprof.finish(wisprof.spawn("setarch", "-R", jit, "@ 100 secret_line\n"))
    shutil.move(first.stdout.strip(), lines)
    lines.chmod(0o600)
    recorder = wisprof.start("record", *ROOMY, "--", *NOBODY, "sh", "-c", f"echo $$; read go; exec setarch -R {jit} ''")
    planted = Path(f"/tmp/perf-{int(recorder.stdout.readline())}.map")
    try:
        PLANTS.get(plant, lambda path, secret: path.hardlink_to(secret))(planted, lines)
        wisprof.finish(recorder, input="\n")
    finally:
        planted.unlink()
    recording = wisprof.recording()
    assert b"secret_line" not in recording.path.read_bytes() and recording.summary["rows"][0]["image"] == "[anon]"
