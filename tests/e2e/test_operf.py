"""operf, ocount and ophelp on this machine, each by the link of its name. The daemon runs only in the lab."""

import csv
import os
import re
import signal
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from support import outside
from support.wisprof import Wisprof, binary, environment

pytestmark = pytest.mark.sanitize

CURRENT = "oprofile_data/samples/current"
MOST_STACKS_A_SECOND = 5000


@pytest.fixture
def op(tmp_path):
    """op("operf") is a runner for that command."""
    runners = []

    def get(name):
        runners.append(Wisprof(tmp_path, binary().with_name(name)))
        return runners[-1]

    yield get
    for runner in runners:
        runner.close()


@pytest.fixture
def app(program):
    return [program("chains.c"), "0.1", "recursion"]


@pytest.fixture
def busy(wisprof, program):
    return lambda: wisprof.spawn(program("chains.c"), "100", "recursion")


def recordings(wisprof, folder=CURRENT):
    return [wisprof.recording(path) for path in sorted((wisprof.folder / folder).glob("*.wisp"))]


def samples_by_event(recording):
    return {event["event"]: event["samples"] for event in recording.summary["events"]}


def test_a_command_is_recorded_with_its_own_options_and_its_status_is_not_passed_on(op, wisprof, app):
    script = '"$@"; echo "$0"; exit 3'
    result = op("operf").run("--event", "CPU_CLK_UNHALTED:500000", "--callgraph", "sh", "-c", script, "-g", *app)
    assert result.stdout.endswith("-g\n")
    assert result.stderr.startswith("operf: Profiler started\n") and result.stderr.endswith("\n\nProfiling done.\n")
    (recording,) = recordings(wisprof)
    assert re.search(r";main;.*;recurse;.*spin \d+$", recording.folded(), re.MULTILINE)


def test_sessions_rotate_or_are_appended_to_and_a_mistyped_command_costs_none(op, wisprof):
    def targets(session):
        return [re.findall(r"true \w+", r.path.read_text("latin-1"))[0] for r in recordings(wisprof, session)]

    for word in ("one", "two", "three"):
        op("operf").run("true", word)
    op("operf").run("--append", "true", "four")
    assert "no-such-program" in op("operf").run("no-such-program", status=1).stderr
    assert targets(CURRENT) == ["true three", "true four"]
    assert targets("oprofile_data/samples/previous") == ["true two"]
    assert not list(wisprof.folder.glob("oprofile_data/samples/.*"))


def test_several_at_once_in_one_directory_all_succeed(op):
    runner = op("operf")
    for process in [runner.start("true") for _ in range(6)]:
        runner.finish(process)


def test_each_event_has_its_own_count(op, wisprof):
    touch = "dd if=/dev/zero of=/dev/null bs=8M count=1"
    op("operf").run("-e", "page-faults:1:0:0:1,minor-faults:4:0:0:1", "sh", "-c", f"{touch}; {touch}")
    counts = samples_by_event(recordings(wisprof)[0])
    assert counts["page-faults:u"] == pytest.approx(4 * counts["minor-faults:u"], rel=0.3)
    assert counts["minor-faults:u"] > 10


def test_a_count_too_small_is_raised_with_a_notice(op, wisprof, app):
    notice = op("operf").run("-g", "-e", "CPU_CYCLES:500", *app).stderr
    assert int(re.findall(r"raised to (\d+)", notice)[0]) >= 100_000
    summary = recordings(wisprof)[0].summary
    assert 20 < summary["samples"] <= 1 + MOST_STACKS_A_SECOND * summary["duration"] / 1e9
    assert "raised" not in op("operf").run("-g", "true").stderr


def test_a_process_is_recorded_until_ctrl_c(op, wisprof, busy):
    runner = op("operf")
    process = runner.start("--events=CPU_CLK_UNHALTED:1000000:0:1:1", "--pid", busy().pid, "-d", "a b/c")
    assert process.stdout.readline() == f"operf: Press Ctl-c or 'kill -SIGINT {process.pid}' to stop profiling\n"
    while "spin" not in wisprof.run("report", "a b/c/samples/current/000001.wisp", status=None).stdout:
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert runner.finish(process).stderr.endswith("Profiling done.\n")


def test_a_vmlinux_of_no_use_is_named_and_the_profile_is_made(op, wisprof):
    (wisprof.folder / "vmlinuz").write_bytes(b"\x1f\x8b\x08\0")
    assert "vmlinux not vmlinuz" in op("operf").run("-k", "vmlinuz", "true").stderr
    assert '"absent" doesn\'t exist' in op("operf").run("--vmlinux", "absent", "true").stderr


@pytest.mark.parametrize(
    "command, message",
    [
        ("operf", "usage: operf [ options ]"),
        ("operf -e NO_SUCH:1000 true", "No event named NO_SUCH is available."),
        ("operf -e CPU_CYCLES:many true", "Invalid count for event CPU_CYCLES"),
        ("operf -e CPU_CYCLES:100000:0:2 true", "Invalid event part 2"),
        ("operf -e CPU_CYCLES:100000:0:0:0 true", "neither the kernel nor user code"),
        ("operf -e CPU_CYCLES:100000:9 true", "Invalid unit mask 0x9"),
        ("operf -e CPU_CYCLES:100000 -e CPU_CLK_UNHALTED:200000 true", "All events must be distinct."),
        ("operf -p 2147483647", "there is no process"),
        ("operf -d /dev/null/x true", "cannot use the session directory"),
        ("ocount -C 4000", "not a list of this machine's CPUs"),
        ("ocount -i 0 true", "MILLISECONDS"),
        ("ophelp -c arm/none", "cpu_type 'arm/none' is not valid"),
        ("ophelp NO_SUCH", 'No such event "NO_SUCH"'),
        ("ophelp -c arm/armv7-ca5 -e LD_RETIRED ST_RETIRED EXC_TAKEN", "Not enough hardware counters."),
        ("opcontrol --strat", "did you mean --start?"),
        ("opcontrol --callgraph", "No value given for option --callgraph"),
        ("opcontrol --save=../elsewhere", "cannot change directory"),
        ("opcontrol --start --stop", "not valid with other options"),
    ],
)
def test_a_mistake_is_named(op, tmp_path, command, message):
    name, *arguments = command.split()
    assert message in op(name).run(*arguments, status=1).stderr
    assert not (tmp_path / "oprofile_data").exists()


