"""opcontrol and its daemon on real kernels: the usual script, the commands that people type, and OProfile's traps."""

import re

import pytest

from lab.oprofile import DAEMONRC, DEFAULT_DIR, OProfileBoard
from support.marks import exhaustive

SESSION = "/home/ubuntu/pdata"
SETTINGS = f"""SESSION_DIR={SESSION}
CHOSEN_EVENTS_0=CPU_CYCLES:100000:0:1:1
NR_CHOSEN=1
SEPARATE_LIB=1
SEPARATE_KERNEL=1
SEPARATE_THREAD=0
SEPARATE_CPU=0
VMLINUX=none
IMAGE_FILTER=
CPU_BUF_SIZE=0
CALLGRAPH=20
XENIMAGE=none
"""

# 0.1 s in `spin`, which at one sample in a million cycles of the emulated 1 GHz gives 100.
APP = "./chains 0.1 recursion"
EVENT = "--event=CPU_CYCLES:1000000"
ONE_RUN = range(70, 130)
DAEMON = "$(cat /var/lib/oprofile/lock)"


@pytest.fixture
def prepare(board):
    boards = []

    def get(name, fault=None):
        boards.append(OProfileBoard(board(name, fault)))
        return boards[-1]

    yield get
    for used in boards:
        used.clean_up()


@pytest.fixture
def op(prepare):
    return prepare("armhf-virt")


@pytest.mark.parametrize("rounds", [2, exhaustive(20)])
@pytest.mark.parametrize("fault, measured", [(None, "CPU_CYCLES"), ("wrong-irq", "CPU time")])
def test_the_usual_script_gives_a_full_report_every_time(prepare, fault, measured, rounds):
    op = prepare("arm64-virt", fault)
    op.write_daemonrc(SETTINGS)
    op.sudo("mkdir -p /home/ubuntu; chown user /home/ubuntu")
    for _ in range(rounds):
        result = op.sudo(
            f"""opcontrol --init
            opcontrol --reset
            opcontrol --start --session-dir={SESSION}
            su user -c '{APP}'
            opcontrol --dump
            opcontrol --stop
            su user -c 'opreport --session-dir={SESSION}'
            opcontrol --deinit"""
        )
        # With stacks the count is raised to a million cycles.
        with_start_up, in_own_code = map(int, re.findall(r"(\d+) +[\d.]+ chains$", result.stdout, re.MULTILINE))
        assert in_own_code in ONE_RUN and with_start_up < 1.5 * in_own_code, result.stdout
        assert measured in result.stdout
        assert "raised to 1000000" in result.stderr
        assert ("[pmu-no-interrupt]" in result.stderr) == bool(fault)
    assert "spin" in op.as_user("opreport -l").stdout
    assert set(op.sudo(f"find {SESSION} -exec stat -c %U {{}} +").stdout.split()) == {"user"}


def test_status_and_a_verbose_start_print_the_familiar_lines(op):
    op.sudo(f"opcontrol {EVENT} --separate=kernel,cpu -c 8 --no-vmlinux --buffer-size 0x100")
    lines = op.sudo("opcontrol --start --verbose").stdout.splitlines()
    assert lines[:3] == ["Parameters used:", f"SESSION_DIR {DEFAULT_DIR}", f"LOCK_FILE {DEFAULT_DIR}/lock"]
    assert {"CPUTYPE arm/armv7-ca15", "BUF_SIZE 256", "CPU_BUF_SIZE default value", "KERNEL_RANGE"} <= set(lines)
    assert lines[-5].startswith(
        f"executing oprofiled --session-dir={DEFAULT_DIR} --separate-lib=1 --separate-kernel=1 --separate-thread=0 "
        "--separate-cpu=1 --events=CPU_CYCLES:255:0:1000000:0:1:1, --no-vmlinux --verbose=all"
    )
    assert lines[-4:] == [
        "Using 2.6+ OProfile kernel interface.",
        f"Using log file {DEFAULT_DIR}/samples/oprofiled.log",
        "Daemon started.",
        "Profiler running.",
    ]
    assert op.sudo("opcontrol --status").stdout.splitlines() == [
        f"Daemon running: pid {op.sudo('pidof oprofiled').stdout.strip()}",
        f"Session-dir: {DEFAULT_DIR}",
        "Event 0: CPU_CYCLES:1000000:0:1:1",
        "Separate options: library kernel cpu",
        "vmlinux file: none",
        "Image filter: none",
        "Call-graph depth: 8",
        "Buffer size: 256",
    ]
    assert op.sudo("opcontrol --stop; opcontrol --status").stdout.startswith("Stopping profiling.\nDaemon paused: pid")
    assert op.sudo("opcontrol -h; opcontrol --status").stdout.startswith("Killing daemon.\nDaemon not running\n")
    assert "is the oprofile daemon running?" in op.sudo("opcontrol --dump", status=1).stderr


