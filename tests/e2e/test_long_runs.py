"""Rotation, the flight recorder, pauses, markers, and -p NAME."""

import os
import signal
import time

import pytest

from support.puppet import wait_until
from support.waits import longest_waits, marker_times, measured_stalls
from support.wisprof import about

pytestmark = pytest.mark.sanitize

CLOCK = ("--source", "clock")


@pytest.fixture(scope="module")
def stalls(program):
    return program("stalls.c")


@pytest.fixture
def busy(stalls):
    return lambda seconds: ("--", stalls, "nap", seconds * 1000, 0, 1)


def series(wisprof):
    return [wisprof.recording(path.name) for path in sorted(wisprof.folder.glob("profile.0*.wisp"))]


def test_rotated_files_are_whole_and_lose_no_sample(wisprof, busy):
    told = wisprof.run("record", *CLOCK, "--rotate-time", 0.2, *busy(1)).stderr
    files = series(wisprof)
    reports = [each.json(status=None) for each in files]
    assert len(files) >= 4 and f"{sum(report['samples'] for report in reports):,} samples" in told
    assert not {finding["id"] for report in reports for finding in report["findings"]} & {
        "truncated-file",
        "damaged-file",
    }
    starts = [int(report["properties"]["start.monotonic"]) for report in reports]
    assert [later - earlier for earlier, later in zip(starts, starts[1:])] == [
        each["duration"] for each in reports[:-1]
    ]
    assert files[2].total("work") > 0

    (wisprof.folder / "all.wisp").write_bytes(b"".join(each.path.read_bytes() for each in files))
    joined = wisprof.recording("all.wisp")
    assert joined.summary["samples"] == sum(report["samples"] for report in reports)
    assert joined.summary["duration"] == sum(report["duration"] for report in reports)
    assert "damaged-file" not in joined.findings


def test_a_wait_keeps_its_length_across_files(wisprof, stalls):
    result = wisprof.run(
        "record", "--wall", "--no-wakers", "--rotate-time", 0.2, "--", stalls, "play", 1, "lock", 0.1, 700
    )
    waits = [
        wait
        for each in series(wisprof)
        for wait in each.json("--waits", status=None)["waits"]
        if "mix" in wait["stack"]
    ]
    assert len(waits) >= 3 and [wait["ended"] for wait in waits].count(True) == 1
    assert waits[-1]["length"] == pytest.approx(measured_stalls(result.stdout)["lock"], rel=0.1)
    assert sum(wait["to"] - wait["from"] for wait in waits) == pytest.approx(waits[-1]["length"], abs=10_000)


def test_the_cap_holds_across_runs_and_spares_other_files(wisprof, busy):
    others = [
        wisprof.folder / name for name in ("profile.wisp", "profile.7.wisp", "profile.000001.wisp.gz", "x.000001.wisp")
    ]
    for path in (*others, wisprof.folder / "profile.000040.wisp"):
        path.write_text("kept")
    wisprof.run("record", *CLOCK, "--rotate-time", 0.1, "--keep", 2, *busy(0.6))
    numbers = [int(each.path.name.split(".")[1]) for each in series(wisprof)]
    assert numbers == [numbers[0], numbers[0] + 1] and numbers[0] > 41
    assert [path.read_text() for path in others] == ["kept"] * len(others)


def test_rotation_by_size_with_a_cap_on_size(wisprof, busy):
    sizes = ("--rotate-size", "1M", "--keep-size", "4M")
    recorder = wisprof.start("record", *CLOCK, "--stacks", "raw", *sizes, *busy(60))
    wait_until(lambda: any(wisprof.folder.glob("profile.00000[6-9].wisp")), "there is a sixth file")
    recorder.terminate()
    wisprof.finish(recorder, status=None)
    files = series(wisprof)
    assert len(files) > 1 and files[0].path.name != "profile.000001.wisp"
    assert all(each.path.stat().st_size >= 1 << 20 for each in files[:-1])
    assert sum(each.path.stat().st_size for each in files) <= 4 << 20


def test_the_flight_recorder_keeps_only_the_end_and_goes_on_after_a_signal(wisprof, stalls):
    target = wisprof.spawn(stalls, "nap", 60_000, 0, 1)
    recorder = wisprof.start("record", *CLOCK, "--flight", 0.4, "--after", 0.2, "-p", target.pid)
    assert "kill -USR2" in recorder.stderr.readline()
    time.sleep(1.2)
    assert not (wisprof.folder / "profile.wisp").exists()
    recorder.send_signal(signal.SIGUSR2)
    recording = wisprof.recording(result=wisprof.finish(recorder))
    trigger = marker_times(recording)["[trigger] SIGUSR2"]
    assert 0.4e9 <= trigger < 1.1e9 and recording.summary["duration"] >= trigger + 0.2e9
    assert recording.total("work") > 0 and not {"truncated-file", "damaged-file"} & set(recording.findings)


