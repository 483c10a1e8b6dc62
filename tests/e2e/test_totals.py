"""Every view and export of a random profile has the totals that went into it."""

import json
import random
import re
from collections import Counter

import pytest

from support import readers

pytestmark = pytest.mark.sanitize

NAMES = [f"f{number}" for number in range(12)]


@pytest.fixture(scope="module", params=range(3))
def made(request, module_wisprof):
    """The stacks, recursive ones among them, and a recording of them."""
    chance = random.Random(request.param)
    stacks = Counter()
    for _ in range(chance.choice([5, 60, 400])):
        stacks[tuple(chance.choices(NAMES, k=chance.randint(1, 9)))] += chance.choice([1, 2, 50])
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items())
    module_wisprof.run("import", "-", "-o", f"{request.param}.wisp", input=text)
    return stacks, module_wisprof.recording(f"{request.param}.wisp")


def own(stacks):
    return readers.sum_by_name((stack[-1], count) for stack, count in stacks.items())


def within(stacks):
    return readers.sum_by_name((name, count) for stack, count in stacks.items() for name in set(stack))


def exported(recording, name):
    recording.wisprof.run("export", recording.path, "--format", name, "-o", f"out.{name}")
    return recording.wisprof.folder / f"out.{name}"


def test_reports(made):
    stacks, recording = made
    assert (readers.column(recording.summary, "self"), readers.column(recording.summary, "total")) == (
        own(stacks),
        within(stacks),
    )
    for view in ("line", "image", "thread", "process", "cpu", "device"):
        report = recording.json("--by", view, status=None)
        assert sum(row["self"] for row in report["rows"]) == report["samples"] == stacks.total(), view


def test_folded_and_merged(made):
    stacks, recording = made
    assert recording.stacks() == stacks
    recording.wisprof.run("merge", "-o", "twice.wisp", recording.path, exported(recording, "folded"))
    assert recording.wisprof.recording("twice.wisp").stacks() == stacks + stacks


def test_pprof_and_callgrind(made):
    stacks, recording = made
    assert readers.pprof_top(exported(recording, "pprof"), "-sample_index=0") == (own(stacks), within(stacks))
    assert readers.callgrind(exported(recording, "callgrind")) == (stacks.total(), own(stacks))


def test_speedscope_and_perf_script(made):
    stacks, recording = made
    document = json.loads(exported(recording, "speedscope").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    found = Counter()
    for profile in document["profiles"]:
        for sample, weight in zip(profile["samples"], profile["weights"]):
            found[tuple(names[frame] for frame in sample)] += weight
    assert found == stacks
    samples = exported(recording, "perf-script").read_text().strip().split("\n\n")
    assert Counter(tuple(reversed(re.findall(r"^\s+\w+ (f\d+)", sample, re.M))) for sample in samples) == stacks


def test_the_page(made, page):
    stacks, recording = made
    page.open(exported(recording, "html"))
    page.assert_table_is(recording.summary)