def test_samples_accumulate_until_a_reset_or_a_save(op):
    op.sudo(
        f"opcontrol -s {EVENT}; {APP}; opcontrol -t; {APP}; opcontrol -h; opcontrol -s; {APP}; opcontrol --save=two"
    )
    op.sudo(f"{APP}; opcontrol --dump; echo mine >{DEFAULT_DIR}/samples/current/notes")
    assert op.samples_in("spin", session="two") // 2 in ONE_RUN
    assert op.samples_in("spin") in ONE_RUN
    assert "already exists" in op.sudo("opcontrol --save=two", status=1).stderr
    assert op.sudo("opcontrol --reset").stdout == "Signalling daemon... done\n"
    op.sudo(f"{APP}; opcontrol --stop; cat {DEFAULT_DIR}/samples/current/notes")
    assert op.samples_in("spin") in ONE_RUN
    assert op.samples_in("spin", session="two") // 2 in ONE_RUN


def test_a_report_sees_all_samples_without_a_dump_and_finds_the_directory(op):
    op.sudo(f"opcontrol --start {EVENT} --session-dir=$PWD/'my data'")
    result = op.as_user(f"{APP}; opreport -l")
    assert int(re.findall(r"^(\d+) .* spin$", result.stdout, re.MULTILINE)[0]) in ONE_RUN
    assert f"{op.folder}/my data" in result.stderr
    op.sudo("opcontrol --stop; opcontrol --reset")
    assert "--reset deleted them" in op.as_user("opreport", status=1).stderr


def test_each_event_has_its_own_count_and_the_filter_keeps_one_program(op):
    events = "-e CPU_CYCLES:1000000:0:0:1 -e INST_RETIRED:500000:0:0:1"
    op.sudo(f"cp chains other; opcontrol --start {events} --image=chains; {APP}; ./other 0.1 recursion; opcontrol -h")
    (report,) = op.reports(flags="--by image")
    cycles, instructions = (event["samples"] for event in report["events"])
    assert cycles in ONE_RUN and 2 * instructions in ONE_RUN  # An instruction takes 4 cycles.
    assert "other" not in {row["image"].split("/")[-1] for row in report["rows"]}


def test_a_killed_daemon_loses_little_and_no_other_process_is_signalled(op):
    result = op.sudo(
        f"""opcontrol --start {EVENT}; {APP}; sleep 1; kill -9 {DAEMON}
        sleep 60 >/dev/null & echo $! >{DEFAULT_DIR}/lock
        opcontrol --dump; opcontrol --start; echo $! >{DEFAULT_DIR}/lock; opcontrol --shutdown
        grep State /proc/$!/status; kill $!"""
    )
    assert "Detected stale lock file. Removing." in result.stderr and "S (sleeping)" in result.stdout
    assert op.samples_in("spin") in ONE_RUN


def test_two_starts_at_once_give_one_daemon(op):
    result = op.sudo(f"opcontrol --start {EVENT} & opcontrol --start {EVENT}; wait $!; pidof oprofiled | wc -w")
    assert (result.stdout.count("Daemon started."), result.stdout.count("Profiler running.")) == (1, 2)
    assert result.stdout.endswith("\n1\n")
    assert "running already" in op.sudo("oprofiled --no-vmlinux", status=1).stderr


def test_sampling_goes_on_after_a_full_disk_and_a_deleted_session(op):
    op.sudo("mkdir small; mount -t tmpfs -o size=512k none small")
    try:
        op.sudo(f"opcontrol --start {EVENT} --session-dir=small/data; {APP}; opcontrol --dump")
        full = op.sudo("cat /dev/zero >small/filler || true; ./chains 1 qsort; opcontrol --dump")
        assert "[write-failed]" in full.stderr
        assert op.samples_in("spin", "small/data") >= ONE_RUN.start
        assert "No space left" in op.sudo("opcontrol --start", status=1).stderr
        op.sudo(f"rm small/filler; opcontrol --reset; {APP}; opcontrol --dump")
        assert op.samples_in("spin", "small/data") in ONE_RUN
        op.sudo(f"rm -r small/data; opcontrol --start; {APP}; opcontrol --dump")
        assert op.samples_in("spin", "small/data") in ONE_RUN
    finally:
        op.sudo("opcontrol --shutdown; umount small")


