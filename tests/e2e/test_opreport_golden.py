"""The reporting commands against what OProfile itself printed for the same sessions."""

import csv
import re
import shutil
import subprocess
import tarfile

import pytest

from support.outside import outside_file
from support.wisprof import REPOSITORY, Wisprof, binary, environment

pytestmark = pytest.mark.sanitize

INDEX = REPOSITORY.parent / "shared/oprofile/golden/INDEX.tsv"
CASES = list(csv.DictReader(INDEX.open(), delimiter="\t", quoting=csv.QUOTE_NONE)) if INDEX.exists() else []
# OProfile refused two sessions with the same sample files; here they are summed.
ANSWERED = {"088"}
DESCRIPTIONS = [
    (r"CPU: [^,\n]*", "CPU:"),
    (r"events \(.*\) with a unit mask of (0x\w+) \(.*\) count", r"events \1 count"),
    # A path that is longer here takes up the padding after it.
    (r"(/opt/\S+) +", r"\1 "),
]


def number(case):
    return case["file"][len("out/") : -len(".txt")]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The sessions were made in /opt/opdemo, which is ROOT/opt/opdemo here."""
    folder = tmp_path_factory.mktemp("root")
    for archive in outside_file("oprofile/golden").glob("*.tar.gz"):
        with tarfile.open(archive) as files:
            files.extractall(folder / "opt")
    return folder


def relocated(command, root):
    """The command with its folders under `root`, and the words that were added for that."""
    command = re.sub(r"(session-dir=|session:|archive:|root=|,)/opt", rf"\1{root}/opt", command)
    added = f"--root={root} " if "--root" not in command else ""
    if " -s -a " in command:
        added += f"--objdump-params=--prefix={root} "
    if command.startswith("opannotate archive:"):
        added += f"--search-dirs={root} "
    tool, rest = command.split(" ", 1)
    return f"{binary()} {tool} {added}{rest}", added


def comparable(text):
    """Without the descriptions, and with each run of equally frequent callers or callees sorted."""
    for pattern, replacement in DESCRIPTIONS:
        text = re.sub(pattern, replacement, text)
    lines = text.splitlines()
    if "-" * 79 not in lines:
        return lines
    runs = []
    for line in lines:
        arc = re.match(r"  (?:[0-9a-f]{8} )?(\d+) ", line)
        if arc and runs and runs[-1][0] == arc[1]:
            runs[-1][1].append(line)
        else:
            runs.append((arc and arc[1], [line]))
    return [line for _, run in runs for line in sorted(run)]


def check(case, root, session="arm11-imported"):
    for tool in re.findall(r"\S*gprof -b", case["command"]):
        if not shutil.which(tool.split()[0]):
            pytest.skip(f"needs {tool.split()[0]}")
    command, added = relocated(case["command"].replace("arm11-imported", session), root)
    folder = root / "opt/opdemo"
    result = subprocess.run(
        command, shell=True, cwd=folder, env=environment(LC_ALL="C"), capture_output=True, text=True
    )
    golden = outside_file("oprofile/golden") / case["file"]
    expected = golden.read_text().replace("arm11-imported", session)
    assert result.returncode == int(case["exit"]), result.stderr
    assert comparable(result.stdout.replace(added, "").replace(str(root), "")) == comparable(expected)

    complaint = golden.with_suffix(".err").read_text() if golden.with_suffix(".err").exists() else ""
    said = re.sub(r"(?m)^note: .*\n", "", result.stderr.replace(str(root), ""))
    assert said.startswith(complaint) if result.returncode else said == complaint
    if golden.with_suffix(".gmon").exists():
        assert (folder / "gmon.out").read_bytes() == golden.with_suffix(".gmon").read_bytes()


@pytest.mark.parametrize("case", [case for case in CASES if number(case) not in ANSWERED], ids=number)
def test_output_is_oprofiles(root, case):
    check(case, root)


@pytest.mark.parametrize("case", [case for case in CASES if case["session"] == "arm11"], ids=number)
def test_arm_session_needs_no_import(root, case):
    check(case, root, "arm11")


def test_opimport_writes_the_nodes_that_oprofiles_did(root, tmp_path):
    sessions = root / "opt/opdemo/sessions"
    files = list((sessions / "arm11").rglob("*.all"))
    assert files
    for index, path in enumerate(files):
        output = tmp_path / str(index)
        Wisprof(tmp_path).run("opimport", "-a", sessions / "arm11/abi", "-o", output, path)
        ours = output.read_bytes()
        theirs = (sessions / "arm11-imported" / path.relative_to(sessions / "arm11")).read_bytes()
        used = int.from_bytes(theirs[92:96], "little")
        buckets = len(theirs) - 4 * int.from_bytes(theirs[88:92], "little")
        assert len(ours) == len(theirs)
        assert ours[:52] == theirs[:52]
        assert ours[64 : 120 + 16 * used] == theirs[64 : 120 + 16 * used]
        assert ours[buckets:] == theirs[buckets:]


@pytest.mark.parametrize("session, samples, hottest", [("plain", 1394, 680), ("arm11", 197847, 9104)])
def test_wisprof_report_opens_them(root, wisprof, session, samples, hottest):
    report = wisprof.recording(root / "opt/opdemo/sessions" / session).json("--sysroot", root, "--no-inline")
    assert report["samples"] == samples
    assert [row["self"] for row in report["rows"] if row["function"] == "heavy_loop"] == [hottest]
