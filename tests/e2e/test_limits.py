"""Input past the limits in docs/limits.md is refused by name, with little memory and little work."""

import os
import struct

import pytest

from support import fuzz_seeds, oprofile_files, perf_file
from support.wisp_file import MAGIC, SYNC, _checked

GIB = 1 << 30
CAPPED = ("prlimit", f"--as={GIB // 4}", "--cpu=10")


def sparse(path, start, size):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(start)
    os.truncate(path, size)
    return path


def patched(data, at, *words):
    return data[:at] + struct.pack(f"<{len(words)}Q", *words) + data[at + 8 * len(words) :]


def refusal(wisprof, *command, status=1):
    return wisprof.run(*command, prefix=CAPPED, status=status).stderr


PERF = next(fuzz_seeds.perf_files())
HUGE_CHUNK = _checked(MAGIC + struct.pack("<HH", 1, 1)) + _checked(SYNC + struct.pack("<IIII", GIB, 0, 0, 0))


@pytest.mark.parametrize(
    "start, size, cause",
    [
        (HUGE_CHUNK, GIB + 40, "damaged"),
        (patched(PERF, 32, 112 << 24), 4 * GIB, "events"),
        (b"a;" * 8192 + b"a 1\n", None, "8,192"),
        (b"a 1\n" + b"a" * (17 << 20) + b" 1\n", None, "16 MiB"),
        (b"a 4611686018427387904\n" * 2, None, "line"),
        (b"", 64 * GIB, "not a"),
    ],
    ids=["chunk", "events", "depth", "line", "total", "zeros"],
)
def test_profiles(wisprof, start, size, cause):
    assert cause in refusal(wisprof, "report", sparse(wisprof.folder / "input", start, size or len(start)))


def test_a_small_file_that_unpacks_to_a_huge_one(wisprof):
    made = perf_file.Writer()
    made.records = [bytes(200 << 20)]
    made.compress(piece_size=60000)
    (wisprof.folder / "input").write_bytes(made.file())
    assert "damaged" in refusal(wisprof, "report", "input")


def test_a_sample_file(wisprof):
    path = oprofile_files.write(wisprof.folder, "/made/app", {16: 1})
    os.truncate(path, 2 * GIB)
    assert "1 GiB" in refusal(wisprof, "opreport", "--session-dir=.")


@pytest.mark.parametrize("path", ["/dev/zero", "input"])
def test_cpuinfo(wisprof, path):
    sparse(wisprof.folder / "input", b"processor : 0\n", 64 * GIB)
    assert "32 MiB" in refusal(wisprof, "events", "--cpuinfo", path)


def test_endless_input(wisprof):
    assert "not a" in refusal(wisprof, "report", "/dev/zero")