def test_each_long_wait_of_the_chosen_thread_gets_a_file(wisprof, stalls):
    trigger = ("--no-wakers", "--flight", 0.3, "--after", 0, "--trigger-thread", "audio", "--trigger-wait", "300ms")
    wisprof.run("record", *trigger, "--keep", 5, "--", stalls, "play", 2.2, "lock", 0.1, 350, "lock", 1.4, 350)
    assert len(series(wisprof)) == 2
    for catch in series(wisprof):
        assert "mix" in longest_waits(catch, "--thread", "audio")[0]["stack"]


def test_a_trigger_late_in_a_catch_gets_its_own(wisprof):
    trigger = ("--no-wakers", "--trigger-thread", "sleep", "--trigger-wait", 0.6, "--after", 1.5, "--keep", 5)
    wisprof.run("record", *trigger, "--", "sh", "-c", "sleep 1; sleep 3")
    first, second = series(wisprof)
    assert second.summary["duration"] >= second.summary["markers"][1]["time"] + 1.5e9 > first.summary["duration"]


def test_a_catch_ends_before_its_trigger_is_pushed_out(wisprof, busy):
    flight = ("--stacks", "raw", "--flight", 1, "--flight-size", "16M", "--after", 600)
    recorder = wisprof.start("record", *CLOCK, *flight, *busy(60))
    assert "kill -USR2" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGUSR2)
    assert "was triggered" in recorder.stderr.readline()
    next(line for line in recorder.stderr if "the recording is over" in line)
    recording = wisprof.recording()
    assert "[trigger] SIGUSR2" in marker_times(recording) and "sooner" in recording.findings["too-short"]["consequence"]


def test_runs_without_a_catch_or_a_command_delete_nothing(wisprof):
    flight = ("record", "--no-wakers", "--trigger-wait", 0.4, "--after", 0, "--keep", 1, "--")
    assert "was triggered" in wisprof.run(*flight, "sleep", 0.45).stderr
    (catch,) = series(wisprof)
    assert "no file was added" in wisprof.run("record", *CLOCK, "--flight", 1, "--keep", 1, "--", "true").stderr
    wisprof.run("record", *CLOCK, "--rotate-time", 1, "--keep", 1, "--", "./typo", status=127)
    assert [each.path for each in series(wisprof)] == [catch.path]


def test_a_catch_has_all_the_time_before_a_trigger_that_was_noticed_late(wisprof):
    flight = ("--no-wakers", "--flight", 0.2, "--trigger-wait", 0.9, "--after", 0)
    recording = wisprof.record(*flight, "--", "sleep", 1.5)
    assert 0.2e9 <= marker_times(recording)["[trigger] sleep has waited for 900 ms"] < 0.9e9


def test_a_wait_counts_towards_a_trigger_only_after_a_pause(wisprof):
    recording = wisprof.record("--no-wakers", "--delay", 0.5, "--trigger-wait", 0.2, "--after", 0, "--", "sleep", 1.5)
    times = marker_times(recording)
    assert times["[trigger] sleep has waited for 200 ms"] == times["[resumed]"] + 0.2e9


def test_a_trigger_that_cannot_fire_is_explained(wisprof, stalls):
    recording = wisprof.record(
        "--no-wakers", "--trigger-thread", "adio", "--trigger-wait", 1, "--", stalls, "play", 0.1
    )
    assert "'adio'" in recording.findings["no-match"]["message"] and "nothing triggered" in recording.result.stderr


def test_the_flight_recorder_keeps_within_its_memory(wisprof, busy):
    recording = wisprof.record(*CLOCK, "--stacks", "raw", "--flight", 60, "--flight-size", "4M", *busy(1.5))
    assert "raise --flight-size" in recording.findings["too-short"]["fix"]
    assert recording.summary["duration"] < 1.4e9


@pytest.mark.parametrize("source", ["clock", "ptrace"])
def test_nothing_is_recorded_during_a_pause(wisprof, record_puppet, source):
    puppet = record_puppet("--source", source, "--paused", "-q")

    def toggle(marker):
        puppet.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: marker in marker_times(wisprof.recording()), "it has its marker")

    puppet.do("work 0.2")
    toggle("[resumed]")
    puppet.do("work 0.3")
    toggle("[paused]")
    puppet.do("work 0.2")
    recording = wisprof.recording(result=wisprof.finish(puppet.process))
    assert recording.summary["weight"] / 1e9 == about(0.3)
    assert "too-short" not in recording.findings


def test_a_delay_leaves_out_the_start_of_a_wait_too(wisprof):
    recording = wisprof.record("--wall", "--no-wakers", "--delay", 0.3, "--", "sleep", 0.8)
    resumed = marker_times(recording)["[resumed]"]
    wait = longest_waits(recording)[0]
    assert resumed >= 0.3e9 and wait["length"] >= 0.79e9
    assert recording.summary["states"]["blocked"] == pytest.approx(wait["to"] - resumed, rel=0.05)


