"""The oprofile driver of Linux 5.10, with its counters and with its timer."""

import pytest

from lab.test_watch import CPU_1, RESTORE, SILENCE, assert_true_shares

# The rates below keep out of step with the tick, whose work would else take a share of the samples.
DRIVER = "--source oprofilefs"
USER_CYCLES = f"{DRIVER} -e cycles:u"  # Reading the kernel's names takes an emulator seconds.
APCS_FRAMES = ("-marm", "-mapcs-frame", "-fno-omit-frame-pointer")

MOUNT = "mkdir -p /dev/oprofile; mount -t oprofilefs nodev /dev/oprofile"
UNMOUNT = "while umount /dev/oprofile/cpu_type || umount /dev/oprofile; do :; done 2>/dev/null; rm -rf /dev/oprofile"
SETTINGS = "grep . /dev/oprofile/*_size /dev/oprofile/*_watershed /dev/oprofile/*_depth /dev/oprofile/[0-9]/*"
ODD_SETTINGS = (
    "(cd /dev/oprofile; echo 3 >backtrace_depth; echo 99999 >buffer_size; echo 1 >2/enabled; echo 7 >0/count)"
)
# A rival that is no child of the recorded command.
IN_BACKGROUND = "{} >/dev/null 2>&1 & echo $!"


def load(station, arguments=""):
    station.run(f"rmmod oprofile; insmod /modules/oprofile {arguments}")


def prepared(station):
    station.install("phases.c", "-pthread", *APCS_FRAMES)
    return station


@pytest.fixture
def counters(board):
    station = prepared(board("armhf-oprofile"))
    yield station
    station.run(f"{RESTORE}; {UNMOUNT}")


@pytest.fixture
def timer(counters):
    load(counters, "timer=1")
    yield counters
    load(counters)


@pytest.fixture
def traps(counters):
    counters.install("driver_traps.c", *APCS_FRAMES)
    return counters


def self_samples(recording, *arguments):
    return {row["function"]: row["self"] for row in recording.json(*arguments)["rows"]}


def processes(recording):
    return {row["process"] for row in recording.json("--by", "process")["rows"]}


def test_counters_give_true_shares_chains_and_weights_of_the_command_alone(counters):
    rival = int(counters.run("cp phases rival; " + IN_BACKGROUND.format("./rival 100000")).stdout)
    beside = counters.record(f"{USER_CYCLES} -F 1777 -- ./phases 10", output="beside.wisp")
    counters.run(f"kill {rival}")
    assert processes(beside) == {"phases"}
    assert_true_shares(beside)

    rounds = 120
    # The emulator notices an overflow of instructions only at the next interrupt, so cycles must overflow more often.
    # It also adds about 1% to the counts at this period, and more at a shorter one.
    recording = counters.record(f"{DRIVER} -c 3060000 -e cycles:u,instructions:u -- ./phases {rounds}")
    assert (recording.summary["source"], recording.summary["event"]) == ("oprofilefs", "cycles:u")
    cycles, instructions = (assert_true_shares(recording, "-e", event) for event in ("cycles:u", "instructions:u"))
    assert instructions == pytest.approx(3 * 10 * rounds * 2**18, rel=0.05)
    assert cycles == pytest.approx(4 * instructions, rel=0.05)
    assert "[kernel]" not in {row["image"] for row in recording.json("-e", "instructions:u")["rows"]}
    for function in ("first", "second"):
        callers = {line.split(";")[-2] for line in recording.folded().splitlines() if f";{function} " in line}
        assert callers == {"main"}
    assert "-mapcs-frame" in recording.findings["broken-stacks"]["fix"]


def test_timer_samples_a_running_process_and_the_whole_system(timer):
    whole = timer.record(f"{DRIVER} -a -- sh -c './phases 20; dd if=/dev/zero of=/dev/null bs=64k count=300'")
    assert (whole.summary["source"], whole.summary["event"]) == ("oprofilefs", "cpu-clock")
    assert_true_shares(whole)
    assert "250 Hz" in whole.findings["throttled"]["message"]
    assert whole.total("vfs_read") > 0

    pid = int(timer.run(IN_BACKGROUND.format("./phases 100000")).stdout)
    attached = timer.record(f"{DRIVER} -e cpu-clock:u -F 50 --stacks none -d 0.6 -p {pid}", output="attached.wisp")
    timer.run(f"kill {pid}")
    assert attached.seconds("first") == pytest.approx(0.55, abs=0.12)
    assert 20 <= attached.summary["samples"] <= 35
    timer.run(f"wisprof record {DRIVER} -e instructions -- true", status=125)


def test_tenth_run_works_like_the_first_and_nothing_stays_mounted(counters):
    run = f"wisprof record -o $run.wisp {USER_CYCLES} -F 3777 --stacks none -- ./phases 2"
    counters.run(f"for run in $(seq 10); do {run}; done; ! grep oprofilefs /proc/mounts")
    counters.run("test ! -e /dev/oprofile; test -z $(pidof wisprof); rmmod oprofile; insmod /modules/oprofile")
    cycles = [assert_true_shares(counters.recording(f"{run}.wisp")) for run in range(1, 11)]
    assert cycles == pytest.approx([cycles[0]] * 10, rel=0.05)


