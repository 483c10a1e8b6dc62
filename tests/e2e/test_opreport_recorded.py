"""The reporting commands, and wisprof's own, on sessions that operf records."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.sanitize


@pytest.fixture(scope="module")
def split(program):
    return program("split.c", "-g", "-O1")


@pytest.fixture(scope="module")
def session(module_wisprof, split):
    """Two runs of one program."""
    module_wisprof.run("operf", "--callgraph", split)
    module_wisprof.run("operf", "--callgraph", "--append", split)
    return module_wisprof


def total(result):
    return sum(int(line.split()[0]) for line in result.stdout.splitlines() if line[0].isdigit())


def own_samples(result, symbol):
    return [int(line.split()[0]) for line in result.stdout.splitlines() if re.match(rf"\d.* {symbol}$", line)]


def test_both_kinds_of_report_agree(session):
    native = session.recording("oprofile_data").json("--no-inline")
    result = session.run("opreport", "-l")
    assert "Using " in result.stderr
    assert total(result) == native["samples"] > 0
    applications = re.findall(r"^ +(\d+)", session.run("opreport", "-n").stdout, re.MULTILINE)
    assert sum(map(int, applications)) == native["samples"]
    hottest = next(row for row in native["rows"] if row["image"] == "split")
    assert own_samples(result, hottest["function"]) == [hottest["self"]]


def test_header_says_what_was_measured(session):
    source = session.recording("oprofile_data").summary["source"]
    header = session.run("opreport").stdout.splitlines()[1]
    assert ("really CPU time" in header) == (source != "pmu")


def test_call_graph_has_each_call(session):
    entry = session.run("opreport", "-c", "-n", "-i", "heavy").stdout
    caller = re.search(r"^  (\d+) +100.000 .* main$", entry, re.MULTILINE)
    assert int(caller[1]) == pytest.approx(session.recording("oprofile_data").total("heavy"), rel=0.01)


def test_lines_assembly_and_gmon(session, split):
    assert re.search(r"split\.c:\d+ .* main$", session.run("opreport", "-cg").stdout, re.MULTILINE)
    assert re.search(r"^ +\d+ +[\d.]+ :", session.run("opannotate", "-s").stdout, re.MULTILINE)
    listing = session.run("opannotate", "-a", f"lib-image:{split}").stdout
    counted = sum(map(int, re.findall(r"^ *(\d+) +\S+ :", listing, re.MULTILINE)))
    assert counted == total(session.run("opreport", "-l", f"lib-image:{split}")) > 0
    session.run("opgprof", split)
    assert "heavy" in subprocess.check_output(["gprof", "-b", split], cwd=session.folder, text=True)


def test_xml_has_every_sample(session):
    profile = ElementTree.fromstring(session.run("opreport", "-X", "-d", "-g").stdout)
    samples = session.recording("oprofile_data").summary["samples"]
    assert sum(int(count.text) for count in profile.findall(".//symbol/count")) == samples
    assert sum(int(count.text) for count in profile.findall(".//detaildata/count")) == samples


def test_archive_reads_the_same(session):
    session.run("oparchive", "-o", "kept")
    assert session.run("opreport", "-lg", "archive:kept").stdout == session.run("opreport", "-lg").stdout


def test_unreadable_recording_costs_only_its_own_samples(session, wisprof):
    shutil.copytree(session.folder / "oprofile_data", wisprof.folder / "oprofile_data")
    (wisprof.folder / "oprofile_data/samples/current/000000.wisp").touch()
    samples = session.recording("oprofile_data").summary["samples"]
    assert total(wisprof.run("opreport", "-l")) == wisprof.recording("oprofile_data").summary["samples"] == samples


def test_rebuilt_binary_is_kept_apart(wisprof, split, program):
    shutil.copy(split, wisprof.folder / "app")
    wisprof.run("operf", "--separate-thread", "./app")
    before = total(wisprof.run("opreport", "-lx", "app"))
    (wisprof.folder / "app").unlink()
    shutil.copy(program("split.c", "-g"), wisprof.folder / "app")
    wisprof.run("operf", "--separate-thread", "--append", "./app")

    assert wisprof.run("opreport").stdout.count("Processes with a thread ID of") == 2
    lines = wisprof.run("opreport", "-xn", "--merge=tgid", "app").stdout.splitlines()
    summary = {line.split(None, 2)[2]: int(line.split()[0]) for line in lines}
    assert summary.pop("app") > 0
    ((name, samples),) = summary.items()
    assert name.startswith("app (earlier build ")
    assert samples == before
