"""Runs other projects' readers on exported files, and parses what they print."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from support.wisprof import TIMEOUT, environment


def run(*command, cwd=None):
    """Some readers only warn of a malformed file, so anything on standard error is a failure."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, cwd=cwd, env=environment(LC_ALL="C"), timeout=TIMEOUT
    )
    assert (result.returncode, result.stderr) == (0, b""), command
    return result.stdout.decode()


def pprof(path, *flags):
    return run("go", "tool", "pprof", "-symbolize=none", *flags, path)


def pprof_top(path, *flags):
    """Counters of each name's own value, and of that in and below it."""
    text = pprof(path, "-top", "-unit=ns", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return sum_by_name((name, own) for own, _, name in rows), sum_by_name((name, total) for _, total, name in rows)


def callgrind(path, *flags):
    """The stated total of samples, and a Counter of each function's."""
    options = ["--auto=no", "--threshold=100", "--show=Samples", "--show-percs=no", *flags]
    # In a folder above the sources, it shortens only some paths, and then lists those functions twice.
    text = run("callgrind_annotate", *options, path, cwd=path.parent)
    total, rows = re.search(r"([\d,]+) +PROGRAM TOTALS\n.*file:function\n-+\n(.*)", text, re.S).groups()
    found = re.findall(r"^ *([\d,]+) +[^:]*:(.*?)(?: \[(?:/.*|\[\w+\]|\?\?\?)\])?$", rows, re.M)
    return int(total.replace(",", "")), sum_by_name((name, count.replace(",", "")) for count, name in found)


def gprof(program, path):
    """A Counter of each function's own seconds, or samples."""
    rows = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) .* (\S+)$", run("gprof", "-b", "-p", program, path), re.M)
    return +Counter({name: float(own) for own, name in rows})


def sum_by_name(pairs):
    sums = Counter()
    for name, value in pairs:
        sums[name] += int(value)
    return +sums


def column(report, key):
    """The same of one of wisprof's JSON reports."""
    return sum_by_name((row["function"], row[key]) for row in report["rows"])
