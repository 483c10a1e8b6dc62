"""A recorded command runs as it would alone, and `record` tells the user how it went."""

import os
import pty
import re
import resource
import select
import signal

import pytest

from support.puppet import Puppet, script
from support.wisprof import TIMEOUT, about

pytestmark = pytest.mark.sanitize


def unusual_state():
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1, signal.SIGTERM])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (32768, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]))
    os.umask(0o027)


def test_input_and_output_pass_through(wisprof):
    data = bytes(range(256)) * 1000
    result = wisprof.run("record", "--", "sh", "-c", "cat; echo complaint >&2", input=data, encoding=None)
    assert result.stdout == data
    assert b"complaint\n" in result.stderr


def test_arguments_pass_through(wisprof):
    arguments = ["-o", "--", "", "two words", "--help", "$HOME"]
    assert wisprof.run("record", "--", "printf", r"%s\n", *arguments).stdout.split("\n")[:-1] == arguments


@pytest.mark.parametrize("state", [None, unusual_state], ids=["usual", "unusual"])
@pytest.mark.parametrize(
    "probe",
    [
        ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed|NoNewPrivs|TracerPid):", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
        ["env"],
    ],
    ids=["signals", "limits", "descriptors", "environment"],
)
def test_inherited_state_is_untouched(wisprof, probe, state):
    with open(os.devnull) as extra:
        options = dict(preexec_fn=state, pass_fds=[extra.fileno()])
        alone = wisprof.finish(wisprof.spawn(*probe, **options)).stdout
        assert alone
        assert wisprof.run("record", "--", *probe, **options).stdout == alone


def test_closed_input_stays_closed(wisprof):
    wisprof.run("record", "--", "sh", "-c", "test ! -e /proc/$$/fd/0", preexec_fn=lambda: os.close(0))


@pytest.mark.parametrize(
    "ending, status",
    [("exit 0", 0), ("exit 3", 3), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -KILL $$", 137)],
)
def test_exit_status(wisprof, ending, status):
    wisprof.run("record", "--", "sh", "-c", ending, status=status)


def test_exit_status_when_children_are_ignored(wisprof):
    wisprof.run("record", "--", "sh", "-c", "exit 3", status=3, preexec_fn=unusual_state)


@pytest.mark.parametrize("command, status", [("no-such-command", 127), ("./missing", 127), ("./data", 126), ("/", 126)])
def test_command_that_cannot_run(wisprof, command, status):
    (wisprof.folder / "data").write_text("not a program")
    result = wisprof.run("record", "--", command, status=status)
    assert command in result.stderr and result.stdout == ""


def test_own_failure_is_125_and_the_command_never_runs(wisprof):
    result = wisprof.run("record", "-o", "missing/profile.wisp", "--", "touch", "ran", status=125)
    assert "missing/profile.wisp" in result.stderr
    assert not (wisprof.folder / "ran").exists()


def test_background_child_does_not_hold_up_the_end(wisprof, puppet):
    recorder = wisprof.start("record", "--", "sh", "-c", f"exec 3<&0; {puppet} <&3 &")
    background = Puppet(recorder)
    assert recorder.wait(TIMEOUT) == 0
    assert background.do("work 0.01") == "done"


def test_summary(wisprof, puppet):
    recording = wisprof.record("--source", "clock", "--", puppet, input=script("work 0.2"), output="run.wisp")
    summary = recording.result.stderr
    assert re.search(rf"\b{recording.summary['samples']} samples", summary), summary
    assert re.search("CPU time|cpu-clock", summary), summary
    assert re.search(r"\d%.*whole|whole.*\d%", summary), summary
    assert re.search("wisprof report.*run.wisp", summary), summary
    assert len(summary.splitlines()) <= 12, summary
    assert "\r" not in summary and "\x1b" not in summary


def test_quiet(wisprof, puppet):
    recording = wisprof.record("-q", "-e", "cpu-clock:u", "--", puppet, input=script("work 0.1"))
    assert recording.result.stderr == ""
    assert recording.total("work") == about(100)


def test_progress_line_on_a_terminal(wisprof, record_puppet):
    terminal, line = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen:
        running = record_puppet(stderr=line)
        os.close(line)
        shown = b""
        for _ in range(100):
            running.do("work 0.1")
            if select.select([screen], [], [], 0)[0]:
                shown += screen.read(4096)
            counts = set(re.findall(rb"([\d,]+) samples", shown))
            if len(counts) >= 2:
                break
        wisprof.finish(running.process)
    assert len(counts) >= 2, shown
    assert b"\n" not in shown[shown.index(b" samples") :], "the line must be redrawn in place"
