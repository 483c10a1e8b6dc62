"""--wall on the target's own threads. What needs whole CPUs is tested in the lab."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

from support import folded
from support.page import samples_in
from support.puppet import wait_until
from support.waits import blocked_share, longest_waits, measured_stalls
from support.wisprof import REPOSITORY

pytestmark = pytest.mark.sanitize

WALL = ("--wall", "--no-wakers")


@pytest.fixture(scope="module")
def stalls(program):
    return program("stalls.c")


@pytest.fixture(scope="module")
def locked(module_wisprof, stalls):
    """A wait of several pieces, between markers."""
    script = f'echo start >marks; {stalls} play 1.2 lock 0.1 900; echo "<i>end" >marks; sleep 0.05'
    return module_wisprof.record(*WALL, "--markers", "marks", "--", "sh", "-c", script)


def lock_wait(recording, *filters):
    return longest_waits(recording, "--thread", "audio", *filters)[0]


def assert_blocked_as_measured(recording):
    asleep, until_running = map(float, recording.result.stdout.split())
    measured = asleep if recording.summary["source"] == "ptrace" else until_running
    assert blocked_share(recording) == pytest.approx(measured, abs=0.03)
    by_thread = recording.json("--state", "blocked", "--by", "thread")
    assert sum(row["self"] for row in by_thread["rows"]) == by_thread["samples"] < recording.summary["samples"]
    nap = next(row for row in recording.json("--state", "blocked")["rows"] if row["function"] == "nap")
    assert nap["total"] / recording.summary["samples"] == pytest.approx(measured, abs=0.03)


@pytest.mark.parametrize("rhythm", [(10, 30, 40), (0.2, 0.6, 1500)])
def test_a_sleeper_is_blocked_under_its_stack(wisprof, stalls, kernel_visible, rhythm):
    assert_blocked_as_measured(wisprof.record(*WALL, "--", stalls, "nap", *rhythm))


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_an_ordinary_user_gets_the_same(as_user, stalls, source):
    recording = as_user.record("--wall", "--source", source, "--", stalls, "nap", 25, 75, 30)
    assert_blocked_as_measured(recording)
    assert ("no-wakers" in recording.findings) == (source == "clock")


@pytest.mark.parametrize("rate", [1000, 20000])
def test_a_sample_stands_for_one_period_in_each_state(wisprof, stalls, rate):
    """ptrace looks less often than it is asked to, and much less at a high rate."""
    recording = wisprof.record(*WALL, "--source", "ptrace", "-F", rate, "--", stalls, "nap", 25, 25, 10)
    for state in ("running", "blocked"):
        report = recording.json("--state", state)
        assert report["samples"] == pytest.approx(report["states"][state] / 1e9 * rate, rel=0.01, abs=3)


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_a_wait_just_before_the_exit_is_whole(wisprof, source):
    wait = longest_waits(wisprof.record(*WALL, "--source", source, "--", "sleep", 0.7))[0]
    assert wait["ended"] and wait["length"] > 0.6e9


EXEC_IN_A_THREAD = """
import os, threading, time
threading.Timer(0.8, os.execvp, ("sleep", ["sleep", "0.8"])).start()
time.sleep(60)
"""
MAIN_THREAD_ENDS = """
import ctypes, threading, time
threading.Thread(target=time.sleep, args=(60,)).start()
ctypes.CDLL(None).pthread_exit(0)
"""


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_an_exec_in_a_second_thread_ends_the_waits_of_both(wisprof, source):
    recording = wisprof.record(*WALL, "--source", source, "--", sys.executable, "-c", EXEC_IN_A_THREAD)
    waits = longest_waits(recording, "--state", "blocked")
    assert len([wait for wait in waits if wait["ended"] and wait["length"] > 0.45e9]) == 3
    assert sum(recording.summary["states"].values()) < 2 * recording.summary["duration"]


def test_a_main_thread_that_has_ended_does_not_wait(wisprof):
    pid = wisprof.spawn(sys.executable, "-c", MAIN_THREAD_ENDS).pid
    wait_until(lambda: "(zombie)" in Path(f"/proc/{pid}/status").read_text(), "the main thread has ended")
    tids = {wait["tid"] for wait in longest_waits(wisprof.record(*WALL, "-p", pid, "-d", 0.5))}
    assert len(tids) == 1 and pid not in tids


def test_a_sleeper_below_untouched_pages_has_its_whole_stack(wisprof, stalls, kernel_visible):
    stack = longest_waits(wisprof.record(*WALL, "--", stalls, "roomy", 0.8))[0]["stack"]
    assert "main;nap_with_room;nap" in ";".join(stack) and "schedule" in stack and stack[0] == "_start"


def test_time_in_a_hidden_kernel_is_not_taken_for_waiting(as_user):
    recording = as_user.record("--wall", "-d", 0.5, "--", "timeout", 0.5, "cp", "/dev/zero", "/dev/null", status=124)
    if "kernel-hidden" not in recording.findings:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    report = recording.json("--process", "cp")
    assert report["states"]["running"] + report["states"]["runnable"] == pytest.approx(0.5e9, rel=0.2)
    assert recording.stacks("--process", "cp", "--state", "running").most_common(1)[0][0] == ("[truncated]", "[kernel]")


def test_a_long_wait_is_one_wait_with_its_length(locked):
    wait = lock_wait(locked)
    assert wait["length"] == wait["to"] - wait["from"]
    assert wait["length"] == pytest.approx(measured_stalls(locked.result.stdout)["lock"], rel=0.1)
    assert (wait["state"], wait["ended"], wait["woken_by"], "mix" in wait["stack"]) == ("blocked", True, None, True)
    lengths = [each["length"] for each in longest_waits(locked)]
    assert lengths == sorted(lengths, reverse=True)


def test_a_range_cuts_the_time_of_a_wait_and_lists_it_whole(locked):
    wait = lock_wait(locked)
    inside = ("--time", f"{wait['from'] / 1e9 + 0.1:.6f}..{wait['from'] / 1e9 + 0.3:.6f}")
    assert lock_wait(locked, *inside) == wait
    report = locked.json("--thread", "audio", *inside)
    assert report["states"] == {"running": 0, "runnable": 0, "blocked": pytest.approx(0.2e9, abs=2000)}
    assert report["samples"] == pytest.approx(200, abs=3)


@pytest.mark.parametrize("copying", [("import",), ("merge",)])
def test_waits_and_markers_survive_a_copy(locked, wisprof, copying):
    wisprof.run(*copying, locked.path, "-o", "copy.wisp")
    copy = wisprof.recording("copy.wisp")
    assert [(wait["from"], wait["to"]) for wait in longest_waits(copy)] == [
        (wait["from"], wait["to"]) for wait in longest_waits(locked)
    ]
    assert copy.summary["markers"] == locked.summary["markers"]


def test_exports_show_the_states_apart(locked, wisprof):
    states = locked.summary["states"]
    share = states["blocked"] / sum(states.values())
    assert folded.share(locked.stacks(), lambda stack: stack[-1] == "[blocked]") == pytest.approx(share, abs=0.01)
    exported = json.loads(wisprof.run("export", "--format", "speedscope", locked.path).stdout)
    names = [frame["name"] for frame in exported["shared"]["frames"]]
    pairs = [pair for lane in exported["profiles"] for pair in zip(lane["samples"], lane["weights"])]
    assert sum(weight for stack, weight in pairs if names[stack[-1]] == "[blocked]") == states["blocked"]
    assert sum(row["self_weight"] for row in locked.json("--by", "image")["rows"]) > 0.9 * sum(states.values())


def test_perf_script_spreads_the_samples_of_a_wait_over_it(locked, wisprof):
    script = wisprof.run("export", "--format", "perf-script", "--thread", "audio", locked.path).stdout
    times = [float(time) for time in re.findall(r"(?m)^audio .* (\d+\.\d+): ", script)]
    assert times == sorted(times) and len(set(times)) > 0.9 * len(times) > 0


def test_a_wait_can_be_picked_in_the_timeline(locked, wisprof, page):
    wisprof.run("export", "-o", "page.html", locked.path)
    page.open(wisprof.folder / "page.html")
    wait, duration = lock_wait(locked), locked.summary["duration"]
    lane = page.each("#lanes .lane .name", "e.textContent").index("audio") + 1
    box = page.box(f"#lanes .lane:nth-child({lane}) canvas")
    page.click_at(box["x"] + box["width"] * (wait["from"] + wait["to"]) / 2 / duration, box["y"] + box["height"] / 2)
    assert page.text("#wait-title").startswith(f"audio ({wait['tid']}) was blocked for")
    assert f"at {wait['from'] / 1e9:.6f} s" in page.text("#wait-time") and "journal" in page.text("#wait-time")
    assert page.each("#wait-stack li", "e.firstChild.textContent") == wait["stack"][::-1]

    assert page.each("#markers button", "e.textContent") == ["start", "<i>end"]
    page.click("#markers button")
    between = locked.json("--from", "start", "--to", "<i>end")["samples"]
    assert samples_in(page.text("#selected")) == pytest.approx(between, rel=0.02)


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_threads_that_never_wake_are_there_even_after_a_kill(wisprof, stalls, source):
    stuck = wisprof.spawn(stalls, "deadlock")
    stuck.stdout.readline()
    recorder = wisprof.start("record", *WALL, "--source", source, "-p", stuck.pid)
    recording = wisprof.recording()
    while len(recording.json("--waits", status=None)["waits"]) < 2:
        assert recorder.poll() is None
    recorder.send_signal(signal.SIGKILL)
    waits = {wait["thread"]: wait for wait in longest_waits(recording)}
    assert "deadlock" in waits["stalls"]["stack"] and "take_in_other_order" in waits["second"]["stack"]
    assert not any(wait["ended"] for wait in waits.values())
    assert "still waiting" in recording.text("--waits")


def test_a_storm_of_switches_keeps_its_time_and_a_small_file(wisprof, stalls):
    recording = wisprof.record(*WALL, "--stacks", "none", "--", stalls, "chatter", 0.5)
    assert recording.summary["states"]["blocked"] > 0
    assert recording.summary["samples"] < 3000 and recording.path.stat().st_size < 100_000


def test_without_waits_the_report_says_how_to_get_them(wisprof, stalls):
    recording = wisprof.record("--", stalls, "nap", 50, 0, 1)
    assert "record with --wall" in recording.report("--waits", status=1).stderr
    assert recording.json("--waits", status=1)["waits"] == []
    assert "--wall" in recording.report("--state", "blocked", status=1).stderr


def test_waits_are_found_beside_another_event_and_a_filter_that_hides_them_is_named(locked, wisprof, stalls):
    plain = wisprof.record("--", stalls, "nap", 50, 0, 1)
    wisprof.run("merge", "-o", "both.wisp", plain.path, locked.path)
    assert lock_wait(wisprof.recording("both.wisp"))["length"] == lock_wait(locked)["length"]
    assert "drop any filter" in locked.report("--waits", "--state", "running", status=1).stderr
    assert "comes after the end" in locked.report("--time", "0..0.1", "--from", "<i>end", status=1).stderr
    assert "--total shows" in wisprof.run("diff", locked.path, locked.path).stdout


@pytest.mark.root
def test_a_tracepoint_is_counted_and_sampled_at_each_hit(wisprof, stalls):
    name, command = "syscalls:sys_enter_clock_nanosleep", ("--", stalls, "nap", 0, 1, 25)
    counted = json.loads(wisprof.run("stat", "--json", "-e", name, *command, status=None).stdout or "{}")
    if not counted or counted["findings"]:
        pytest.skip("needs the tracepoints of system calls")
    assert counted["counters"][0]["value"] == 25
    assert wisprof.record("-e", name, *command).total("nap") == 25
    assert wisprof.record("-e", name, "-c", 5, *command).summary["weight"] in (20, 25)
    assert f"did you mean '{name}'" in wisprof.run("record", "-e", name[:-1], *command, status=125).stderr


def test_the_kept_recording_reads_as_it_did(wisprof):
    recording = wisprof.recording(REPOSITORY / "tests/data/waits.wisp")
    assert recording.summary["states"] == {"running": 20100500, "runnable": 36250750, "blocked": 121841000}
    assert recording.summary["markers"] == [{"time": 2587362, "text": "a"}]
    longest = longest_waits(recording, "--state", "blocked")
    assert [wait["length"] for wait in longest[:4]] == [31632000, 30104000, 30075000, 30030000]
