"""What goes wrong during a run, and counters that are polled because they never interrupt."""

import pytest

TRUE_SHARES = {"first": 0.5, "second": 0.3, "third": 0.2}

# The interrupt controller's registers that disable and enable the PMU's interrupt on the CPU that writes them.
SILENCE = "devmem 0x08000180 32 0x800000"
RESTORE = "devmem 0x08000100 32 0x800000"
CPU_1 = "/sys/devices/system/cpu/cpu1/online"


def assert_true_shares(recording, *arguments):
    weights = {row["function"]: row["self_weight"] for row in recording.json(*arguments)["rows"]}
    total = sum(weights[name] for name in TRUE_SHARES)
    assert {name: weights[name] / total for name in TRUE_SHARES} == pytest.approx(TRUE_SHARES, abs=0.05)
    return total


def with_phases(station):
    station.install("phases.c", "-pthread")
    return station


@pytest.fixture
def breakable(arm64):
    yield with_phases(arm64)
    arm64.run(RESTORE)


@pytest.mark.parametrize("flags", ["", "-e cycles:u -c 2000000", "-a --stacks none"])
def test_clock_takes_over_when_the_interrupt_dies_and_the_shares_stay_true(breakable, flags):
    recording = breakable.record(f"{flags} -- ./phases 90 '{SILENCE}'")
    before, after = recording.summary["sources"]
    assert (before["source"], after["source"], after["event"]) == ("pmu", "clock", "cpu-clock")
    assert 0 < before["to"] == after["from"] < after["to"]
    assert recording.findings["pmu-no-interrupt"]["cpus"] == [0]
    assert "[pmu-no-interrupt]" in recording.result.stderr
    assert "CPU time stands in" in recording.text()
    assert_true_shares(recording)


@pytest.mark.parametrize("flags", ["--strict -e cycles", "-e instructions -c 1000000"])
def test_what_may_not_be_replaced_is_reported_as_missing(breakable, flags):
    recording = breakable.record(f"{flags} -- ./phases 30 '{SILENCE}'")
    assert [source["source"] for source in recording.summary["sources"]] == ["pmu"]
    assert "missing" in recording.findings["pmu-no-interrupt"]["consequence"]


def test_sleep_and_short_threads_raise_no_alarm(arm64):
    arm64.install("chains.c")
    recording = arm64.record("-c 100000000 -- sh -c './chains 0.5 threads children; sleep 1; ./chains 0.3 alloca'")
    assert [source["source"] for source in recording.summary["sources"]] == ["pmu"]


def test_period_that_could_freeze_the_board_is_raised(arm64):
    recording = with_phases(arm64).record("-e cycles -c 500 --stacks none -- ./phases 2")
    assert "period of 100000" in recording.result.stderr and "throttled" in recording.findings
    assert recording.summary["weight"] >= 100000 * recording.summary["samples"] > 0


@pytest.mark.parametrize("user, flags", [(None, ""), (None, "-a"), ("user", "")])
def test_counter_with_a_wrong_interrupt_is_polled(board, user, flags):
    """root polls whole CPUs, and an ordinary user each thread."""
    station = with_phases(board("arm64-virt", "wrong-irq"))
    station.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    rounds = 40
    recording = station.record(f"-e instructions,instructions:u {flags} -- ./phases {rounds}", user=user)
    assert (recording.summary["source"], recording.summary["event"]) == ("pmu-polled", "instructions")
    assert "pmu-no-interrupt" in recording.findings
    assert recording.summary["whole_stacks"] > 0.9 * recording.summary["samples"]
    assert_true_shares(recording)
    # The kernel's instructions include those that take the samples, and a whole CPU's also those of the recorder.
    counted = assert_true_shares(recording, "-e", "instructions:u") / (3 * 10 * rounds * 2**18)
    assert 0.95 < counted < (1.05 if user else 1.15)


def test_polling_of_whole_cpus_leaves_out_other_programs(board):
    station = with_phases(board("arm64-virt", "wrong-irq"))
    rival = int(station.run("cp phases rival; ./rival 100000 >/dev/null 2>&1 & echo $!").stdout)
    recording = station.record("--source pmu-polled -e cycles,instructions -- ./phases 20")
    station.run(f"kill {rival}")
    for event in ("cycles", "instructions"):
        assert {row["process"] for row in recording.json("-e", event, "--by", "process")["rows"]} == {"phases"}
        assert_true_shares(recording, "-e", event)


@pytest.fixture
def two_cpus(board):
    station = with_phases(board("arm64-smp"))
    yield station
    station.run(f"echo 1 >{CPU_1}")


@pytest.mark.parametrize("flags, starts_online", [("-a", True), ("-a --source clock", False), ("", False)])
def test_cpu_that_comes_back_is_sampled(two_cpus, flags, starts_online):
    two_cpus.install("split.c")
    two_cpus.run(f"echo {int(starts_online)} >{CPU_1}")
    # This board runs in real time, so a busy host can hold the recorder up for a whole run of split.
    is_named = "wisprof report --cpu 1 2>&1 | grep -q heavy"
    until_seen = f"for try in $(seq 20); do taskset 2 ./split; if {is_named}; then break; fi; done"
    script = f"echo 0 >{CPU_1}; echo 1 >{CPU_1}; {until_seen}; for run in 1 2 3; do taskset 2 ./split; done"
    recording = two_cpus.record(f"{flags} -F 250 --buffer-size 32M -- sh -ec '{script}'")
    samples = {row["function"]: row["self"] for row in recording.json("--cpu", "1")["rows"]}
    assert samples["heavy"] > 20
    if flags:
        assert [1] in [finding.get("cpus") for finding in recording.summary["findings"]]
