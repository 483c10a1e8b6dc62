"""wisprof doctor on this machine, whatever its counters, and inside sandboxes."""

import json
import os

import pytest

from support.wisprof import findings

pytestmark = pytest.mark.sanitize


def diagnose(wisprof, **options):
    return json.loads(wisprof.run("doctor", "--json", **options).stdout)


def test_it_names_the_source_that_record_uses(wisprof, program):
    diagnosis = diagnose(wisprof)
    recording = wisprof.record("--", program("chains.c"), "0.1", "recursion")
    assert (diagnosis["source"], diagnosis["event"]) == (recording.summary["source"], recording.summary["event"])
    assert {cpu for core in diagnosis["cores"] for cpu in core["cpus"]} >= os.sched_getaffinity(0)
    assert all(finding["message"] and finding["fix"] for finding in diagnosis["findings"])

    screen = wisprof.run("doctor").stdout
    assert f"record will use the source {diagnosis['source']}" in screen
    assert os.uname().release in screen
    assert all(f"[{name}]" in screen for name in findings(diagnosis))


@pytest.mark.parametrize(
    "way, finding", [("hide", "no-perf-events"), ("deny", "not-permitted"), ("kill", "not-permitted")]
)
def test_a_filter_is_named_and_ptrace_stands_in(wisprof, program, way, finding):
    sandbox = [program("sandbox.c"), way]
    diagnosis = diagnose(wisprof, prefix=sandbox)
    assert (diagnosis["source"], diagnosis["trials"]) == ("ptrace", [])
    assert "filter" in findings(diagnosis)[finding]["message"]

    recording = wisprof.record("--", program("chains.c"), "0.1", "recursion", prefix=sandbox)
    assert recording.summary["source"] == "ptrace" and recording.total("spin") > 0
    assert "ptrace" in recording.findings[finding]["consequence"]


def test_wrong_calls_and_a_full_disk_fail(wisprof):
    assert "'now'" in wisprof.run("doctor", "now", status=2).stderr
    with open("/dev/full", "w") as full:
        assert "cannot write" in wisprof.run("doctor", stdout=full, status=1).stderr
