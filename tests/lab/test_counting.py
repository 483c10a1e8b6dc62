"""`stat`, the library and the kernel module on emulated PMUs. Under -icount, instructions count exactly."""

import functools
import json

import pytest

from lab import host, module
from lab.boards import BOARDS
from support.counting import Status, shown, static_library_flags, statuses, values
from support.marks import exhaustive
from support.wisprof import REPOSITORY, findings

ROUNDS = 20_000_000
LOOP = f"start loop={ROUNDS} stop show"
INSTRUCTIONS = pytest.approx(2 * ROUNDS, rel=0.01)
CYCLES = pytest.approx(4 * 2 * ROUNDS, rel=0.01)  # An instruction takes 4 ns, at 1 GHz.
EXAMPLE = str(REPOSITORY / "examples/01_count_region.c")


@functools.lru_cache(maxsize=None)
def library_flags(target):
    host.lean_build(target)
    host.run(REPOSITORY / "dev", "library", target, "-DWISPROF_WERROR=ON")
    return (*static_library_flags(REPOSITORY / "build/library" / target), "-s", "-Wl,--gc-sections")


@pytest.fixture(scope="session")
def built_module(tmp_path_factory):
    return module.build(BOARDS["armhf-virt"], tmp_path_factory.mktemp("module"))


class Counting:
    def __init__(self, station, name):
        self.run, self.put = station.run, station.put
        self.install = lambda source: station.install(source, *library_flags(BOARDS[name].target))
        self.install("region.c")

    def region(self, script, **options):
        return shown(self.run(f"./region {script}", **options).stdout)

    def stat(self, arguments, **options):
        return json.loads(self.run(f"wisprof stat --json {arguments}", **options).stdout)


@pytest.fixture
def counting(board):
    return lambda name, fault=None: Counting(board(name, fault), name)


@pytest.fixture
def with_module(counting, built_module):
    guests = []

    def load(name):
        guests.append(counting(name))
        guests[-1].put(built_module)
        guests[-1].run("insmod wisprof_pmu.ko")
        return guests[-1]

    yield load
    for guest in guests:
        guest.run("rmmod wisprof_pmu", status=None)


@pytest.mark.parametrize("name", ["armhf-virt", "arm64-virt"])
def test_a_known_loop_counts_exactly_through_a_grouped_read_and_stat(counting, name):
    guest = counting(name)
    (table,) = guest.region(f"open=cycles,instructions,page-faults,r57 start pages=1000 stop reset {LOOP}")
    assert (table["backend"], statuses(table)) == ("perf-group-read", [Status.COUNTED] * 4)
    # Its witness counts, so this 0 is a value.
    assert values(table) == {"cycles": CYCLES, "instructions": INSTRUCTIONS, "page-faults": 0, "r57": 0}

    table = guest.stat(f"-e task-clock,cycles,instructions,r57 -- ./region loop={10 * ROUNDS}")
    assert statuses(table) == ["counted"] * 4
    assert values(table)["instructions"] == pytest.approx(20 * ROUNDS, rel=0.01)
    derived = {figure["name"]: figure["value"] for figure in table["derived"]}
    assert [derived["ipc"], derived["ghz"]] == pytest.approx([0.25, 1], rel=0.02)


def test_arm64_reads_counters_in_user_mode_where_the_kernel_allows_it(counting):
    guest = counting("arm64-virt")
    setting = "/proc/sys/kernel/perf_user_access"
    script = f"open=cycles,instructions,page-faults {LOOP} reset start stop show start sleep=20 thread stop show"
    try:
        loop, empty, foreign = shown(guest.run(f"echo 1 >{setting}; ./region {script}").stdout)
    finally:
        guest.run(f"echo 0 >{setting}")
    assert (loop["backend"], statuses(loop)) == ("perf-user-read", [Status.COUNTED] * 3)
    assert values(loop) == {"cycles": CYCLES, "instructions": INSTRUCTIONS, "page-faults": 0}
    assert 0 < values(empty)["instructions"] < values(foreign)["instructions"] < 2 * ROUNDS


def test_more_events_than_counters_are_scaled_and_marked(counting):
    guest = counting("armhf-virt")
    events = ",".join(["instructions"] * 9)
    (from_library,) = guest.region(f"open={events},page-faults start loop={5 * ROUNDS} stop show")
    from_stat = guest.stat(f"-e {events},page-faults -- ./region loop={5 * ROUNDS}")
    assert statuses(from_library) == [Status.ESTIMATED] * 9 + [Status.COUNTED]
    assert statuses(from_stat) == ["estimated"] * 9 + ["counted"]
    for counter in from_library["counters"][:9] + from_stat["counters"][:9]:
        assert counter["value"] == pytest.approx(10 * ROUNDS, rel=0.03)
        assert 0.3 < counter["coverage"] < 0.8
    assert "scaled up" in findings(from_stat)["counter-busy"]["consequence"]


@pytest.mark.parametrize("name", ["armhf-smp", exhaustive("arm64-smp")])
def test_dead_event_counters_beside_live_cycles_give_a_reason_and_never_0(counting, name):
    guest = counting(name)
    table = guest.stat("-e cycles,r57,instructions,r11 -- ./region spin=20")
    assert [value and True for value in values(table).values()] == [True, None, None, True]
    assert statuses(table)[1] == "counters-gated" and set(statuses(table)[1:3]) <= set(findings(table))

    guest.install(EXAMPLE)
    cycles, reason = guest.run("./01_count_region").stdout.split("\n", 1)
    assert int(cycles.removeprefix("cycles: ")) > 1000
    assert all(
        word in reason for word in ("[counters-gated]", "NIDEN", "DBGEN", "debug clock", "no count of r57", "fix:")
    )


