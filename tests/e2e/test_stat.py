"""`wisprof stat` on this machine's kernel, with the software events that every machine has."""

import csv
import json
import os
import signal
import statistics

import pytest

from support.counting import statuses, values
from support.wisprof import about, findings, paranoid_level

pytestmark = pytest.mark.sanitize

# Two runs of one program differ by a few faults, since their memory is laid out at random.
START_UP_NOISE = 10


@pytest.fixture
def stat(wisprof):
    return lambda *arguments, **options: json.loads(wisprof.run("stat", "--json", *arguments, **options).stdout)


def faults(table):
    return values(table)["page-faults"]


def test_a_thousand_fresh_pages_are_a_thousand_more_faults(stat, region):
    few, many = (stat("-r", "5", "-e", "page-faults", "--", region, f"pages={count}") for count in (0, 1000))
    assert faults(many) - faults(few) == pytest.approx(1000, abs=START_UP_NOISE)


def test_threads_and_children_are_counted(stat, region):
    steps = "pages=3000 thread pages=3000 fork pages=3000".split()
    few, many = (stat("-e", "page-faults", "--", region, *words) for words in (["thread", "fork"], steps))
    assert faults(many) - faults(few) == pytest.approx(9000, abs=100)


def test_the_default_set_has_a_count_or_a_reason_for_each_event(stat, region):
    table = stat("--", region, "spin=100")
    assert {"task-clock", "page-faults", "cycles", "instructions", "branch-misses"} <= set(values(table))
    for counter in table["counters"]:
        has_value = counter["status"] in ("counted", "estimated")
        assert counter["value"] is not None if has_value else counter["status"] in findings(table)
        assert has_value or counter["value"] is None
    assert values(table)["task-clock"] / 1e9 == about(0.11)
    used = next(figure["value"] for figure in table["derived"] if figure["name"] == "cpus_used")
    assert used == pytest.approx(values(table)["task-clock"] / table["elapsed"])


def test_the_table_goes_to_standard_error_and_the_command_keeps_its_streams(wisprof):
    result = wisprof.run("stat", "-e", "faults,task-clock", "--", "sh", "-c", "cat; exit 3", input="text", status=3)
    assert result.stdout == "text"
    assert all(word in result.stderr for word in ("faults", "ms  task-clock", "CPUs used", "ms  elapsed"))


def test_with_json_the_output_of_the_command_goes_to_standard_error(wisprof):
    result = wisprof.run("stat", "--json", "-e", "faults", "--", "echo", "hello")
    assert (statuses(json.loads(result.stdout)), result.stderr.splitlines()[0]) == (["counted"], "hello")


def test_an_output_file_leaves_standard_output_to_the_command(wisprof):
    assert wisprof.run("stat", "--json", "-o", "counts.json", "-e", "faults", "echo", "hello").stdout == "hello\n"
    assert statuses(json.loads((wisprof.folder / "counts.json").read_text())) == ["counted"]


@pytest.mark.parametrize(
    "command, status",
    [(["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM), (["no-such-program"], 127), (["/dev/null"], 126)],
)
@pytest.mark.parametrize("flags", [[], ["--per-thread"], ["-r", "3"]])
def test_the_exit_status_is_that_of_the_command(stat, command, status, flags):
    assert stat(*flags, "-e", "faults", "--", *command, status=status)["runs"] <= 1


def test_a_mistyped_event_costs_no_run(wisprof):
    result = wisprof.run("stat", "--json", "-e", "faults,cyclez", "--", "touch", "ran", status=125)
    assert "did you mean 'cycles'?" in result.stderr
    assert json.loads(result.stdout)["counters"] == [{"event": "cyclez", "value": None, "status": "event-unsupported"}]
    assert not (wisprof.folder / "ran").exists()


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "nothing to count"),
        ("-a --per-thread", "not threads"),
        ("--per-cpu --per-thread true", "not both"),
        ("--json --csv true", "not both"),
        ("-r 2 -I 1 true", "cannot be combined"),
        ("-r 2 -p 1", "runs that end"),
        ("-r 0 true", "-r"),
        ("-I 0 true", "at least 0.01"),
        ("-e " + ",".join(["faults"] * 65) + " true", "at most 64"),
        ("-o no/folder true", "cannot create no/folder"),
        ("-o /dev/full -e faults true", "No space left"),
    ],
)
def test_a_wrong_call_names_its_cause(wisprof, arguments, words):
    assert words in wisprof.run("stat", *arguments.split(), status=125).stderr


def test_repeated_runs_give_the_mean_and_the_spread(wisprof, stat, region):
    script = f"echo >>runs; exec {region} pages=$(($(wc -l <runs) * 10000))"
    table = stat("-r", "4", "-e", "page-faults", "--", "sh", "-c", script)
    (counter,) = table["counters"]
    assert table["runs"] == 4
    assert counter["max"] - counter["min"] == pytest.approx(30000, abs=100)
    assert counter["value"] - counter["min"] == pytest.approx(15000, abs=100)
    assert counter["stddev"] == pytest.approx(statistics.stdev([10000, 20000, 30000, 40000]), abs=100)