def test_ocount_lays_out_its_table_after_the_commands_output(op):
    lines = op("ocount").run("-e", "page-faults,task-clock:0:1:1", "echo", "hello").stdout.split("\n")
    assert lines[:2] == ["hello", ""]
    assert re.fullmatch(r"Events were actively counted for (\d+ nanoseconds|\d+\.\d seconds)\.", lines[2])
    assert re.fullmatch(r"Event counts \(actual\) for /\S*bin/echo:", lines[3])
    assert lines[4] == "\t" + "Event".ljust(19) + "Count".ljust(25) + "% time counted"
    assert re.fullmatch(r"\ttask-clock {9}[1-9][\d,]*,\d{3} +100\.00", lines[6]) and lines[6].index("100.00") == 45


@pytest.mark.parametrize("option", ["-p", "-r"])
def test_ocount_counts_each_of_a_list_in_intervals(op, tmp_path, busy, option):
    pids = [str(busy().pid) for _ in range(2)]
    op("ocount").run("-bt", "-e", "task-clock", option, ",".join(pids), "-i", "200:2", "-f", "counts")
    rows = [line.split(",") for line in (tmp_path / "counts").read_text().split()]
    assert [row[0] for row in rows[:3]] == [row[0] for row in rows[-3:]] == ["timestamp", *pids]
    assert all(sum(int(row[2]) for row in rows if row[0] == pid) > 0 for pid in pids)


def test_ocount_goes_on_until_the_last_process_ends(op, wisprof):
    early, late = (wisprof.spawn("cat") for _ in range(2))
    runner = op("ocount")
    process = runner.start("-b", "-e", "task-clock", "-i", "50", "-p", f"{late.pid},{early.pid}")
    process.stdout.readline()
    wisprof.finish(early)
    assert sum(process.stdout.readline().startswith("timestamp") for _ in range(60)) == 20
    wisprof.finish(late)
    runner.finish(process)


def test_ophelp_knows_marvells_pj4(op):
    def ask(*arguments):
        return op("ophelp").run("--cpu-type=arm/mrvl_pj4", *arguments).stdout

    assert ask().startswith('oprofile: available events for CPU type "ARM/Marvell PJ4 Core"\n\n')
    assert (ask("-r"), ask("-d"), ask("CPU_CYCLES")) == ("ARM/Marvell PJ4 Core\n", "CPU_CYCLES:100000:0:1:1\n", "254\n")
    assert ask("-e", "DCACHE_REFILL:5000", "CPU_CYCLES:100000:0:1:1", "INSTR_EXECUTED:100000") == "1 0 2 \n"
    listed = re.findall(r"^(\w+): \(counter: all\)\n\t.*?\(min count: \d+\)$", ask(), re.MULTILINE | re.DOTALL)
    assert listed == [event.get("event_name") for event in ElementTree.fromstring(ask("-X")).iter("event")]
    assert len(set(listed)) == len(listed) > 70


def test_ophelp_takes_the_six_events_of_a_cortex_a9_script(op):
    names = "CPU_CYCLES INSTR_EXECUTED CLK_INT_EN PC_BRANCH_MIS_PRED PC_BRANCH_MIS_USED PC_IMM_BRANCH".split()
    assert op("ophelp").run("-c", "60", "-e", *(f"{name}:200000:0x0:0:1" for name in names)).stdout == "0 1 2 3 4 5 \n"


def test_ophelp_lists_each_name_that_oprofile_had_for_the_older_cores(op):
    rows = list(
        csv.DictReader(
            outside.outside_file("oprofile/oprofile-arm-events.tsv").read_text().splitlines(), delimiter="\t"
        )
    )
    for cpu in ("arm/armv6", "arm/mpcore", "arm/xscale1", "arm/xscale2"):
        listed = set(re.findall(r"^(\w+): \(", op("ophelp").run("-c", cpu).stdout, re.MULTILINE))
        assert {row["name"] for row in rows if row["cpu_type"] == cpu} <= listed


@pytest.mark.parametrize("name", ["opcontrol", "oprofiled", "operf", "ocount", "ophelp"])
def test_each_runs_by_its_link_and_as_a_command_of_wisprof(op, wisprof, name):
    assert op(name).run("--version").stdout == wisprof.run(name, "-v").stdout
    assert op(name).run("--version").stdout.startswith(f"{name}: oprofile 0.9.9 compiled on ")


def test_opcontrol_survives_bash(tmp_path):
    (tmp_path / "elsewhere").symlink_to(binary().with_name("opcontrol"))
    on_path = environment(PATH=f"{binary().parent}:{os.environ['PATH']}")
    for name, folder, variables in [
        ("opcontrol", tmp_path, on_path),
        ("opcontrol", binary().parent, environment()),
        ("elsewhere", tmp_path, environment()),
    ]:
        listing = subprocess.check_output(["bash", name, "--list-events"], cwd=folder, env=variables, text=True)
        assert listing.startswith("oprofile: available events")
