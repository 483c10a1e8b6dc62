"""--wall with the scheduler's tracepoints, which follow whole CPUs, and the flight recorder's triggers."""

import re

import pytest

from support.marks import exhaustive
from support.waits import blocked_share, longest_waits, measured_stalls
from support.wisprof import REPOSITORY

BOTH_STALLS = "./stalls play 1.4 lock 0.3 200 hog 0.8 120"
ON_VIRT = ["arm64-virt", "armhf-virt"]


def station(board, name):
    found = board(name)
    found.install("stalls.c")
    return found


def assert_is_lock_stall(wait, length):
    assert (wait["thread"], wait["state"], wait["woken_by"]) == ("audio", "blocked", "settings")
    assert wait["to"] - wait["from"] == pytest.approx(length, rel=0.1)
    assert "play;mix" in ";".join(wait["stack"]) and wait["stack"].count("schedule") == 1
    assert "inject;reload_settings" in ";".join(wait["by_stack"])


def assert_is_hog_stall(wait, length):
    assert (wait["thread"], wait["state"], wait["held_by"]) == ("audio", "runnable", "hog")
    assert wait["to"] - wait["from"] == pytest.approx(length, rel=0.1)
    assert "play" in wait["stack"] and "hog_cpu" in wait["by_stack"] and "wind_down" not in wait["by_stack"]


@pytest.mark.parametrize("name", [*ON_VIRT, exhaustive("arm64-16k")])
def test_a_held_lock_and_a_real_time_hog_come_first(board, name):
    guest = station(board, name)
    mounts = guest.run("cat /proc/mounts").stdout
    recording = guest.record(f"--wall -- {BOTH_STALLS}")
    measured = measured_stalls(recording.result.stdout)
    lock, *others = longest_waits(recording)
    assert_is_lock_stall(lock, measured["lock"])
    # The hog holds up the main thread as well.
    assert [wait["held_by"] for wait in others[:2]] == ["hog", "hog"]
    assert_is_hog_stall(next(wait for wait in others if wait["thread"] == "audio"), measured["hog"])

    naps = [wait for wait in others if wait["state"] == "blocked" and wait["ended"] and "nap" in wait["stack"]]
    assert {wait["woken_by"] for wait in naps} == {"[interrupt]"}
    assert re.search(r"blocked: audio .*woken by settings", recording.text("--waits"), re.DOTALL)
    assert "no-wakers" not in recording.findings
    assert guest.run("cat /proc/mounts").stdout == mounts


@pytest.mark.parametrize("kind, check", [("lock", assert_is_lock_stall), ("hog", assert_is_hog_stall)])
def test_the_flight_recorder_catches_a_stall_by_itself(board, kind, check):
    guest = station(board, "armhf-virt")
    result = guest.run(
        f"./stalls play 60 {kind} 1.5 150 >told & wisprof record -p stalls --flight 0.4 --after 0.2 "
        "--trigger-thread audio --trigger-wait 60ms; kill $!; cat told"
    )
    recording = guest.recording("profile.wisp", result)
    check(longest_waits(recording, "--thread", "audio")[0], measured_stalls(result.stdout)[kind])
    assert 0.6e9 <= recording.summary["duration"] < 1.2e9
    assert [marker["text"] for marker in recording.summary["markers"]] == ["[trigger] audio has waited for 60 ms"]


def test_a_waker_and_a_hog_outside_the_target_are_named(board):
    guest = station(board, "arm64-virt")
    script = """
        mkfifo pipe; cp stalls outsider; ln -s /bin/busybox echo
        (read word <pipe; exec ./stalls play 1.2) & sleep 0.2
        wisprof record --wall -p $! -q & sleep 1
        ./echo go >pipe; ./outsider play 0.3 hog 0.1 150; wait
    """
    recording = guest.recording("profile.wisp", guest.run(script))
    waits = longest_waits(recording)
    assert waits[0]["from"] == 0 and waits[0]["woken_by"] in ("init", "echo")
    assert next(wait for wait in waits if wait["thread"] == "audio")["held_by"] == "hog"
    assert {row["process"] for row in recording.json("--by", "process")["rows"]} == {"init", "stalls"}