def test_every_run_starts_with_the_signals_and_limits_of_the_first(wisprof):
    probe = "grep -h -e SigBlk -e SigIgn -e 'open files' /proc/self/status /proc/self/limits".replace("'", '"')
    limited = ["sh", "-c", 'ulimit -Sn 300; exec "$@"', "sh"]
    bare = wisprof.finish(wisprof.spawn(*limited, "sh", "-c", f"exec {probe}")).stdout
    assert (
        wisprof.run("stat", "-r", "3", "-e", "faults", "sh", "-c", f"exec {probe}", prefix=limited).stdout == bare * 3
    )


def test_intervals_are_consecutive_and_add_up_to_the_total(stat, region):
    table = stat("-I", "0.05", "-e", "page-faults,task-clock", "--", region, "sleep=150", "pages=5000", "sleep=150")
    intervals = table["intervals"]
    assert [interval["from"] for interval in intervals] == [0, *(interval["to"] for interval in intervals[:-1])]
    assert len(intervals) > 1 and intervals[-1]["to"] == table["elapsed"]
    assert sum(map(faults, intervals)) == faults(table) > 5000


def test_each_cpu_has_what_ran_on_it(stat, region):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    script = f"taskset -c {cpus[0]} {region} pages=20000; taskset -c {cpus[1]} {region} pages=40000"
    table = stat("--per-cpu", "-e", "page-faults", "--", "sh", "-c", script)
    rows = {row["cpu"]: row for row in table["per_cpu"]}
    assert [faults(rows[cpu]) for cpu in cpus[:2]] == pytest.approx([20000, 40000], abs=5000)
    assert sum(map(faults, rows.values())) == faults(table)
    assert {status for row in (table, *rows.values()) for status in statuses(row)} == {"counted"}


@pytest.fixture
def traceable_region(region):
    """LeakSanitizer needs ptrace for itself."""
    return ["env", "ASAN_OPTIONS=detect_leaks=0", region]


def test_each_thread_of_a_command_has_its_own_count(stat, traceable_region):
    steps = "name=first thread name=second pages=8000 fork name=third pages=16000".split()
    table = stat("--per-thread", "-e", "page-faults", "--", *traceable_region, *steps)
    first, second, third = table["per_thread"]
    assert [row["thread"] for row in table["per_thread"]] == ["first", "second", "third"]
    assert first["pid"] == first["tid"] == second["pid"] != third["pid"]
    assert [faults(second), faults(third)] == pytest.approx([8000, 16000], abs=300)
    assert faults(first) + faults(second) + faults(third) == faults(table)


def test_signals_and_job_control_reach_a_command_that_is_split_by_thread(wisprof):
    script = "trap 'echo caught' USR1; kill -USR1 $$; (until grep -q '^State:.[tT]' /proc/$$/status; do :; done; "
    script += "while kill -CONT $$ && [ ! -e over ]; do sleep 0.01; done) & kill -STOP $$; touch over; wait; echo end"
    assert wisprof.run("stat", "--per-thread", "-e", "faults", "sh", "-c", script).stdout == "caught\nend\n"


def test_a_process_is_counted_from_the_attach_with_its_threads_old_and_new(wisprof, region):
    steps = "pages=9000 name=idle thread name=busy wait pages=2000 thread pages=1000 wait wait".split()
    target = wisprof.spawn(region, *steps)
    target.stdout.readline()
    counting = wisprof.start("stat", "--json", "--per-thread", "-e", "page-faults", "-p", target.pid, "cat")
    counting.stdin.write("started\n")
    counting.stdin.flush()
    counting.stderr.readline()
    target.stdin.write("\n")
    target.stdin.flush()
    target.stdout.readline()
    table = json.loads(wisprof.finish(counting).stdout)
    assert {row["thread"]: faults(row) for row in table["per_thread"]} == {
        "idle": pytest.approx(0, abs=10),
        "busy": pytest.approx(3000, abs=300),
    }


def test_a_duration_ends_the_counting_and_leaves_the_process(stat, wisprof):
    sleeper = wisprof.spawn("sleep", "100")
    table = stat("-e", "major-faults", "-p", sleeper.pid, "-d", "0.1")
    assert table["elapsed"] >= 1e8 and statuses(table) == ["counted"] and sleeper.poll() is None


def test_csv_has_the_same_counts_and_keeps_a_name_as_text(wisprof, traceable_region):
    steps = ("pages=1000", 'name==a,"b"\x1b')
    result = wisprof.run("stat", "--csv", "--per-thread", "-e", "faults,task-clock", "--", *traceable_region, *steps)
    total, _, thread, _ = csv.DictReader(result.stdout.splitlines())
    assert (total["event"], total["status"], total["derived"], total["tid"]) == ("faults", "counted", "per_second", "")
    assert (thread["thread"], thread["value"]) == ('\'=a,"b"\\x1b', total["value"])
    assert int(total["value"]) > 1000


def test_an_ordinary_user_gets_no_false_0_for_what_happens_in_the_kernel(as_user):
    if paranoid_level() != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    table = json.loads(as_user.run("stat", "--json", "-e", "cs,faults", "sleep", "0.01").stdout)
    assert statuses(table) == ["not-permitted", "counted"] and values(table)["cs"] is None
    assert "faults covers user code only" in findings(table)["kernel-hidden"]["consequence"]