def test_root_follows_no_link_of_a_users(op):
    op.sudo("mkdir -p roots/current; echo safe >roots/current/1.wisp; cp roots/current/1.wisp roots/file")
    op.as_user(
        """mkdir -p own/a own/b/samples own/c/samples/current own/real; cd own
        ln -s ../roots whole; ln -s ../../roots a/samples; ln -s ../../../roots/current b/samples/current
        for name in lock samples/oprofiled.log samples/last-event; do ln -s $PWD/../roots/file c/$name; done
        ln -s $PWD/../roots 'c/samples/current/{root}'; ln -s real alias"""
    )
    for directory in ("whole", "a", "b"):
        for action in ("--reset", "--start"):
            assert "symbolic link" in op.sudo(f"opcontrol {action} --session-dir=own/{directory}", status=1).stderr
    op.sudo(f"opcontrol --reset --start {EVENT} --session-dir=own/c; opcontrol --start --session-dir=own/alias")
    assert op.sudo("find roots -type f | xargs cat; find roots | wc -l").stdout.split() == ["safe", "safe", "4"]
    assert len(op.reports("own/real")) == 1


def test_a_user_may_only_flush_and_reads_as_the_umask_allows(op):
    op.station.install("orders.c")
    op.sudo(f"umask 077; opcontrol --start {EVENT} --session-dir=data")
    assert "Normal users are limited" in op.as_user("opcontrol --stop", status=1).stderr
    answers = op.as_user("opcontrol --dump; ./orders /run/wisprof/socket tqs?ffff").stdout.split()
    assert answers[:-1] == ["refused"] * 3 + ["answered"] * 5
    assert float(answers[-1]) > 0.75
    assert op.sudo("opcontrol --status").stdout.startswith("Daemon running")
    assert op.sudo("stat -c %U:%a data data/samples/current/*").stdout.split() == ["user:700", "user:600"]


def test_daemonrc_is_never_executed_and_a_bad_one_is_named(op):
    op.write_daemonrc("\ufeff# mine\r\n export CALLGRAPH = '5' # deep\r\nVMLINUX=$(touch /tmp/ran)\r\n")
    assert "Call-graph depth: 5" in op.sudo("opcontrol --start --status; test ! -e /tmp/ran").stdout
    op.write_daemonrc("CALLGRAPH=1\nSEPARATE_LIB=maybe\n")
    assert f"{DAEMONRC}, line 2" in op.sudo("opcontrol --start", status=1).stderr
    assert "Killing daemon." in op.sudo("opcontrol --shutdown").stdout


def test_without_a_source_the_start_fails_at_once_and_operf_works(op):
    op.station.install("old_kernel.c")
    result = op.sudo("./old_kernel --no-perf opcontrol --start", status=1)
    assert "[no-perf-events]" in result.stderr and "operf COMMAND" in result.stderr and "running" not in result.stdout
    op.sudo("pidof oprofiled", status=1)
    assert "sampling could not start" in op.as_user("opreport", status=1).stderr
    op.as_user(f"./old_kernel --no-perf --new-calls operf -g {APP}")
    (report,) = op.reports("oprofile_data")
    assert (report["source"], report["rows"][0]["function"]) == ("ptrace", "spin")


def test_a_kernel_with_only_the_oprofile_driver(prepare):
    op = prepare("armhf-oprofile")
    op.station.install("old_kernel.c")
    op.sudo(f"./old_kernel --no-perf --old-files opcontrol --start {EVENT}; {APP}; opcontrol --dump")
    assert op.reports()[0]["source"] == "oprofilefs"
    assert op.samples_in("spin") in ONE_RUN


