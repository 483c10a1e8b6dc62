"""Names for JIT code come from /tmp/perf-PID.map, and are stored in the recording."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import folded

pytestmark = pytest.mark.sanitize

SCRIPT = """
function innerWork(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
function outerWork() {
  const start = process.cpuUsage().user;
  while (process.cpuUsage().user < start + 4e5) innerWork(3e6);
}
console.log(`/tmp/perf-${process.pid}.map`);
outerWork();
"""


def record(wisprof, *command, flags=()):
    """The command prints its map's path, and the map is gone before any report."""
    recording = wisprof.record("-e", "cpu-clock:u", *flags, "--", *command)
    Path(recording.result.stdout.strip()).unlink(missing_ok=True)
    return recording


def shares(recording):
    rows = [row for row in recording.summary["rows"] if row["image"] == "[anon]" and row["self"]]
    return {row["function"]: row["self"] / sum(row["self"] for row in rows) for row in rows}


def test_node(wisprof):
    if not shutil.which("node"):
        pytest.skip("needs node")
    recording = record(
        wisprof, "node", "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", "-e", SCRIPT
    )
    assert "innerWork" in recording.summary["rows"][0]["function"]
    stacks = recording.stacks()
    inner = folded.count(stacks, lambda stack: "innerWork" in stack[-1])
    assert folded.count(stacks, lambda stack: "innerWork" in stack[-1] and "outerWork" in stack[-2]) > 0.9 * inner
    assert shares(recording).get("[anon]", 0) < 0.05


@pytest.fixture
def jit(program):
    return program("jit_map.c")


def test_lines_as_runtimes_write_them(wisprof, jit):
    junk = f"not a line\n\n@\n@ 0 empty\n@ ffffffffffff huge\n1000 10 {'long' * 9000}\n"
    name = "void <b>odd\x1b[2J::name(int, char)"
    recording = record(wisprof, jit, f"@ 1000 replaced\n{junk}0x@\t0x100  {name}\r\n@ 100 unfinished")
    assert shares(recording) == {name: 1}
    assert r"odd\x1b[2J" in recording.text() and "no-symbols" not in recording.findings


@pytest.mark.parametrize("lines", [["@ 100 first\n", "@ 100 second\n"], ["+@ 100 first\n"]], ids=["reused", "late"])
def test_names_follow_the_map_and_survive_an_import(wisprof, jit, lines):
    recording = record(wisprof, jit, *lines)
    expected = {"first": 0.5, "second": 0.5} if len(lines) == 2 else {"first": 1}
    assert shares(recording) == pytest.approx(expected, abs=0.2)
    wisprof.run("import", recording.path, "-o", "copy.wisp")
    assert shares(wisprof.recording("copy.wisp")) == shares(recording)


@pytest.mark.parametrize(
    "spoil, counts",
    [
        ("true", True),
        ("touch -d yesterday $map", False),
        ("mv $map elsewhere && ln -s $PWD/elsewhere $map", False),
        ("rm $map && mkfifo $map", False),
        pytest.param("chown 65534 $map", False, marks=pytest.mark.root),
    ],
)
def test_a_map_that_is_not_the_process_s_own_is_passed_over(wisprof, jit, spoil, counts):
    if subprocess.run(["setarch", "-R", "true"]).returncode != 0:
        pytest.skip("needs the right to turn off address randomisation")
    first = wisprof.finish(wisprof.spawn("setarch", "-R", jit, "@ 100 planted\n"))
    shutil.move(first.stdout.strip(), wisprof.folder / "lines")
    script = f'map=/tmp/perf-$$.map; cat lines >$map; {spoil}; exec setarch -R "$0" ""'
    recording = record(wisprof, "sh", "-c", script, jit)
    assert shares(recording) == {"planted" if counts else "[anon]": 1}
    assert counts or "perf-PID.map" in recording.findings["no-symbols"]["fix"]


def test_a_container_s_map_is_found_under_its_own_id(wisprof, jit):
    prefix = ["unshare", "--pid", "--fork", "--mount", "sh", "-c"]
    if subprocess.run([*prefix, "mount -t tmpfs none /tmp"], capture_output=True).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    shutil.copy(jit, wisprof.folder / "jit")
    script = 'mount -t tmpfs none /tmp && exec ./jit "$0" ""'
    recording = wisprof.record("-e", "cpu-clock:u", "--", *prefix, script, "@ 100 contained\n")
    assert recording.result.stdout == "/tmp/perf-1.map\n"
    assert shares(recording) == {"contained": 1}
