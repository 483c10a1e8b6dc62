"""The doctor and the choice of a source, on boards whose PMU works and on boards where it does not."""

import json

import pytest

from lab.initramfs import USER
from lab.test_watch import RESTORE, SILENCE
from support import folded
from support.marks import exhaustive
from support.puppet import script
from support.wisprof import findings

SPIN = "./chains 0.3 recursion"

PMU_FINDINGS = {"no-pmu", "pmu-no-interrupt", "counters-gated"}

# The board, its fault, the finding and its CPUs.
BROKEN_PMUS = [
    ("arm64-virt", "no-pmu-node", "no-pmu", None),
    ("arm64-virt", "no-irq", "pmu-no-interrupt", [0]),
    ("arm64-virt", "wrong-irq", "pmu-no-interrupt", [0]),
    ("cortex-a8", None, "counters-gated", [0]),
]

TREE = "/sys/firmware/devicetree/base"


def measured(recording):
    return recording.summary["source"], recording.summary["event"]


def assert_profile_of_spin(recording):
    stacks = recording.stacks()
    assert recording.summary["samples"] > 100
    assert folded.share(stacks, lambda stack: "spin" in stack) > 0.75, folded.describe(stacks)


def doctor(station, **options):
    return json.loads(station.run("wisprof doctor --json", **options).stdout)


def blamed_cpus(report):
    """For each finding about the PMU."""
    return {name: finding.get("cpus") for name, finding in findings(report).items() if name in PMU_FINDINGS}


def assert_true_profile_twice(station, blame, command="./split"):
    station.install("split.c")
    for flags in ("", "-e cycles"):
        diagnosis = doctor(station)
        assert (diagnosis["source"], blamed_cpus(diagnosis)) == ("clock", blame)

        recording = station.record(f"{flags} -F 499 -- {command}")
        assert (*measured(recording), blamed_cpus(recording.summary)) == ("clock", "cpu-clock", blame)
        assert all(f"[{name}]" in recording.result.stderr for name in blame)
        truth = {name: float(seconds) for name, seconds in map(str.split, recording.result.stdout.splitlines())}
        assert len(truth) == 3
        whole = sum(map(recording.seconds, truth))
        for name, seconds in truth.items():
            assert recording.seconds(name) / whole == pytest.approx(seconds / sum(truth.values()), abs=0.05), name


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


@pytest.mark.parametrize("name, cpus", [("arm64-virt", [0]), ("arm64-smp", [0, 1])])
def test_healthy_board_gets_no_alarm(board, name, cpus):
    station = board(name)
    settings = "grep -r . /proc/sys/kernel/perf_* /proc/sys/kernel/kptr_restrict /proc/mounts"
    before = station.run(settings).stdout
    diagnosis = doctor(station)
    assert (diagnosis["source"], diagnosis["findings"]) == ("pmu", [])
    assert [(core["name"], core["cpus"]) for core in diagnosis["cores"]] == [("Cortex-A53", cpus)]
    assert [(trial["cpus"], trial["overflows"], trial["after_idle"]) for trial in diagnosis["trials"]] == [
        (cpus, "interrupt", "interrupt")
    ]
    assert station.run(settings).stdout == before
    station.run("for run in 1 2 3 4 5; do wisprof record --strict -e cycles -- true; done")


@pytest.mark.parametrize("name, fault, finding, cpus", BROKEN_PMUS)
def test_clock_stands_in_for_a_broken_pmu_and_says_why(board, name, fault, finding, cpus):
    assert_true_profile_twice(board(name, fault), {finding: cpus})


def test_interrupt_on_one_cpu_only(board):
    """This board follows the host's clock, so the run is long enough to dwarf a stall of the host."""
    station = board("arm64-smp")
    station.run(f"taskset 2 {SILENCE}")
    try:
        assert_true_profile_twice(station, {"pmu-no-interrupt": [1]}, "taskset 2 ./split 100")
    finally:
        station.run(f"taskset 2 {RESTORE}")
    station.run("wisprof record --strict -e cycles -- true")


