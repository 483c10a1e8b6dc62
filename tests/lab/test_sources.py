"""The choice between the PMU and the clock, on boards whose PMU works and on boards where it does not."""

import pytest

from support import folded

SPIN = "./chains 0.5 recursion"
# Any board has this, whatever its architecture. About a second.
SHELL_LOOP = "sh -c 'i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done'"

PMU_FINDINGS = {"no-pmu", "pmu-no-interrupt", "counters-gated"}

BROKEN_PMUS = [("no-pmu-node", "no-pmu"), ("no-irq", "pmu-no-interrupt"), ("wrong-irq", "pmu-no-interrupt")]


def measured(recording):
    return recording.summary["source"], recording.summary["event"]


def assert_profile_of_spin(recording):
    stacks = recording.stacks()
    assert recording.summary["samples"] > 100
    assert folded.share(stacks, lambda stack: "spin" in stack) > 0.75, folded.describe(stacks)


@pytest.fixture
def with_chains(board, arm64_program):
    def prepare(fault=None):
        station = board("arm64-virt", fault)
        station.put(arm64_program("chains.c"))
        return station

    return prepare


@pytest.mark.parametrize("flags", ["", "--strict -e cycles", "-e cycles -c 1000000"])
def test_cycles_are_used_where_they_work(with_chains, flags):
    recording = with_chains().record(f"{flags} -- {SPIN}")
    assert measured(recording) == ("pmu", "cycles")
    assert not PMU_FINDINGS & set(recording.findings)
    assert_profile_of_spin(recording)


def test_raw_event_is_sampled(with_chains):
    cycles_by_number = "r11"
    recording = with_chains().record(f"-e {cycles_by_number} -c 1000000 -- {SPIN}")
    assert measured(recording) == ("pmu", cycles_by_number)
    assert_profile_of_spin(recording)


def test_clock_can_be_chosen_over_a_working_pmu(with_chains):
    recording = with_chains().record(f"--source clock -- {SPIN}")
    assert measured(recording) == ("clock", "cpu-clock")
    assert not PMU_FINDINGS & set(recording.findings)
    assert_profile_of_spin(recording)


@pytest.mark.parametrize("fault, finding", BROKEN_PMUS)
@pytest.mark.parametrize("flags", ["", "-e cycles"])
def test_clock_stands_in_for_a_broken_pmu_and_says_why(with_chains, flags, fault, finding):
    recording = with_chains(fault).record(f"{flags} -- {SPIN}")
    assert measured(recording) == ("clock", "cpu-clock")
    assert PMU_FINDINGS & set(recording.findings) == {finding}
    assert f"[{finding}]" in recording.result.stderr
    assert_profile_of_spin(recording)


@pytest.mark.parametrize("fault, finding", BROKEN_PMUS)
def test_strict_refuses_the_stand_in(board, fault, finding):
    station = board("arm64-virt", fault)
    assert f"[{finding}]" in station.run("wisprof record --strict -e cycles -- touch ran", status=125).stderr
    station.run("test ! -e ran")


def test_no_other_event_is_replaced(board):
    board("arm64-virt", "no-pmu-node").run("wisprof record -e instructions -- true", status=125)


@pytest.mark.parametrize("name, source", [("armhf-virt", "pmu"), ("cortex-a8", "clock"), ("armv6", "clock")])
def test_32_bit_boards_get_a_flat_profile(board, name, source):
    recording = board(name).record(f"--stacks none -- {SHELL_LOOP}")
    assert recording.summary["source"] == source
    assert bool(PMU_FINDINGS & set(recording.findings)) == (source == "clock")
    assert recording.json("--by", "image")["rows"][0]["image"] == "busybox"
