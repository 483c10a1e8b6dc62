"""What is sampled, how often, and with what privileges."""

import resource
import signal

import pytest

from support import folded
from support.puppet import Puppet, read_line, script, wait_for_samples
from support.wisprof import about, paranoid_level


@pytest.mark.parametrize("flags", [[], pytest.param(["-F", "4000"], marks=pytest.mark.slow)], ids=["default", "4kHz"])
def test_shares_match_what_the_program_measured(wisprof, program, flags):
    recording = wisprof.record(*flags, "--", program("split.c"))
    measured = {name: float(seconds) for name, seconds in map(str.split, recording.result.stdout.splitlines())}
    assert len(measured) == 3
    rows = {row["function"]: row for row in recording.summary["rows"]}
    whole = sum(row["self_weight"] for row in recording.summary["rows"])
    for name, seconds in measured.items():
        assert rows[name]["total_weight"] / whole == pytest.approx(seconds / sum(measured.values()), abs=0.02), name


def test_default_is_cycles_or_else_the_clock_with_a_finding(wisprof, puppet):
    recording = wisprof.record("--", puppet, input=script("work 0.3"))
    summary = recording.summary
    assert (summary["source"], summary["event"]) in (("pmu", "cycles"), ("clock", "cpu-clock"))
    assert recording.total("work") == about(300)

    asked = wisprof.record("-e", "cycles", "--", puppet, input=script("work 0.1"))
    assert asked.summary["event"] == summary["event"]
    excuses = {"no-pmu", "pmu-no-interrupt", "counters-gated"} & set(asked.findings)
    assert bool(excuses) == (summary["source"] == "clock")


@pytest.mark.parametrize(
    "flags, samples",
    [
        (["--source", "clock", "-F", "250"], 100),
        (["--source", "clock", "-F", "3000"], 1200),
        (["-e", "cpu-clock", "-c", "2000000"], 200),
        (["-e", "task-clock", "-c", "500000"], 800),
    ],
    ids=["250Hz", "3kHz", "2ms", "500us"],
)
def test_rate(wisprof, puppet, flags, samples):
    recording = wisprof.record(*flags, "--", puppet, input=script("work 0.4"))
    assert recording.total("work") == about(samples)
    assert recording.seconds("work") == about(0.4)


def test_period_counts_events(wisprof, puppet):
    recording = wisprof.record("-e", "page-faults", "-c", "10", "--", puppet, input=script("faults 3000"))
    assert recording.summary["event"] == "page-faults"
    hottest = recording.summary["rows"][0]
    assert hottest["function"] == "touch_pages"
    assert hottest["self"] == pytest.approx(300, abs=5)
    assert hottest["self_weight"] == 10 * hottest["self"]


@pytest.mark.sanitize
def test_several_events_stay_apart(wisprof, puppet):
    recording = wisprof.record(
        "-e", "cpu-clock", "-e", "page-faults", "--", puppet, input=script("work 0.5", "faults 4000")
    )
    counts = {entry["event"]: entry["samples"] for entry in recording.summary["events"]}
    assert list(counts) == ["cpu-clock", "page-faults"]
    assert recording.summary["event"] == "cpu-clock"
    for event, hottest in (("cpu-clock", "work"), ("page-faults", "touch_pages")):
        report = recording.json("-e", event)
        assert (report["event"], report["samples"], report["rows"][0]["function"]) == (event, counts[event], hottest)
        assert sum(row["self"] for row in recording.json("-e", event, "--by", "thread")["rows"]) == counts[event]
    # It first reads its clock here, which faults on as many pages as the kernel's clock has. It can fault once itself.
    in_work = folded.through(recording.stacks("-e", "page-faults"), "work")
    assert sum(count for stack, count in in_work.items() if stack[-1] == "work") <= 1, in_work


def test_context_switches(wisprof, puppet, kernel_visible):
    recording = wisprof.record("-e", "context-switches", "-c", "1", "--", puppet, input=script("naps 100"))
    assert recording.total("take_naps") == about(100)


@pytest.mark.parametrize("suffix, seen, unseen", [("u", "puppet", "[kernel]"), ("k", "[kernel]", "puppet")])
def test_event_limited_to_user_or_kernel(wisprof, puppet, kernel_visible, suffix, seen, unseen):
    recording = wisprof.record("-e", f"cpu-clock:{suffix}", "--", puppet, input=script("work 0.15", "kernel 0.15"))
    images = {row["image"]: row["self"] for row in recording.json("--by", "image")["rows"]}
    assert images[seen] == about(150)
    assert images.get(unseen, 0) == 0


def test_stacks_none_keeps_the_leaf_alone(wisprof, puppet):
    recording = wisprof.record("--stacks", "none", "--", puppet, input=script("work 0.2"))
    stacks = recording.stacks("--no-inline")
    assert stacks[("work",)] == about(200), folded.describe(stacks)
    assert {len(stack) for stack in stacks} == {1}
    assert "broken-stacks" not in recording.findings