def test_counters_are_not_sampled_where_cpus_share_one_interrupt(board):
    """The device tree is covered with one that says so. The PMU itself works, so a trial would raise its interrupt."""
    station = board("arm64-smp")
    interrupts = "grep arm-pmu /proc/interrupts"
    before = station.run(interrupts).stdout
    station.run(r"printf '\0\0\0\0\0\0\0\136\0\0\0\4' >spi-94; " f"mount --bind spi-94 {TREE}/pmu/interrupts")
    try:
        diagnosis = doctor(station)
        assert (diagnosis["source"], blamed_cpus(diagnosis)) == ("clock", {"pmu-no-interrupt": [0, 1]})
        assert "could hang" in station.run("wisprof record -- true").stderr
        station.run("wisprof record --source pmu -- true", status=125)
    finally:
        station.run(f"umount {TREE}/pmu/interrupts")
    assert station.run(interrupts).stdout == before


@pytest.mark.parametrize("name, fault, finding, cpus", BROKEN_PMUS)
def test_strict_and_a_forced_source_refuse_the_stand_in(board, name, fault, finding, cpus):
    station = board(name, fault)
    for flags in ("--strict -e cycles", "--source pmu"):
        assert f"[{finding}]" in station.run(f"wisprof record {flags} -- touch ran", status=125).stderr
    station.run("test ! -e ran")


@pytest.mark.parametrize(
    "name, fault, event, finding",
    [
        ("arm64-virt", "no-pmu-node", "instructions", "event-unsupported"),
        ("arm64-virt", None, "cache-misses", "event-unsupported"),
        ("armhf-virt", None, "cache-misses", "counters-gated"),
        ("cortex-a8", None, "r57", "counters-gated"),
        exhaustive("armv6", None, "instructions", "counters-gated"),
    ],
)
def test_no_other_event_is_replaced(board, name, fault, event, finding):
    station = board(name, fault)
    assert f"[{finding}]" in station.run(f"wisprof record -e {event} -- touch ran", status=125).stderr
    station.run("test ! -e ran")


def test_gated_event_counters_leave_what_does_count(board):
    """Under -icount, instructions count on this board. Branches stay at 0."""
    station = board("armhf-virt")
    diagnosis = doctor(station)
    assert (diagnosis["source"], blamed_cpus(diagnosis)) == ("pmu", {"counters-gated": [0]})
    station.run("wisprof record -e instructions -- true")


def test_screen_names_every_fault_and_the_fix_for_the_soc(board):
    screen = board("armv6").run("wisprof doctor").stdout
    for part in ("ARM1176", "source clock", "[counters-gated]", "[pmu-no-interrupt]", "on this Raspberry Pi 1"):
        assert part in screen
    assert len(screen.splitlines()) <= 24


def test_modes_are_filtered_afterwards_where_the_counters_cannot(board):
    """This board's Cortex-A15 is driven as a Cortex-A8, for which the kernel refuses to leave out a mode."""
    station = board("armhf-oprofile")
    station.install("puppet.c")
    work = script("work 0.15", "kernel 0.15").encode()
    assert [trial["modes"] for trial in doctor(station)["trials"]] == ["only together"]

    recording = station.record("-e cycles:u,cycles:k -c 2000000 --stacks none -- ./puppet", input=work)
    assert recording.summary["source"] == "pmu"
    for event, in_kernel in (("cycles:u", False), ("cycles:k", True)):
        report = recording.json("-e", event, "--by", "image")
        assert {row["image"] == "[kernel]" for row in report["rows"] if row["self"]} == {in_kernel}
        assert report["samples"] > 30

    station.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    recording = station.record("-- ./puppet", "user.wisp", user=USER, input=work)
    assert recording.summary["source"] == "clock" and recording.total("work") > 40
    assert "perf_event_paranoid=1" in recording.findings["event-unsupported"]["fix"]


@pytest.mark.parametrize("fault, finding", [("no-pmu-node", "no-pmu"), ("no-irq", "pmu-no-interrupt")])
def test_user_who_may_try_nothing_is_told_what_the_files_show(board, fault, finding):
    diagnosis = doctor(board("arm64-virt", fault), user=USER)
    assert (diagnosis["source"], set(findings(diagnosis))) == ("ptrace", {"not-permitted", finding})


@pytest.mark.parametrize("name, source", [("armhf-virt", "pmu"), ("cortex-a8", "clock"), ("armv6", "clock")])
def test_32_bit_boards_get_the_best_source_and_report_on_the_spot(board, name, source):
    station = board(name)
    station.install("chains.c")
    recording = station.record(f"-- {SPIN}")
    assert recording.summary["source"] == source
    assert bool(PMU_FINDINGS & set(recording.findings)) == (source == "clock")
    assert_profile_of_spin(recording)
    assert "spin" in station.run("wisprof report").stdout
    assert station.run("wisprof export --format folded").stdout == recording.real_calls()
