"""Every view and filter of `report` and `export`, on one recording of tests/programs/team.c."""

import re

import pytest

from support import folded
from support.wisprof import about

pytestmark = pytest.mark.sanitize

LEAVES = {"opening", "shared_leaf", "plugin_work", "closing"}
COUNTS = {"self", "total", "self_weight", "total_weight"}


@pytest.fixture(scope="module")
def team(module_wisprof, program, plugin):
    """The recording. Its `facts` are what the program printed."""
    recording = module_wisprof.record("--source", "clock", "--", program("team.c", "-ldl"), plugin("plugin"))
    recording.facts = dict(map(str.split, recording.result.stdout.splitlines()))
    return recording


def seconds_by(report, *keys):
    return {tuple(str(row[key]) for key in keys): row["self_weight"] / 1e9 for row in report["rows"]}


def leaves(report):
    return {row["function"] for row in report["rows"] if row["self"]} & LEAVES


def line_of(text, name):
    """The number and text of the first line that has `name` as a word, and a percentage."""
    rows = enumerate(re.sub("[|`]-", "  ", text).splitlines())  # Without a tree's branches.
    lines = [(number, line) for number, line in rows if name in line.split() and "%" in line]
    assert lines, f"no row for {name} in\n{text}"
    return lines[0]


def percentages(line):
    return [float(number) for number in re.findall(r"([\d.]+) ?%", line)]


def test_json_keys(team):
    report = team.summary
    assert {"samples", "lost", "whole_stacks", "joined_stacks", "findings", "sources", "events", "rows"} <= set(report)
    assert (report["event"], report["source"], report["lost"]) == ("cpu-clock", "clock", 0)
    assert [(entry["event"], entry["samples"]) for entry in report["events"]] == [("cpu-clock", report["samples"])]
    (source,) = report["sources"]
    assert (source["source"], source["event"]) == ("clock", "cpu-clock")
    assert 0 <= source["from"] < 1e9 < source["to"] < 60e9
    assert all({"function", "image", "path"} | COUNTS <= set(row) for row in report["rows"])
    assert all(finding["id"] and finding["message"] and finding["fix"] for finding in report["findings"])


@pytest.mark.parametrize("view", ["function", "image", "thread", "process", "cpu"])
def test_rows_add_up_and_come_hottest_first(team, view):
    report = team.json("--by", view)
    assert sum(row["self"] for row in report["rows"]) == report["samples"] == team.summary["samples"]
    weights = [row["self_weight"] for row in report["rows"]]
    assert weights == sorted(weights, reverse=True)
    assert all(row["self"] <= row["total"] <= report["samples"] for row in report["rows"])


def test_by_function(team, plugin):
    rows = {row["function"]: row for row in team.summary["rows"]}
    assert team.summary["rows"][0]["function"] == "shared_leaf"
    assert rows["shared_leaf"]["self_weight"] / 1e9 == about(0.6)
    assert rows["alpha_main"]["self"] < 5 and team.seconds("alpha_main") == about(0.4)
    assert team.seconds("closing") == about(0.05), "recursion must count once"
    assert (rows["plugin_work"]["image"], rows["plugin_work"]["path"]) == ("libplugin.so", str(plugin("plugin")))


def test_by_image(team):
    report = team.json("--by", "image")
    assert not any("function" in row for row in report["rows"])
    seconds = seconds_by(report, "image")
    assert (seconds["team",], seconds["libplugin.so",]) == (about(0.75), about(0.25))


def test_by_thread(team):
    seconds, ids = seconds_by(team.json("--by", "thread"), "pid", "tid", "thread"), team.facts
    # A thread can be sampled before it has named itself.
    assert {thread: time for thread, time in seconds.items() if time > 0.005} == {
        (ids["team"], ids["team"], "team"): about(0.15),
        (ids["team"], ids["alpha"], "alpha"): about(0.4),
        (ids["team"], ids["beta"], "beta"): about(0.2),
        (ids["helper"], ids["helper"], "helper"): about(0.25),
    }


@pytest.mark.parametrize("view", ["thread", "process", "cpu", "device"])
def test_a_filter_that_passes_every_task_changes_no_row(team, view):
    assert team.json("--by", view)["rows"] == team.json("--by", view, "--device", "*")["rows"]


def test_by_thread_within_an_image(team):
    seconds = seconds_by(team.json("--by", "thread", "--image", "libplugin"), "thread")
    assert seconds == {("helper",): about(0.25)}


def test_by_process(team):
    seconds = seconds_by(team.json("--by", "process"), "pid", "process")
    assert seconds == {(team.facts["team"], "team"): about(0.75), (team.facts["helper"], "helper"): about(0.25)}


@pytest.mark.parametrize("thread", ["alpha", "beta"])
def test_by_cpu(team, thread):
    report = team.json("--by", "cpu", "--thread", team.facts[thread])
    assert report["rows"][0]["cpu"] == int(team.facts[f"{thread}_cpu"])
    assert report["rows"][0]["self"] > 0.95 * report["samples"]


def test_default_view_fits_a_terminal_and_leads_with_the_answer(team):
    text = team.text()
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 80, text
    assert "\x1b" not in text
    number, line = line_of(text, "shared_leaf")
    assert number <= 5, text
    assert percentages(line)[0] == pytest.approx(100 * team.summary["rows"][0]["self"] / team.summary["samples"], abs=1)


@pytest.mark.parametrize(
    "view, first, second",
    [("image", "team", "libplugin.so"), ("thread", "alpha", "beta"), ("process", "team", "helper")],
)
def test_text_views(team, view, first, second):
    text = team.text("--by", view)
    assert line_of(text, first)[0] < line_of(text, second)[0], text


