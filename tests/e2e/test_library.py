"""libwisprof on this machine's kernel, with the software events that every machine has."""

import os
import subprocess

import pytest

from support.counting import Status, shown, statuses, values
from support.wisprof import paranoid_level

pytestmark = pytest.mark.sanitize


@pytest.fixture
def run(region, wisprof):
    def steps(events, script, **options):
        result = wisprof.finish(wisprof.spawn(region, f"open={events}", *script.split(), "close", **options))
        assert result.stderr == ""
        return shown(result.stdout)

    return steps


def faults(count):
    return pytest.approx(count, abs=10)


def test_a_thousand_fresh_pages_are_a_thousand_faults(run):
    (table,) = run("page-faults,minor-faults,major-faults", "pages=300 start pages=1000 stop pages=300 show")
    assert values(table) == {"page-faults": faults(1000), "minor-faults": faults(1000), "major-faults": 0}
    assert statuses(table) == [Status.COUNTED] * 3
    assert table["backend"] == "perf-group-read"


def test_regions_add_up_and_repeated_calls_do_nothing(run):
    script = "stop start pages=200 start pages=200 stop stop pages=500 start pages=200 stop show"
    assert values(run("page-faults", script)[0]) == {"page-faults": faults(600)}


def test_counts_can_be_read_and_reset_while_they_run(run):
    tables = run("faults", "start pages=400 show pages=99 reset pages=200 stop show reset show")
    assert [values(table)["faults"] for table in tables] == [faults(400), faults(200), 0]


def test_the_clock_counts_cpu_time_and_not_sleep(run):
    (table,) = run("page-faults,task-clock", "start spin=100 sleep=200 stop show")
    assert values(table)["task-clock"] == pytest.approx(100e6, rel=0.25)


@pytest.mark.parametrize("hand_over", ["thread", "fork"])
def test_a_start_counts_the_thread_that_calls_it(region, wisprof, hand_over):
    script = f"open=page-faults start pages=100 stop {hand_over} pages=500 start pages=300 stop show close"
    (table,) = shown(wisprof.finish(wisprof.spawn(region, *script.split())).stdout)
    assert values(table) == {"page-faults": pytest.approx(400, abs=20)}


def test_another_thread_is_not_counted(run):
    (table,) = run("page-faults", "start thread pages=2000 stop show")
    assert values(table)["page-faults"] < 200


def test_a_bad_name_keeps_its_place_and_has_a_reason(run):
    (table,) = run(" Page-Faults ,cyclez,,cs:u,page-faults:z", "start pages=50 stop show")
    assert statuses(table) == [0, Status.UNKNOWN_NAME, Status.UNKNOWN_NAME, Status.UNSUPPORTED, Status.UNKNOWN_NAME]
    assert [counter["value"] for counter in table["counters"]] == [faults(50), None, None, None, None]
    assert "did you mean 'cycles'? [event-unsupported]" in table["counters"][1]["text"]


def test_events_past_the_limit_are_refused_and_the_rest_count(run):
    (table,) = run(",".join(["page-faults"] * 66), "start pages=100 stop show")
    assert [counter["value"] for counter in table["counters"]] == [faults(100)] * 64 + [None] * 2
    assert "at most 64 events" in table["counters"][-1]["text"]


def test_cycles_have_a_count_or_a_reason_and_never_0(run):
    (table,) = run("cycles,page-faults", "start pages=100 stop show")
    cycles, page_faults = table["counters"]
    assert cycles["value"] if cycles["status"] <= Status.ESTIMATED else cycles["value"] is None
    assert cycles["value"] or "\n  fix: " in cycles["text"]
    assert page_faults["value"] == faults(100)


def test_without_perf_event_every_counter_says_so(region):
    script = "deny open=cycles,page-faults start stop show close"
    (table,) = shown(subprocess.check_output([region, *script.split()], text=True))
    assert (table["backend"], statuses(table)) == ("none", [Status.UNSUPPORTED] * 2)
    assert all("[no-perf-events]" in counter["text"] for counter in table["counters"])


def test_a_null_handle_does_no_harm(region):
    (table,) = shown(subprocess.check_output([region, *"start stop reset show close".split()], text=True))
    assert (table["backend"], table["counters"]) == ("none", [])


def test_an_ordinary_user_gets_no_false_0_for_what_happens_in_the_kernel(run):
    if paranoid_level() != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    identity = dict(user=65534) if os.geteuid() == 0 else {}
    (table,) = run("context-switches,page-faults", "start sleep=1 pages=100 stop show", cwd="/", **identity)
    assert statuses(table) == [Status.FORBIDDEN, Status.COUNTED]
    assert values(table) == {"context-switches": None, "page-faults": faults(100)}
    assert "covers user code only" in table["counters"][1]["text"]