@pytest.mark.sanitize
def test_stacks_fp_follows_frame_pointers(wisprof, program):
    binary = program("chains.c", "-O0", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables")
    stacks = wisprof.record("--stacks", "fp", "--", binary, "0.3", "recursion").stacks()
    chain = ";".join(["main", "run_recursion", *["recurse"] * 12, "spin"])
    assert folded.share(stacks, lambda stack: chain in ";".join(stack)) > 0.9, folded.describe(stacks)


@pytest.mark.parametrize("size, kibibytes", [("128K", 128), ("1M", 1024)])
def test_buffer_size(wisprof, record_puppet, size, kibibytes):
    running = record_puppet("--buffer-size", size)
    running.do("work 0.05")
    with open(f"/proc/{running.process.pid}/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "[perf_event]" in line]
    wisprof.finish(running.process)
    assert max(int(end, 16) - int(start, 16) for start, end in spans) == kibibytes * 1024 + resource.getpagesize()
    assert wisprof.recording().total("work") > 0


@pytest.mark.sanitize
def test_attach_follows_the_process_until_it_ends(wisprof, puppet):
    target = Puppet(wisprof.spawn(puppet))
    target.do("vdso 0.05")
    recorder = wisprof.start("record", "--source", "clock", "-p", target.pid)
    recording = wisprof.recording()
    wait_for_samples(recording, lambda: target.do("work 0.01"))
    target.do("plt 0.2", "fork 0.2")
    wisprof.finish(target.process)
    wisprof.finish(recorder)

    assert recording.total("read_clock") == 0
    assert recording.seconds("call_through_plt") == about(0.2)
    assert recording.seconds("work_in_child") == about(0.2)
    assert recording.summary["whole_stacks"] >= 0.97 * recording.summary["samples"]
    assert {row["process"] for row in recording.json("--by", "process")["rows"]} == {"puppet"}


@pytest.mark.sanitize
def test_attach_sees_each_new_thread_once(wisprof, program):
    target = wisprof.spawn(program("relay.c"), "0.15")
    assert read_line(target.stdout) == "ready"
    recorder = wisprof.start("record", "--source", "clock", "-p", target.pid)
    recording = wisprof.recording()
    wait_for_samples(recording, lambda: print(file=target.stdin, flush=True))
    workers = [int(line) for line in wisprof.finish(target).stdout.split()]
    wisprof.finish(recorder)

    assert len(workers) == 6
    seconds = {row["tid"]: row["self_weight"] / 1e9 for row in recording.json("--by", "thread")["rows"]}
    assert [seconds.get(tid, 0) for tid in workers] == [about(0.15)] * len(workers)


def test_duration_ends_an_attach_and_spares_the_process(wisprof, puppet):
    target = Puppet(wisprof.spawn(puppet))
    target.send("work 100")
    recording = wisprof.record("--source", "clock", "-p", target.pid, "-d", "0.5")
    assert target.process.poll() is None
    assert 0 < recording.seconds("work") < 0.7
    span = recording.summary["sources"][0]
    assert 0.4e9 < span["to"] - span["from"] < 1e9
    assert "truncated-file" not in recording.findings


def test_duration_limits_the_recording_of_a_command(wisprof, puppet):
    recording = wisprof.record("--source", "clock", "-d", "0.3", "--", puppet, input=script("work 1"), status=None)
    assert recording.result.returncode in (0, 128 + signal.SIGTERM), recording.result.stderr
    assert 0 < recording.seconds("work") < 0.5
    assert "truncated-file" not in recording.findings


@pytest.mark.sanitize
def test_ordinary_user_gets_user_stacks_and_is_told_of_the_rest(as_user, puppet):
    if paranoid_level() < 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    recording = as_user.record("--", puppet, input=script("work 0.3", "kernel 0.05"))
    assert recording.total("work") == about(300)
    assert recording.summary["whole_stacks"] >= 0.97 * recording.summary["samples"]
    assert "[kernel]" not in {row["image"] for row in recording.summary["rows"]}
    assert "perf_event_paranoid" in recording.findings["kernel-hidden"]["fix"]
    assert "[kernel-hidden]" in recording.result.stderr


@pytest.mark.parametrize("flags", [[], ["--buffer-size", "64M"]], ids=["default", "too-big"])
def test_rings_fit_a_tiny_locked_memory_limit(as_user, puppet, flags):
    recording = as_user.record(*flags, "--", puppet, input=script("work 0.2"), prefix=["prlimit", "--memlock=4096"])
    assert recording.total("work") + recording.summary["lost"] == about(200)


@pytest.mark.root
def test_process_of_another_user_is_refused_with_the_fix(wisprof, as_user, puppet):
    target = Puppet(wisprof.spawn(puppet))
    errors = as_user.run("record", "-p", target.pid, "-d", "0.1", status=125).stderr
    assert "[not-permitted]" in errors and "fix:" in errors