# As people have typed them, slips included. Events that the emulated core lacks are refused, and the rest goes on.
TYPED = {
    "a reset each second": """opcontrol --reset; opcontrol --shutdown; opcontrol --init
        opcontrol --setup --vmlinux=../linux/vmlinux --separate=cpu; opcontrol --status; opcontrol --start
        opcontrol --dump; opcontrol --reset; APP; opcontrol --dump""",
    "x86 names": """opcontrol --setup --no-vmlinux; opcontrol --init
        opcontrol --event=CPU_CLK_UNHALTED:100000:0x00:0:1 --event=L2_LINES_IN:1000:0:0:1 2>&1 | grep 'No event named'
        opcontrol --event=CPU_CLK_UNHALTED:100000:0x00:0:1; opcontrol --reset
        opcontrol --start --separate=thread,library; APP; opcontrol --dump; opcontrol --shutdown""",
    "through a shell": """cd /bin; sh opcontrol --reset; sh opcontrol --stop; sh opcontrol --reset
        sh opcontrol --deinit
        sh opcontrol --setup --event CPU_CYCLES:500000 --vmlinux=/boot/vmlinux; sh opcontrol --start
        cd -; APP; sh /bin/opcontrol --dump""",
    "depth after the start": """opcontrol --no-vmlinux --start; opcontrol --reset; opcontrol --callgraph=6; APP
        opcontrol --stop; opcontrol --shutdown; opreport -c | grep -q recurse""",
    "compressed kernel": """gzip </init >vmlinuz; opcontrol --reset; opcontrol --vmlinux=vmlinuz --session-dir=prof
        opcontrol --start --session-dir=prof; APP; opcontrol --shutdown""",
    "dump after the stop": """opcontrol --stop; opcontrol --shutdown; opcontrol --no-vmlinux; opcontrol --reset
        opcontrol --event=L2_CACHE_MISSES:1000 2>&1 | grep 'No event named'
        opcontrol --start; APP; opcontrol --stop; opcontrol --dump; opcontrol --shutdown; opcontrol --deinit""",
    "a count that froze boards": """opcontrol --init; opcontrol --no-vmlinux; opcontrol --event=CPU_CYCLES:500:0:1:1
        opcontrol --start 2>notice; APP; grep -q 'raised to 100000' notice""",
    "old ARM names": """opcontrol --init; opcontrol --no-vmlinux; opcontrol --reset
        opcontrol --event=CPU_CYCLES:200000:0x0:0:1 --event=INSTR_EXECUTED:200000:0x0:0:1
        opcontrol --start; opcontrol --status; APP""",
    "an empty mask": """opcontrol --init; opcontrol --setup --event=CPU_CYCLES:1000::0:1 --session-dir=$PWD/prof/
        opcontrol --start && APP && opcontrol --dump && opcontrol --stop""",
    "the daemon's spellings": """opcontrol --setup
        opcontrol --session-dir=$PWD/prof --no-vmlinux --events=CPU_CYCLES:1000::0:1 --separate-lib=1
        opcontrol --start; APP""",
    "the daemon alone": f"oprofiled --no-vmlinux --events=CPU_CYCLES:255:0:500000:0:1:1,; APP; kill {DAEMON}",
    "operf on the system": "operf -e CPU_CLK_UNHALTED:10000 -s >said & until [ -s said ]; do sleep 0.1; done\n"
    "APP; kill -INT $!; wait $!",
}


@pytest.mark.parametrize("name", TYPED)
def test_commands_as_people_type_them(op, name):
    op.sudo(TYPED[name].replace("APP", APP))
    assert re.search(r" spin$", op.as_user("opreport -l --merge=all").stdout, re.MULTILINE)


def test_androids_dialect(op):
    op.sudo("mkdir /system; touch /system/build.prop")
    kernel = "--vmlinux=/sdcard/vmlinux --kernel-range=0xc0008000,0xc0500000"
    assert op.sudo(f"opcontrol --quick --verbose --callgraph=5 {kernel}").stdout == "Starting oprofiled...\nReady\n"
    status = op.sudo(f"opcontrol --start; {APP}; opcontrol --dump; opcontrol -t").stdout
    assert status.startswith(
        "Driver directory: /dev/oprofile\nSession directory: /data/oprofile\n"
        "Counter 0:\n    name: CPU_CYCLES\n    count: 150000\nCounter 1 disabled\n"
    )
    assert "profiler is running\n" in status and status.endswith("backtrace_depth: 5\n")
    assert op.sudo("opcontrol --stop; opcontrol --dump").stdout == ""
    assert 2 * op.samples_in("spin", "/data/oprofile") in ONE_RUN  # With stacks, the count is two million.

    assert op.sudo("opcontrol --setup").stdout == "Terminating the old daemon...\n"
    op.sudo("opcontrol -v /build/vmlinux; opcontrol --kernel-r 0x1,0x2; opcontrol -eCPU_CYCLES; pidof oprofiled")
    op.sudo(f"opcontrol --timer; opcontrol --start; {APP}; opcontrol --shutdown; test ! -e {DAEMONRC}")
    assert [report["event"] for report in op.reports("/data/oprofile")] == ["cpu-clock"]
    assert op.samples_in("spin", "/data/oprofile") in ONE_RUN
    assert re.search(r"^CPU_CYCLES {10}: ", op.sudo("opcontrol --list-events").stdout, re.MULTILINE)


def test_ocount_counts_cycles_and_chosen_cpus(op):
    rows = op.sudo(f"ocount -b -e CPU_CYCLES:0:0:1,INST_RETIRED:0:0:1 {APP} | tail -2").stdout.split()
    cycles, instructions = (int(row.split(",")[1]) for row in rows)
    assert cycles == pytest.approx(1e8, rel=0.3) and instructions == pytest.approx(cycles / 4, rel=0.1)
    assert re.search(r"^0,CPU_CYCLES,[1-9]\d+,100.00$", op.sudo("ocount -b -C 0 -c -i 100:1").stdout, re.MULTILINE)