def test_markers_bound_a_report(wisprof, stalls, program):
    outer, inner = (f"{path} nap 100 0 1" for path in (stalls, program("stalls.c", name="inner")))
    script = f"{outer}; echo load >m; sleep 0.1; {inner}; echo loaded >m; sleep 0.1; {outer}"
    recording = wisprof.record(*CLOCK, "--markers", "m", "--", "sh", "-c", script)
    assert not (wisprof.folder / "m").exists()
    processes = {row["process"] for row in recording.json("--by", "process", "--from", "load", "--to", "load")["rows"]}
    assert "inner" in processes and "stalls" not in processes
    assert "did you mean 'load'" in recording.report("--from", "lod", status=1).stderr

    origin = int(recording.summary["properties"]["start.monotonic"])
    start, end = ((origin + marker_times(recording)[text]) / 1e9 for text in ("load", "loaded"))
    by_clock = recording.json("--clock", "monotonic", "--time", f"{start:.9f}..{end:.9f}")
    assert by_clock["samples"] == recording.json("--from", "load", "--to", "loaded")["samples"]


def test_markers_are_read_as_people_write_them(wisprof):
    text = "\ufeffone\r\n\r\n  two words \n\x1b[2Jthree\n" + "x" * 5000 + "\nlast"
    (wisprof.folder / "text").write_text(text, newline="")
    recording = wisprof.record("--markers", "m", "--", "sh", "-c", "cat text >m")
    assert list(marker_times(recording)) == ["one", "two words", "\x1b[2Jthree", "x" * 255, "last"]
    listing = recording.report("--markers", "--clock", "journal", status=None, env={**os.environ, "TZ": "UTC"}).stdout
    when = (int(recording.json(status=None)["properties"]["start.realtime"]) + marker_times(recording)["one"]) // 1000
    assert listing.startswith(
        time.strftime("%b %d %H:%M:%S", time.gmtime(when // 10**6)) + f".{when % 10**6:06} one\n"
    )
    assert "\x1b" not in listing


def test_a_flood_of_markers_is_kept_and_a_late_writer_is_not_held_up(wisprof):
    recording = wisprof.record("--markers", "m", "--", "sh", "-c", "seq 30000 >m")
    assert len(marker_times(recording)) == 30000
    wisprof.record("--markers", "m", "-d", 0.1, "--", "sh", "-c", "sleep 0.3; seq 100000 >m")


def test_a_process_is_awaited_by_name(wisprof, program):
    name = f"awaited-for-long-{os.getpid()}"
    binary = program("stalls.c", name=name)
    recorder = wisprof.start("record", *CLOCK, "-p", name, "-d", 0.3)
    assert f"waiting for a process called {name}" in recorder.stderr.readline()
    first = wisprof.spawn(binary, "nap", 60_000, 0, 1)
    recording = wisprof.recording(result=wisprof.finish(recorder))
    assert [row["pid"] for row in recording.json("--by", "process")["rows"]] == [first.pid]
    wisprof.spawn(binary, "deadlock").stdout.readline()
    assert "2 processes are called" in wisprof.run("stat", "-p", name, status=125).stderr


def test_a_trigger_does_not_end_the_wait_for_a_process(wisprof, program):
    name = f"late-{os.getpid()}"
    recorder = wisprof.start("record", *CLOCK, "-p", name, "--flight", 1, "--after", 0.1)
    assert "waiting for a process" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGUSR1)
    recorder.send_signal(signal.SIGUSR2)
    wisprof.spawn(program("stalls.c", name=name), "nap", 60_000, 0, 1)
    next(line for line in recorder.stderr if "the flight recorder is on" in line)
    recorder.send_signal(signal.SIGUSR2)
    assert list(marker_times(wisprof.recording(result=wisprof.finish(recorder)))) == ["[trigger] SIGUSR2"]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--keep 3", "need --rotate-time"),
        ("--after 1", "add --flight"),
        ("--flight 1 --rotate-time 1", "does not rotate"),
        ("--trigger-thread audio", "needs --trigger-wait"),
        ("--trigger-wait 0", "more than 0"),
        ("--rotate-time 1 -o -", "need a name"),
        ("--rotate-time 1 -o ./", "need a name"),
        ("--rotate-time 1 -o missing/x.wisp", "cannot create missing/x.000001.wisp"),
        ("--flight 0.01", "at least 0.1"),
        ("--no-wakers", "is for --wall"),
        ("--wall --source pmu", "clock or ptrace"),
        ("--markers .", "no FIFO"),
    ],
)
def test_options_that_do_not_fit_are_refused(wisprof, flags, message):
    assert message in wisprof.run("record", *flags.split(), "--", "true", status=125).stderr
    assert list(wisprof.folder.iterdir()) == []
