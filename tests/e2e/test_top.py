"""`top`, on a pseudo-terminal and without one."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.terminal import Terminal

pytestmark = pytest.mark.sanitize

FAST = ("--interval", "0.5")
ENDLESS = 10_000
UP, DOWN, ESCAPE = "\x1b[A", "\x1bOB", "\x1b"
ROW = re.compile(r"^ *([\d.]+)% +([\d.]+)%  (\S+) *(\S*)$", re.M)


def rows(text):
    """{function: (first share, total share)}, in the order shown."""
    return {name: (float(first), float(total)) for first, total, name, _ in ROW.findall(text)}


@pytest.fixture
def terminal():
    made = []
    yield lambda **options: made.append(Terminal(**options)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def busy(wisprof, program):
    """A process that takes turns in `parse` and `render`."""
    return wisprof.spawn(program("stages.c"), ENDLESS)


@pytest.fixture
def sleeper(wisprof):
    return wisprof.spawn("sleep", ENDLESS)


def start(wisprof, screen, *arguments, **variables):
    process = screen.start(wisprof, wisprof.program, "top", *FAST, *arguments, **variables)
    screen.until(lambda: "q quit" in screen.text)
    return process


def quit(screen, process, status=0):
    screen.type("q")
    screen.until(lambda: process.poll() is not None)
    assert process.returncode == status and screen.until(lambda: screen.is_restored)


def test_keys_sort_filter_show_callers_and_save(wisprof, terminal, busy):
    screen = terminal()
    process = start(wisprof, screen, "-p", busy.pid)
    screen.until(lambda: set(list(rows(screen.text))[:2]) == {"parse", "render"})
    assert screen.lines[0].endswith(f"pid {busy.pid} (stages)") and screen.lines[-1].startswith("q quit")

    screen.type("as")
    screen.until(lambda: ">total" in screen.text and " in all " in screen.text)
    totals = [total for _, total in rows(screen.text).values()]
    assert totals == sorted(totals, reverse=True) and rows(screen.text)["main"][1] > 90
    screen.type("s/STAGEx\x7f\r")
    screen.until(lambda: "filter: STAGE" in screen.lines[1] and "q quit" in screen.text)
    names = list(rows(screen.text))
    assert names == sorted(names) and {image for *_, image in ROW.findall(screen.text)} == {"stages"}

    screen.type(DOWN * len(names) + UP + DOWN + "\r")
    screen.until(lambda: "Callers of render" in screen.text and rows(screen.text).get("main", [0])[0] == 100)
    screen.type(ESCAPE)
    screen.until(lambda: "render" in rows(screen.text))

    screen.type("w")
    screen.until(lambda: screen.lines[-1] == "saved the run to profile.wisp")
    saved = wisprof.recording()
    assert saved.total("parse") > 0 and not {"truncated-file", "damaged-file"} & set(saved.findings)
    quit(screen, process)
    assert busy.poll() is None


@pytest.mark.parametrize(
    "options, variables, size",
    [
        (dict(columns=100, lines=30), {}, (100, 30)),
        (dict(columns=100, lines=30, answers=False), {}, (80, 24)),
        (dict(columns=60, lines=12, answers=False), dict(COLUMNS="60", LINES="12"), (60, 12)),
    ],
)
def test_a_serial_console_is_asked_for_its_size(wisprof, terminal, sleeper, options, variables, size):
    screen = terminal(tells_size=False, **options)
    process = start(wisprof, screen, "-p", sleeper.pid, TERM="vt102", **variables)
    columns, lines = size
    screen.until(lambda: screen.lines[lines - 1].startswith("q quit"))
    assert screen.lines[3].index("image") == columns - 20 and screen.text.count("q quit") == 1

    sent = len(screen.received)
    heading = screen.lines[0]
    screen.until(lambda: screen.lines[0] != heading)
    assert b"q quit" not in screen.received[sent:], "only lines that changed are sent"
    screen.type("q")
    screen.until(lambda: process.poll() is not None and screen.is_restored)


def test_it_follows_a_change_of_size_down_to_nothing(wisprof, terminal, busy):
    screen = terminal()
    process = start(wisprof, screen, "-p", busy.pid)
    screen.until(lambda: rows(screen.text))
    for columns, lines, last in [(120, 40, "q quit"), (3, 1, "..."), (30, 8, "q quit")]:
        screen.resize(columns, lines)
        screen.until(lambda: screen.lines[-1].startswith(last))
    quit(screen, process)


@pytest.mark.parametrize("ending", ["\x03", signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGKILL, "target"])
def test_the_terminal_is_restored_however_it_ends(wisprof, terminal, sleeper, ending):
    screen = terminal()
    script = f'"$0" top -p {sleeper.pid}; exec sleep {ENDLESS}'
    shell = screen.start(wisprof, "sh", "-c", script, wisprof.program)
    screen.until(lambda: "q quit" in screen.text)
    assert screen.modes != screen.modes_before
    if ending == "target":
        sleeper.kill()
    elif isinstance(ending, str):
        screen.type(ending)
    else:
        os.kill(int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text()), ending)
    screen.until(lambda: screen.is_restored)


def test_a_hangup_ends_it(wisprof, terminal, sleeper):
    screen = terminal()
    process = start(wisprof, screen, "-p", sleeper.pid, "-o", "kept.wisp")
    screen.hang_up()
    wisprof.finish(process, status=1)
    assert "truncated-file" not in wisprof.run("report", "kept.wisp", status=None).stderr


def test_it_can_be_suspended_and_resumed(wisprof, terminal, sleeper):
    screen = terminal()
    script = f'set -m; "$0" top -p {sleeper.pid}; echo suspended; read line; fg; echo over; read line'
    screen.start(wisprof, "bash", "-c", script, wisprof.program)
    screen.until(lambda: "q quit" in screen.text)
    screen.type("\x1a")
    screen.until(lambda: "suspended" in screen.text and screen.is_restored)
    screen.type("\n")
    screen.until(lambda: screen.lines[-1].startswith("q quit") and not screen.is_restored)
    screen.type("q")
    screen.until(lambda: "over" in screen.lines and screen.is_restored)


def test_a_command_keeps_off_the_screen_and_ends_with_it(wisprof, terminal, program):
    screen = terminal()
    script = f'echo $$ >pid; echo NOI""SE; echo NOI""SE >&2; cat; exec {program("stages.c")} {ENDLESS}'
    process = start(wisprof, screen, "--", "sh", "-c", script)
    screen.until(lambda: "parse" in rows(screen.text))
    quit(screen, process)
    assert b"NOISE" not in screen.received
    assert not os.path.exists(f"/proc/{int((wisprof.folder / 'pid').read_text())}")


def test_hostile_names_show_as_text(wisprof, terminal, program):
    hostile = wisprof.folder / os.fsdecode(b"\x1b]0;x\x07\xff")
    subprocess.run(["objcopy", b"--redefine-sym=parse=<b>\x1b[2J\xff", program("stages.c"), hostile], check=True)
    screen = terminal()
    process = start(wisprof, screen, "--", hostile, ENDLESS)
    screen.until(lambda: re.search(r"<b>\\x1b\[2J\\xff +\\x1b\]0;x\\x07\\xff", screen.text))
    quit(screen, process)
    assert screen.screen.title == "" and b"\xff" not in screen.received


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_snapshots_agree_with_the_report_of_the_same_run(wisprof, program, source):
    result = wisprof.run("top", *FAST, "--source", source, "-o", "profile.wisp", "--", program("split.c"))
    *snapshots, whole = result.stdout.strip().split("\n\n")
    assert snapshots and all("in the last 0.5 s" in snapshot for snapshot in snapshots)
    assert "\x1b" not in result.stdout and "heavy 0." in result.stderr
    report = wisprof.recording().summary
    assert f"{report['samples']:,} samples" in whole and f"({source})" in whole
    for row in report["rows"][:3]:
        shares = [100 * row[key] / report["weight"] for key in ("self_weight", "total_weight")]
        assert list(rows(whole)[row["function"]]) == pytest.approx(shares, abs=0.051)


def test_flags_choose_the_rows_of_snapshots(wisprof, busy):
    callers = wisprof.start("top", *FAST, "-p", busy.pid, "-n", 3, "--callers", "parse")
    filtered = wisprof.start("top", *FAST, "-p", busy.pid, "-d", 1.5, "--filter", "stages", "--sort=name", "--limit=2")
    snapshots = wisprof.finish(callers).stdout.strip().split("\n\n")
    assert len(snapshots) == 4 and list(rows(snapshots[-1])) == ["main"]
    first, second = rows(wisprof.finish(filtered).stdout.strip().split("\n\n")[-1])
    assert first == "_start" and first < second <= "main"


def test_a_dumb_terminal_gets_snapshots(wisprof, terminal, sleeper):
    screen = terminal()
    process = screen.start(wisprof, wisprof.program, "top", "-d", "0.1", "-p", sleeper.pid, TERM="dumb")
    screen.until(lambda: process.poll() is not None and "top at" in screen.text)
    assert b"\x1b" not in screen.received


@pytest.mark.parametrize(
    "arguments, status, told",
    [
        (["--interval", "0.1", "true"], 2, "0.5 seconds or more"),
        (["-e", "cycles,cpu-clock", "true"], 2, "one event"),
        (["-o", "-", "true"], 2, "give -o a file"),
        (["--", "no-such-program"], 1, "command not found"),
        (["-o", "/dev/full", "--", "sleep", ENDLESS], 1, "No space left on device [write-failed]"),
    ],
)
def test_mistakes_are_named(wisprof, arguments, status, told):
    assert told in wisprof.run("top", *arguments, status=status).stderr