@pytest.mark.parametrize(
    "ending",
    [
        f"wisprof record {USER_CYCLES} -- true",
        f"! wisprof record {DRIVER} -o /missing/file -- true",
        f"! wisprof record {USER_CYCLES} -- sh -c 'kill $PPID; exec sleep 1'",
        f"! setsid wisprof record {USER_CYCLES} -- sh -c 'kill -9 0'; sleep 0.3",
    ],
    ids=["success", "failure", "SIGTERM", "SIGKILL"],
)
def test_settings_are_left_as_found(counters, ending):
    before = counters.run(f"{MOUNT}; {ODD_SETTINGS}; {SETTINGS}").stdout
    assert "backtrace_depth:3" in before
    assert (
        counters.run(f"{ending}; test -z $(pidof wisprof); {SETTINGS}; cat /dev/oprofile/enable").stdout
        == before + "0\n"
    )


@pytest.mark.parametrize("cpu_type", ["", "acme/rocket9", "arm/mrvl_pj4"])
def test_any_cpu_type_will_do(counters, cpu_type):
    counters.run(f"{MOUNT}; printf '{cpu_type}' >type; mount --bind type /dev/oprofile/cpu_type")
    assert_true_shares(counters.record(f"{USER_CYCLES} -F 3777 --stacks none -- ./phases 2"))


def test_refusals_name_their_cause(counters):
    held = counters.run(f"{MOUNT}; wisprof record {DRIVER} -- true 3</dev/oprofile/buffer", status=125)
    assert "[counter-busy]" in held.stderr
    assert "[not-permitted]" in counters.run(f"wisprof record {USER_CYCLES} -- true", user="user", status=125).stderr


def test_kernel_without_perf_gets_the_driver_and_then_ptrace_if_its_counters_give_nothing(counters):
    counters.install("old_kernel.c")
    record = "./old_kernel --no-perf --old-ptrace wisprof record -e cycles:u -F 977 -o {} -- ./phases 10"
    working = counters.recording("working", counters.run(record.format("working")))
    silent = counters.recording("silent", counters.run(f"{SILENCE}; {record.format('silent')}"))
    assert (working.summary["source"], silent.summary["source"]) == ("oprofilefs", "ptrace")
    assert "pmu-no-interrupt" not in working.findings
    assert "oprofile.timer=1" in silent.findings["pmu-no-interrupt"]["fix"]
    assert_true_shares(working)
    assert_true_shares(silent)


def test_counter_that_falls_silent_is_reported(counters):
    recording = counters.record(f"{USER_CYCLES} -- sh -c './phases 3; {SILENCE}; ./phases 20'")
    finding = recording.findings["pmu-no-interrupt"]
    assert finding["cpus"] == [0] and "missing" in finding["consequence"] and "oprofile.timer=1" in finding["fix"]


def test_anonymous_code_dropped_samples_and_exec(traps):
    script = "./driver_traps 0.1 anonymous; ./driver_traps 0.1 kuser; ./driver_traps 0.1 exec ./phases 3"
    recording = traps.record(f"{USER_CYCLES} -F 977 -- sh -c '{script}'")
    samples = self_samples(recording)
    assert samples["[anon]"] == pytest.approx(100, abs=15) and ";main;[anon] " in recording.folded()
    assert "kuser" in recording.result.stderr and "samples-lost" in recording.findings
    assert samples["[unknown]"] > 10
    assert samples["before_exec"] == pytest.approx(95, abs=15)
    assert "before_exec" not in self_samples(recording, "--process", "phases")


def test_brief_processes_count_only_if_the_target_has_children(traps):
    own = traps.record(f"{USER_CYCLES} -- ./driver_traps 0.1 children")
    assert own.total("in_child") > 50
    rival = int(traps.run(IN_BACKGROUND.format("./driver_traps 1000 children")).stdout)
    beside = traps.record(f"{USER_CYCLES} -- ./phases 3", output="beside.wisp")
    traps.run(f"kill {rival}")
    assert processes(beside) == {"phases"}


def test_orphan_stays_in_the_family(counters):
    recording = counters.record(f"{USER_CYCLES} -- sh -c '(./phases 5 &) | cat'")
    assert recording.total("first") > 20


def test_overflow_is_counted(counters):
    stall = "kill -STOP $PPID; ./phases 10; kill -CONT $PPID"
    recording = counters.record(f"{USER_CYCLES} -c 100000 --buffer-size 16K -- sh -c '{stall}'")
    assert "samples-lost" in recording.findings
    assert recording.summary["samples"] + recording.summary["lost"] == pytest.approx(3150, rel=0.3)


def test_two_cpus_hotplug_and_gated_counters(board):
    station = prepared(board("armhf-oprofile-smp"))
    gated = station.run(f"wisprof record {DRIVER} -e instructions -- true", status=125)
    assert "[counters-gated]" in gated.stderr
    station.install("split.c")
    load(station, "timer=1")
    script = f"echo 0 >{CPU_1}; echo 1 >{CPU_1}; taskset 1 ./phases 20 & taskset 2 ./split; wait"
    recording = station.record(f"{DRIVER} -e cpu-clock:u --stacks none -- sh -ec '{script}'")
    first, second = (self_samples(recording, "--cpu", cpu) for cpu in "01")
    assert "first" in first and "first" not in second
    assert second["heavy"] > 20 and "heavy" not in first