def test_the_whole_system_leaves_out_idle_threads_and_the_recorder(board):
    """This board follows the host's clock, and is too slow to copy a stack at each switch."""
    guest = station(board, "arm64-smp")
    recording = guest.record("--wall -a -F 250 --stacks fp -- ./stalls play 1.5 lock 0.5 400")
    lock = longest_waits(recording, "--thread", "audio", "--state", "blocked")[0]
    assert (lock["woken_by"], "play" in lock["stack"], "futex_wait" in lock["stack"]) == ("settings", True, True)
    assert not {wait["thread"] for wait in longest_waits(recording)} & {"swapper", "kthreadd"}


@pytest.mark.parametrize("name", ON_VIRT)
@pytest.mark.parametrize("user, paranoid, source", [(None, 3, "clock"), ("user", 2, "clock"), ("user", 3, "ptrace")])
def test_sleeping_three_quarters_of_the_time(board, name, user, paranoid, source):
    guest = station(board, name)
    guest.run(f"echo {paranoid} >/proc/sys/kernel/perf_event_paranoid")
    recording = guest.record("--wall -- ./stalls nap 20 60 30", user=user)
    states = recording.summary["states"]
    assert recording.summary["source"] == source
    assert states["blocked"] / sum(states.values()) == pytest.approx(0.75, abs=0.03)
    assert blocked_share(recording) == pytest.approx(0.75, abs=0.03)


def test_tracepoints_are_sampled_and_counted(board):
    guest = station(board, "armhf-virt")
    counted = guest.run("wisprof stat -e syscalls:sys_enter_getcwd,sched:sched_process_exec -- ./stalls nap 0 1 7")
    assert re.search(r"\b1 +sched:sched_process_exec", counted.stderr), counted.stderr
    recording = guest.record("-e timer:hrtimer_init -- ./stalls nap 0 1 50")
    assert (recording.summary["event"], recording.total("nap")) == ("timer:hrtimer_init", 50)

    refusal = guest.run("wisprof record -e sched:sched_switch -- true", user="user", status=125).stderr
    assert "[not-permitted]" in refusal and "mount -t tracefs" in refusal


def test_markers_have_the_times_of_the_kernel_log(arm64):
    script = "echo before >marks; sleep 0.05; echo wisprof-test-line >/dev/kmsg; sleep 0.05; echo after >marks"
    recording = arm64.record(f"--markers marks -- sh -c '{script}; sleep 0.05'")
    logged = float(re.findall(r"\[ *([\d.]+)\] wisprof-test-line", arm64.run("dmesg").stdout)[-1])
    listing = recording.report("--markers", "--clock", "kernel", status=None).stdout
    before, after = map(float, re.findall(r"\[ *([\d.]+)\]", listing))
    assert before < logged < after and logged == pytest.approx((before + after) / 2, abs=0.025)


def test_the_init_script_keeps_a_flight_recorder(arm64):
    arm64.install("stalls.c")
    arm64.put(REPOSITORY / "examples/service/S90wisprof")
    script = """
        mkdir -p /etc/default; printf 'PROGRAM=stalls\\nLONGEST_WAIT=0.1\\nFOLDER=%s\\n' "$PWD" >/etc/default/wisprof
        ./S90wisprof start; ./stalls play 60 lock 0.7 200 >/dev/null &
        until [ -s stall.000001.wisp ]; do sleep 0.2; done
        ./S90wisprof stop; while pidof wisprof; do sleep 0.1; done; kill $!; rm -r /etc/default
    """
    recording = arm64.recording("stall.000001.wisp", arm64.run(script))
    assert longest_waits(recording, "--thread", "audio")[0]["woken_by"] == "settings"
