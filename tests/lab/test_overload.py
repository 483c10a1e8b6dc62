"""A rate that the kernel or the recorder cannot bear is lowered, with a finding, and the shares stay true."""

import pytest

from support.puppet import script

RATE_LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"
TIME_LIMIT = "/proc/sys/kernel/perf_cpu_time_max_percent"
KERNEL_DEFAULT_RATE = 100000


def limit_rate(station, hertz):
    """The kernel takes a limit only while it also limits the time spent on samples."""
    station.run(f"echo 25 >{TIME_LIMIT}; echo {hertz} >{RATE_LIMIT}; echo 0 >{TIME_LIMIT}")


@pytest.fixture
def limited(arm64):
    arm64.install("puppet.c")
    limit_rate(arm64, 500)
    yield arm64
    limit_rate(arm64, KERNEL_DEFAULT_RATE)


def test_frequency_above_the_kernels_limit_is_lowered(limited):
    recording = limited.record("-e cpu-clock:u -F 4000 -- ./puppet", input=script("work 0.4").encode())
    assert "500 Hz" in recording.result.stderr and "throttled" in recording.findings
    assert 100 < recording.total("work") < 250


def test_pauses_by_the_kernel_are_counted_and_shown(limited):
    recording = limited.record("-e cpu-clock:u -c 250000 -- ./puppet", input=script("work 0.4").encode())
    assert recording.summary["throttled"] > 10
    assert "paused" in recording.findings["throttled"]["message"]
    assert "perf_event_max_sample_rate" in recording.findings["throttled"]["fix"]
    assert "[throttled]" in recording.report().stderr + recording.text()


@pytest.mark.parametrize("rate", ["-e cpu-clock -c 1000000", "-e cycles -F 1000"])
def test_overloaded_recorder_lowers_the_rate_and_the_shares_stay_true(arm64, rate):
    """Each shape gets the same CPU time. Deep, changing stacks are too dear to unwind at this rate."""
    arm64.install("chains.c")
    recording = arm64.record(f"{rate} -- ./chains 1 alloca restless")
    assert "lowered the rate" in recording.findings["throttled"]["message"]
    assert "[throttled]" in recording.result.stderr
    assert recording.summary["lost"] == 0
    assert recording.total("run_restless") < 0.8 * recording.total("run_alloca")
    assert recording.seconds("run_restless") == pytest.approx(recording.seconds("run_alloca"), rel=0.04)


def test_full_rate_returns_when_the_load_has_passed(arm64):
    arm64.install("chains.c")
    recording = arm64.record("-e cpu-clock:u -- ./chains 1 restless alloca alloca tail_calls")
    assert "throttled" in recording.findings
    assert recording.total("run_tail_calls") > 900
