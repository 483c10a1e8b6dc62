"""A wrong call gets one clear line, with a suggestion, and does nothing."""

import os
import re

import pytest

from support.puppet import script

pytestmark = pytest.mark.sanitize

RUN = "-- touch ran"


def assert_one_clear_line(result, *words):
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1 and result.stderr.startswith("wisprof"), result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize(
    "call, status, wrong, suggestion",
    [
        ("recrod", 2, "recrod", "record"),
        (f"record --stakcs fp {RUN}", 125, "--stakcs", "--stacks"),
        (f"record --stacks nome {RUN}", 125, "nome", "none"),
        (f"record --source clok {RUN}", 125, "clok", "clock"),
        (f"record -e cylces {RUN}", 125, "cylces", "cycles"),
        (f"record -e page-fualts {RUN}", 125, "page-fualts", "page-faults"),
        ("report --tere", 2, "--tere", "--tree"),
        ("report --by thraed", 2, "thraed", "thread"),
        ("export --format foldde", 2, "foldde", "folded"),
        ("report", 1, "profile.wisp", "wisprof record"),
    ],
)
def test_suggestion(wisprof, call, status, wrong, suggestion):
    assert_one_clear_line(wisprof.run(*call.split(), status=status), wrong, suggestion)
    assert os.listdir(wisprof.folder) == []


def test_mistyped_file_name(wisprof, puppet):
    wisprof.record("--", puppet, input=script("work 0.02"), output="server.wisp")
    assert_one_clear_line(wisprof.run("report", "sevrer.wisp", status=1), "sevrer.wisp", "server.wisp")


@pytest.mark.parametrize(
    "call, status, named",
    [
        ("record", 125, "-p"),
        ("record -F", 125, "-F"),
        (f"record -F 0 {RUN}", 125, "-F"),
        (f"record -F fast {RUN}", 125, "fast"),
        (f"record -F 99999999999999999999 {RUN}", 125, "-F"),
        (f"record -F 100 -c 100 {RUN}", 125, "-c"),
        (f"record -c -5 {RUN}", 125, "-5"),
        (f"record -d nan {RUN}", 125, "nan"),
        (f"record --buffer-size 3X {RUN}", 125, "3X"),
        (f"record --realtime 100 {RUN}", 125, "99"),
        (f"record -e cpu-clock:x {RUN}", 125, ":x"),
        ("record -p 12,,3", 125, "12,,3"),
        ("report --time 5", 2, "--time"),
        ("report --time 5..2", 2, "5..2"),
        ("report --limit many", 2, "many"),
        ("report one.wisp two.wisp", 2, "two.wisp"),
        ("export", 2, "--format"),
    ],
)
def test_bad_value(wisprof, call, status, named):
    assert_one_clear_line(wisprof.run(*call.split(), status=status), named)
    assert os.listdir(wisprof.folder) == []


def test_process_that_does_not_exist(wisprof):
    beyond_any_pid = str(2**22 + 1)
    assert_one_clear_line(wisprof.run("record", "-p", beyond_any_pid, status=125), beyond_any_pid)


def test_counter_that_cannot_be_had_is_never_replaced(wisprof, puppet):
    if wisprof.record("--", puppet, input=script("work 0.05")).summary["source"] == "pmu":
        pytest.skip("needs a machine without hardware counters")
    for flags in ("-e instructions", "--source pmu", "--strict -e cycles"):
        errors = wisprof.run("record", *f"{flags} {RUN}".split(), status=125).stderr
        assert "fix:" in errors, errors
    assert not (wisprof.folder / "ran").exists()


@pytest.mark.parametrize(
    "call, words",
    [
        ("--help", ["record", "report", "export"]),
        ("record --help", ["--stacks", "--buffer-size", "--realtime"]),
        ("report --help", ["--tree", "--callers", "--time"]),
        ("export --help", ["--format", "folded"]),
        ("--version", ["wisprof"]),
    ],
)
def test_help(wisprof, call, words):
    result = wisprof.run(*call.split())
    assert result.stderr == "" and all(word in result.stdout for word in words)


def test_help_fits_80_columns(wisprof):
    commands = re.findall(r"(?m)^  (?!op)([a-z]+) ", wisprof.run("--help").stdout)
    lines = [line for command in commands for line in wisprof.run(command, "--help").stdout.splitlines()]
    assert len(commands) > 10 and [line for line in lines if len(line) > 80] == []
