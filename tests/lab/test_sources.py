"""The choice between the PMU and the clock, on boards whose PMU works and on boards where it does not."""

import pytest

from support import folded

SPIN = "./chains 0.3 recursion"

PMU_FINDINGS = {"no-pmu", "pmu-no-interrupt", "counters-gated"}

BROKEN_PMUS = [("no-pmu-node", "no-pmu"), ("no-irq", "pmu-no-interrupt"), ("wrong-irq", "pmu-no-interrupt")]


def measured(recording):
    return recording.summary["source"], recording.summary["event"]


def assert_profile_of_spin(recording):
    stacks = recording.stacks()
    assert recording.summary["samples"] > 100
    assert folded.share(stacks, lambda stack: "spin" in stack) > 0.75, folded.describe(stacks)


@pytest.fixture
def with_chains(board):
    def prepare(fault=None):
        station = board("arm64-virt", fault)
        station.install("chains.c")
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
def test_32_bit_boards_get_the_best_source_and_report_on_the_spot(board, name, source):
    station = board(name)
    station.install("chains.c")
    recording = station.record(f"-- {SPIN}")
    assert recording.summary["source"] == source
    assert bool(PMU_FINDINGS & set(recording.findings)) == (source == "clock")
    assert_profile_of_spin(recording)
    assert "spin" in station.run("wisprof report").stdout
    assert station.run("wisprof export --format folded").stdout == recording.folded()
