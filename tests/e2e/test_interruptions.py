"""A recording survives signals, full disks, slow output and starvation, and says what it lost."""

import errno
import fcntl
import os
import resource
import shutil
import signal
import time

import pytest

from support.puppet import Puppet, script, stopped, wait_for_samples
from support.wisprof import TIMEOUT, about

pytestmark = pytest.mark.sanitize

CLOCK = ("--source", "clock")


def as_in_a_terminal():
    """A test run in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def assert_ended_cleanly(recording, seconds):
    assert recording.seconds("work") == about(seconds)
    assert not {"truncated-file", "damaged-file"} & set(recording.findings)


def test_kill_9_loses_only_the_last_second(wisprof, record_puppet):
    running = record_puppet(*CLOCK)
    running.do("work 0.3")
    time.sleep(1.5)  # The second that may be lost, and half as much again for a busy machine.
    running.process.kill()
    assert running.do("work 0.01") == "done"
    assert "finished" in wisprof.finish(running.process, status=-signal.SIGKILL).stdout

    recording = wisprof.recording()
    assert recording.seconds("work") == about(0.3)
    assert "truncated-file" in recording.findings and "damaged-file" not in recording.findings


def test_ctrl_c(wisprof, record_puppet):
    running = record_puppet(*CLOCK, preexec_fn=as_in_a_terminal)
    running.do("work 0.2")
    os.killpg(running.process.pid, signal.SIGINT)
    assert "wisprof report" in wisprof.finish(running.process, status=128 + signal.SIGINT).stderr
    assert_ended_cleanly(wisprof.recording(), 0.2)


def test_command_that_handles_ctrl_c_decides_the_status(wisprof):
    shell = "trap 'exit 7' INT; echo ready $$; while :; do :; done"
    running = Puppet(wisprof.start("record", "--", "sh", "-c", shell, preexec_fn=as_in_a_terminal))
    os.killpg(running.process.pid, signal.SIGINT)
    wisprof.finish(running.process, status=7)


def test_sigterm(wisprof, record_puppet):
    running = record_puppet(*CLOCK)
    running.do("work 0.2")
    running.process.terminate()
    assert running.process.wait(TIMEOUT) == 128 + signal.SIGTERM
    assert_ended_cleanly(wisprof.recording(), 0.2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_signal_ends_an_attach_and_spares_the_process(wisprof, puppet, number):
    target = Puppet(wisprof.spawn(puppet))
    recorder = wisprof.start("record", *CLOCK, "-p", target.pid, preexec_fn=as_in_a_terminal)
    wait_for_samples(wisprof.recording(), lambda: target.do("plt 0.01"))
    target.do("work 0.2")
    recorder.send_signal(number)
    wisprof.finish(recorder)
    assert target.do("work 0.01") == "done"
    assert_ended_cleanly(wisprof.recording(), 0.2)


def assert_write_fails_and_the_command_finishes(wisprof, running):
    running.do("plt 1.2")
    result = wisprof.finish(running.process, status=125, input=script("plt 0.05"))
    assert result.stdout == "done\nfinished\n"
    assert "[write-failed]" in result.stderr


def assert_early_samples_read(recording):
    assert recording.seconds("work") == about(0.1)
    assert {"truncated-file", "write-failed"} & set(recording.findings)


def test_file_size_limit(wisprof, record_puppet):
    running = record_puppet(*CLOCK)
    running.do("work 0.1")
    recording = wisprof.recording()
    wait_for_samples(recording, function="work", seconds=0.08)
    limit = recording.path.stat().st_size + 100
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert_write_fails_and_the_command_finishes(wisprof, running)
    assert_early_samples_read(recording)


@pytest.mark.slow
def test_full_disk(wisprof, record_puppet, private_tmpfs):
    running = record_puppet(*CLOCK, "-F", "4000", "-o", "private/profile.wisp", prefix=private_tmpfs)
    running.do("work 0.1")
    disk = f"/proc/{running.process.pid}/cwd/private"
    wait_for_samples(wisprof.recording(f"{disk}/profile.wisp"), function="work", seconds=0.08)
    with open(f"{disk}/profile.wisp", "rb") as written, open(f"{disk}/filler", "wb", buffering=0) as filler:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            while filler.write(bytes(4096)):
                pass
        assert_write_fails_and_the_command_finishes(wisprof, running)
        with open(wisprof.folder / "profile.wisp", "wb") as copy:
            shutil.copyfileobj(written, copy)
    assert_early_samples_read(wisprof.recording())


def test_reader_of_the_output_goes_away(wisprof, puppet):
    recorder = wisprof.start("record", "-o", "-", "--", puppet)
    running = Puppet(recorder, answers=recorder.stderr)
    recorder.stdout.close()
    running.send("work 0.1")  # Waiting for the answer could read past the finding.
    errors = wisprof.finish(recorder, status=125).stderr
    assert "[write-failed]" in errors and "finished" in errors


@pytest.mark.slow
def test_stalled_output_loses_no_sample(wisprof, puppet):
    reader, writer = os.pipe()
    capacity = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    # The rings hold a quarter of a second: enough for a busy machine, and far too little for the stall.
    flags = [*CLOCK, "-F", "2000", "--buffer-size", "4M"]
    recorder = wisprof.start("record", *flags, "-o", "-", "--", puppet, stdout=writer)
    os.close(writer)
    recording = wisprof.recording()
    with open(reader, "rb") as pipe:
        Puppet(recorder, answers=recorder.stderr).do("work 3.5")
        recorder.stdin.close()
        recording.path.write_bytes(pipe.read())
    assert recorder.wait(TIMEOUT) == 0
    if recording.path.stat().st_size < 3 * capacity:
        pytest.skip("needs a pipe small enough to stall")
    assert recording.summary["lost"] == 0
    assert_ended_cleanly(recording, 3.5)


def test_lost_samples_are_counted_and_shown(wisprof, record_puppet):
    running = record_puppet(*CLOCK, "--buffer-size", "128K")
    with stopped(running.process):
        running.do("work 0.4")
    result = wisprof.finish(running.process)

    recording = wisprof.recording()
    assert recording.summary["lost"] > 200
    assert recording.summary["samples"] + recording.summary["lost"] == about(400)
    report = recording.report()
    for shown in (result.stderr, report.stdout + report.stderr):
        assert "[samples-lost]" in shown and str(recording.summary["lost"]) in shown, shown


def record_hog(wisprof, puppet, *flags):
    """Records a real-time thread that shares the recorder's only CPU."""
    one_cpu = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    hog = ["chrt", "--fifo", "10", puppet]
    flags = [*CLOCK, "-F", "2000", "--buffer-size", "512K", *flags]
    return wisprof.record(*flags, "--", *hog, prefix=one_cpu, input=script("work 0.6"))


@pytest.mark.slow
def test_starved_recorder_names_the_cure(wisprof, puppet, realtime_allowed):
    recording = record_hog(wisprof, puppet)
    assert recording.summary["lost"] > 0
    fix = recording.findings["samples-lost"]["fix"]
    assert "--realtime" in fix and "--buffer-size" in fix


@pytest.mark.slow
def test_realtime_cures_starvation(wisprof, puppet, realtime_allowed):
    recording = record_hog(wisprof, puppet, "--realtime", "20")
    assert recording.summary["lost"] == 0
    assert_ended_cleanly(recording, 0.6)


def test_command_does_not_inherit_realtime_priority(wisprof, realtime_allowed):
    assert "SCHED_OTHER" in wisprof.run("record", "--realtime", "20", "--", "sh", "-c", "chrt -p $$").stdout


def test_realtime_without_the_right_says_so(as_user):
    result = as_user.run("record", "--realtime", "20", "--", "true", prefix=["prlimit", "--rtprio=0"], status=125)
    assert "real-time" in result.stderr or "--realtime" in result.stderr