def test_the_example_prints_both_counts_on_a_working_pmu(counting):
    guest = counting("armhf-virt")
    guest.install(EXAMPLE)
    cycles, event = guest.run("./01_count_region").stdout.splitlines()
    assert int(cycles.removeprefix("cycles: ")) > 4000 and event == "r57: 0"


@pytest.mark.parametrize("name", ["cortex-a8", exhaustive("armv6")])
def test_a_dead_or_senseless_pmu_gives_no_value(counting, name):
    guest = counting(name)
    table = guest.stat("-e cycles,instructions,r7,page-faults -- ./region spin=20")
    assert statuses(table) == ["counters-gated"] * 3 + ["counted"]
    assert list(values(table).values())[:3] == [None] * 3
    (table,) = guest.region("open=cycles,r7 start spin=20 stop show")
    assert (statuses(table), values(table)) == ([Status.GATED] * 2, {"cycles": None, "r7": None})


def test_the_whole_system_is_counted_by_cpu_and_again_after_hotplug(counting):
    guest = counting("armhf-smp")
    online = "/sys/devices/system/cpu/cpu1/online"
    work = f"echo 0 >{online}; echo 1 >{online}; sleep 1; taskset 2 ./region pages=20000"
    table = guest.stat(f"-a --per-cpu -e page-faults,cycles -- taskset 1 sh -c '{work}'")
    first, second = table["per_cpu"]
    assert (statuses(first), statuses(second)) == (["counted"] * 2, ["estimated"] * 2)
    assert values(second)["page-faults"] == pytest.approx(20000, abs=500) and values(first)["page-faults"] < 2000


def test_an_ordinary_user_on_debian_is_told_the_fix(counting):
    guest = counting("armhf-virt")
    table = guest.stat("-e cycles,page-faults true", user="user")
    assert statuses(table) == ["not-permitted"] * 2
    assert "perf_event_paranoid=2" in findings(table)["not-permitted"]["fix"]
    (table,) = guest.region("open=cycles start stop show", user="user")
    assert statuses(table) == [Status.FORBIDDEN]


@pytest.mark.parametrize("name", ["armhf-virt", "cortex-a8", exhaustive("armv6")])
def test_direct_access_without_the_module_gives_a_reason(counting, name):
    (table,) = counting(name).region("deny open=cycles start stop show")
    assert (table["backend"], statuses(table)) == ("none", [Status.UNSUPPORTED])
    assert "[no-perf-events]" in table["counters"][0]["text"]
    assert ("wisprof_pmu" in table["counters"][0]["text"]) == (name != "armv6")


def test_registers_count_a_known_loop_undivided_and_are_put_back(with_module):
    guest = with_module("armhf-virt")
    events = "cycles,instructions,r57,page-faults,cycles:u"
    before, table, after = guest.region(f"deny divide registers open={events} {LOOP} registers close", user="user")
    assert (table["backend"], statuses(table)) == ("armv7-direct", [Status.COUNTED] * 3 + [Status.UNSUPPORTED] * 2)
    assert [counter["value"] for counter in table["counters"]] == [CYCLES, INSTRUCTIONS, 0, None, None]
    assert before == after

    (table,) = guest.region("deny open=cycles start sleep=50 stop show")
    assert statuses(table) == [Status.ESTIMATED] and "whole CPU" in table["counters"][0]["text"]


def test_registers_count_past_two_wraps(with_module):
    """Emulated cycles go on while the CPU sleeps."""
    (table,) = with_module("armhf-smp").region("deny open=cycles start sleep=9000 stop show")
    assert 9e9 <= values(table)["cycles"] < 9e9 + 2**32 - 1e9


def test_the_module_opens_every_cpu_also_after_hotplug_and_closes_them(with_module):
    guest = with_module("armhf-smp")
    guest.run("cd /sys/devices/system/cpu/cpu1; echo 0 >online; echo 1 >online")

    def on_each_cpu():
        script = "for mask in 1 2; do taskset $mask ./region deny open=cycles,r57 start loop=9999 stop show; done"
        return [(table["backend"], statuses(table)[1]) for table in shown(guest.run(script).stdout)]

    assert on_each_cpu() == [("armv7-direct", Status.GATED)] * 2
    assert [table["cpus"] for table in guest.region("deny open=cycles show start show stop show")] == [2, 1, 2]
    unloading = "(while [ ! -s out ]; do sleep 0.1; done; rmmod wisprof_pmu; echo)"
    guest.run(f"{unloading} | ./region deny open=cycles start wait stop show >out")
    assert statuses(shown(guest.run("tail -1 out").stdout)[0]) == [Status.BUSY]
    assert on_each_cpu() == [("none", Status.UNSUPPORTED)] * 2


@pytest.mark.parametrize("name, state", [("armhf-virt", "monitor mode on"), ("cortex-a8", "monitor mode off")])
def test_doctor_shows_the_debug_registers_and_an_undefined_one_is_no_oops(with_module, name, state):
    guest = with_module(name)
    authentication, status = json.loads(guest.run("wisprof doctor --json").stdout)["debug_registers"]
    assert authentication == "cpu0 DBGAUTHSTATUS unreadable: the instruction is undefined on this core"
    assert status.startswith("cpu0 DBGDSCR 0x") and state in status
    assert status in guest.run("wisprof doctor").stdout
    assert "Oops" not in guest.run("dmesg").stdout


def test_registers_of_a_dead_pmu_give_no_value(with_module):
    (table,) = with_module("cortex-a8").region("deny open=cycles,r57 start loop=9999 stop show")
    assert (table["backend"], statuses(table)) == ("armv7-direct", [Status.GATED] * 2)