def test_text_by_cpu(team):
    line_of(team.text("--by", "cpu"), team.facts["alpha_cpu"])


def test_limit_and_all(team):
    two = team.text("--limit", "2")
    assert "shared_leaf" in two and "plugin_work" in two and "opening" not in two
    everything = team.text("--all")
    assert all(row["function"][:20] in everything for row in team.summary["rows"] if row["self"])


def test_tree(team):
    text = team.text("--tree")
    for path in (["_start", "main", "helper_main", "plugin_work"], ["alpha_main", "shared_leaf"]):
        lines = [line_of(text, name) for name in path]
        columns = [line.index(f" {name}") for name, (_, line) in zip(path, lines)]
        assert lines == sorted(lines) and columns == sorted(columns), text
    assert line_of(text, "alpha_main")[0] < line_of(text, "beta_main")[0]
    assert max(percentages(line_of(text, "alpha_main")[1])) == about(40)


def test_callers(team):
    text = team.text("--callers", "shared_leaf")
    (alpha_number, alpha), (beta_number, beta) = line_of(text, "alpha_main"), line_of(text, "beta_main")
    assert alpha_number < beta_number
    assert max(percentages(alpha)) / max(percentages(beta)) == about(2)
    assert "helper_main" not in text and "opening" not in text


def test_callers_of_an_unknown_function(team):
    errors = team.report("--callers", "shared_laef", status=1).stderr
    assert "shared_laef" in errors and "shared_leaf" in errors


@pytest.mark.parametrize(
    "flags, expected, seconds",
    [
        ("--process team", {"opening", "shared_leaf", "closing"}, 0.75),
        ("--process helper", {"plugin_work"}, 0.25),
        ("--process {helper}", {"plugin_work"}, 0.25),
        ("--thread alpha", {"shared_leaf"}, 0.4),
        ("--thread {beta}", {"shared_leaf"}, 0.2),
        ("--image libplugin.so", {"plugin_work"}, 0.25),
        ("--time ..{pause}", {"opening"}, 0.1),
        ("--time {pause}..", {"shared_leaf", "plugin_work", "closing"}, 0.9),
        ("--time {pause}..1000 --thread {team}", {"closing"}, 0.05),
        ("--cpu {beta_cpu} --thread beta", {"shared_leaf"}, 0.2),
        ("-e cpu-clock", LEAVES, 1.0),
    ],
)
def test_filter(team, flags, expected, seconds):
    flags = flags.format(**team.facts).split()
    report = team.json(*flags)
    assert leaves(report) == expected
    assert sum(row["self_weight"] for row in report["rows"]) / 1e9 == about(seconds)
    assert sum(team.stacks(*flags).values()) == pytest.approx(report["samples"], rel=0.01)


def test_cpu_filter_agrees_with_the_cpu_view(team):
    for row in team.json("--by", "cpu")["rows"]:
        assert team.json("--cpu", row["cpu"])["samples"] == row["self"]


def test_flags_may_come_before_the_file(team):
    assert team.wisprof.run("report", "--thread", "beta", team.path).stdout == team.text("--thread", "beta")


@pytest.mark.parametrize(
    "flag, value",
    [("--process", "nobody"), ("--thread", "gamma"), ("--image", "libnone.so"), ("--cpu", "999"), ("--time", "900..")],
)
def test_filter_that_matches_nothing_is_named(team, flag, value):
    assert flag in team.report(flag, value, status=1).stderr
    report = team.json(flag, value, status=1)
    assert (report["samples"], report["rows"]) == (0, [])
    assert not {"too-short", "idle"} & {finding["id"] for finding in report["findings"]}
    assert team.wisprof.run("export", "--format", "folded", flag, value, status=1).stdout == ""


def test_event_that_was_not_recorded(team):
    result = team.report("-e", "page-faults", status=1)
    assert "page-faults" in result.stderr and "cpu-clock" in result.stderr


def test_folded(team):
    text = team.folded()
    assert all(re.fullmatch(r"[^;]+(;[^;]+)* [1-9]\d*", line) for line in text.splitlines())
    stacks = folded.parse(text)
    assert len(stacks) == len(text.splitlines()), "equal stacks must share a line"
    assert sum(stacks.values()) == team.summary["samples"]
    closing = folded.through(stacks, "closing").most_common(1)[0][0]
    assert closing[0] == "_start" and closing[-4:] == ("main", "closing", "closing", "closing")


def test_export_to_a_file(team, wisprof):
    assert wisprof.run("export", "--format", "folded", "-o", "out.txt", team.path).stdout == ""
    assert (wisprof.folder / "out.txt").read_text() == team.folded()


@pytest.mark.parametrize("command", [["report"], ["export", "--format", "folded"]], ids=["report", "export"])
def test_output_that_cannot_be_written_is_a_failure(team, wisprof, command):
    with open("/dev/full", "w") as full:
        assert "No space left" in wisprof.run(*command, team.path, stdout=full, status=1).stderr


@pytest.mark.parametrize(
    "command, cause, other",
    [(["-F", "10", "--", "true"], "too-short", "idle"), (["-F", "20", "--", "sleep", "1"], "idle", "too-short")],
    ids=["too-short", "idle"],
)
def test_no_samples_is_explained(wisprof, command, cause, other):
    recording = wisprof.record("--source", "clock", *command)
    assert f"[{cause}]" in recording.result.stderr
    errors = recording.report(status=1).stderr
    assert f"[{cause}]" in errors and "fix:" in errors and f"[{other}]" not in errors
    report = recording.json(status=1)
    assert (report["samples"], report["rows"]) == (0, [])
    assert cause in [finding["id"] for finding in report["findings"]]
