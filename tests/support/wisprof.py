"""Runs the wisprof binary as a user would, and reads what it prints."""

import json
import os
import signal
import subprocess
from functools import cached_property
from pathlib import Path

import pytest

from support import folded

REPOSITORY = Path(__file__).resolve().parents[2]

# Only a hang takes this long.
TIMEOUT = 120

# wisprof never exits with this, so a sanitizer's report cannot pass for an expected failure.
SANITIZER_STATUS = 99


def binary():
    return Path(os.environ.get("WISPROF", REPOSITORY / "build/bin/wisprof")).resolve()


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def environment(**extra):
    """The caller's environment without what would change wisprof's behaviour."""
    dropped = ("SUDO_", "DEBUGINFOD_", "COLUMNS", "LINES")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        kept[name] = f"{kept.get(name, '')}:exitcode={SANITIZER_STATUS}".lstrip(":")
    # LeakSanitizer 14 misreads glibc's thread-local storage for libraries that were loaded later, and then crashes.
    kept["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"
    return {**kept, **extra}


class Wisprof:
    """Runs wisprof in `folder`. Keyword arguments that a method does not name go to subprocess.Popen."""

    def __init__(self, folder, program=None, **defaults):
        self.folder = Path(folder)
        self.program = program or binary()
        self.defaults = defaults
        self.started = []

    def spawn(self, *command, **options):
        """Starts any program, in a process group of its own that `close` ends."""
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
        options = {"cwd": self.folder, "env": environment(), **pipes, **self.defaults, **options}
        process = subprocess.Popen([str(word) for word in command], start_new_session=True, **options)
        self.started.append(process)
        return process

    def start(self, *arguments, prefix=(), **options):
        return self.spawn(*prefix, self.program, *arguments, **options)

    def finish(self, process, status=0, input=None):
        """Waits for `process` and checks its exit status, unless `status` is None."""
        stdout, stderr = process.communicate(input, timeout=TIMEOUT)
        told = f"{' '.join(process.args)}\nexited with {process.returncode}:\n{stderr}"
        assert process.returncode != SANITIZER_STATUS, told
        assert status is None or process.returncode == status, told
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *arguments, status=0, input=None, **options):
        return self.finish(self.start(*arguments, **options), status, input)

    def record(self, *arguments, output="profile.wisp", **options):
        return self.recording(output, self.run("record", "-o", output, *arguments, **options))

    def recording(self, name="profile.wisp", result=None):
        return Recording(self, self.folder / name, result)

    def close(self):
        while self.started:
            # Until it is waited for, a process keeps its id, so this can hit no other group.
            with self.started.pop() as process:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)


class Recording:
    """A recording's reports. `result` is how `record` ended, if known."""

    def __init__(self, wisprof, path, result=None):
        self.wisprof = wisprof
        self.path = path
        self.result = result

    def report(self, *arguments, **options):
        return self.wisprof.run("report", self.path, *arguments, **options)

    def text(self, *arguments):
        return self.report(*arguments).stdout

    def json(self, *arguments, **options):
        return json.loads(self.report("--json", *arguments, **options).stdout)

    def folded(self, *arguments):
        return self.wisprof.run("export", "--format", "folded", self.path, *arguments).stdout

    def real_calls(self, *arguments):
        """Folded stacks that do not depend on which debug files this machine has."""
        return self.folded("--no-inline", *arguments)

    def stacks(self, *arguments):
        return folded.parse(self.folded(*arguments))

    @cached_property
    def summary(self):
        """The default report, as JSON."""
        return self.json()

    def total(self, function):
        """The samples that have `function` anywhere in their stack."""
        return sum(row["total"] for row in self.summary["rows"] if row["function"] == function)

    def seconds(self, function):
        """The CPU time in `function` and all that it calls."""
        return sum(row["total_weight"] for row in self.summary["rows"] if row["function"] == function) / 1e9

    @property
    def findings(self):
        return findings(self.summary)


def findings(report):
    """The findings of a JSON report, by id."""
    return {finding["id"]: finding for finding in report["findings"]}


def about(seconds):
    """CPU time as sampled. A virtual machine's host can take time from a guest that only one of its clocks counts."""
    return pytest.approx(seconds, rel=0.25)
