"""The differential flame graph of `diff --html`, in Chromium."""

import json
import shutil

import pytest

from support.page import percent_in

FUNCTIONS = ("rising", "steady", "falling")


@pytest.fixture(scope="module")
def runs(module_wisprof, program):
    for name, seconds in dict(old=(0.1, 0.4), again=(0.1, 0.4), new=(0.5, 0.1)).items():
        module_wisprof.record("--source", "clock", "--", program("sway.c"), *seconds, output=f"{name}.wisp")
    return module_wisprof


def compare(runs, page, *arguments):
    result = runs.run("diff", *arguments, "--json", "--html", "diff.html")
    page.open(runs.folder / "diff.html")
    return {row.get("function"): row for row in json.loads(result.stdout)["rows"]}


def verdicts(page):
    return {row[4]: row[1] for row in page.cells("#rows tr")}


def tint(page, fraction):
    """Of the box under main at that place."""
    page.click_box(0.5, 0)
    page.each("#flame", "e.focus()")
    depth = 1
    while page.status[0] != "main":
        page.press("ArrowDown")
        depth += 1
    red, _, blue, _ = page.colour_at(fraction, depth)
    return "red" if red > blue + 30 else "blue" if blue > red + 30 else "grey"


@pytest.mark.parametrize("view", [[], ["--by", "image"]], ids=["by-function", "by-image"])
def test_only_changes_beyond_noise_have_a_colour(runs, page, view):
    compare(runs, page, "old.wisp", "new.wisp", "--judge", "time", *view)
    assert [verdicts(page)[name] for name in FUNCTIONS] == ["grew", "noise", "shrank"]
    assert [tint(page, fraction) for fraction in (0.3, 0.75, 0.94)] == ["red", "grey", "blue"]
    page.click("#old-side")
    assert [tint(page, fraction) for fraction in (0.3, 0.7, 0.93)] == ["blue", "grey", "red"]


def test_two_runs_of_one_program_have_none(runs, page):
    compare(runs, page, "old.wisp", "again.wisp")
    assert {verdicts(page)[name] for name in FUNCTIONS} == {"noise"}
    assert tint(page, 0.3) == "grey"


def test_shares_are_those_of_diff(runs, page):
    rows = compare(runs, page, "old.wisp", "new.wisp", "--judge", "share")
    shown = {name: (percent_in(old), percent_in(new)) for _, _, old, new, name, _ in page.cells("#rows tr")}
    for name in FUNCTIONS:
        assert shown[name] == (100 * rows[name]["old"], 100 * rows[name]["new"])


def test_a_folder_counts_as_its_mean_run(runs, page):
    (runs.folder / "olds").mkdir()
    for name in ("old.wisp", "again.wisp"):
        shutil.copy(runs.folder / name, runs.folder / "olds")
    compare(runs, page, "olds", "new.wisp", "--judge", "time")
    page.click("#old-side")
    page.choose("falling")
    weights = [runs.recording(name).seconds("falling") for name in ("old.wisp", "again.wisp")]
    total = page.each("#chosen-figures > span", "e.textContent")[1].split(" · ")[1]
    assert float(total.removesuffix(" ms")) == pytest.approx(500 * sum(weights), abs=1)


def test_the_page_never_replaces_a_recording(runs):
    before = (runs.folder / "new.wisp").read_bytes()
    assert "recording itself" in runs.run("diff", "old.wisp", "new.wisp", "--html", "new.wisp", status=1).stderr
    assert (runs.folder / "new.wisp").read_bytes() == before
