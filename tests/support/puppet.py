"""Steers tests/programs/puppet.c, whether wisprof started it or is attached to it."""

import contextlib
import json
import os
import select
import signal
import time

from support.wisprof import TIMEOUT


class Puppet:
    """`process` is the puppet, or the wisprof that runs it. Its answers come on `answers`: by default, its stdout."""

    def __init__(self, process, answers=None):
        self.process = process
        self.answers = answers or process.stdout
        greeting = self._read_line()
        while not greeting.startswith("ready "):
            greeting = self._read_line()
        self.pid = int(greeting.split()[1])

    def send(self, command):
        self.process.stdin.write(f"{command}\n")
        self.process.stdin.flush()

    def do(self, *commands):
        """Waits for each command in turn, and returns the last answer."""
        for command in commands:
            self.send(command)
            answer = self._read_line()
            while not answer.endswith("done"):
                answer = self._read_line()
        return answer

    def _read_line(self):
        return read_line(self.answers)


def read_line(pipe):
    """Reads past Python's buffer, so that `communicate` still gets all the rest."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], TIMEOUT)[0], "the program does not answer"
        byte = os.read(pipe.fileno(), 1)
        assert byte, "the program has ended"
        line += byte
    return line.decode().rstrip("\n")


def script(*commands):
    """Input for a puppet that needs no steering."""
    return "".join(f"{command}\n" for command in commands)


def wait_until(holds, what):
    deadline = time.monotonic() + TIMEOUT / 4
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def wait_for_samples(recording, nudge=lambda: None, function=None, seconds=0):
    """Waits until a growing recording has a sample, or more than `seconds` of `function`.

    `nudge` runs before each look, to give the recorder something to sample.
    """

    def has_samples():
        nudge()
        report = recording.report("--json", status=None)
        rows = json.loads(report.stdout)["rows"] if report.returncode == 0 else []
        return any(function in (None, row["function"]) and row["total_weight"] > seconds * 1e9 for row in rows)

    wait_until(has_samples, "the recording has samples")


@contextlib.contextmanager
def stopped(process):
    """Holds the recorder still, so that it learns of events only after they are over."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)
