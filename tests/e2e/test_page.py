"""The web page in Chromium: whatever the reader does, it shows the numbers that `report` gives."""

import re

import pytest

from support.browser import SHIFT
from support.page import number, percent_in, samples_in
from support.programs import SOURCES
from support.wisprof import REPOSITORY


def export(recording, *flags):
    path = recording.wisprof.folder / "page.html"
    recording.wisprof.run("export", "--format", "html", "-o", path, recording.path, *flags)
    return path


@pytest.fixture(scope="module")
def team(module_wisprof, program, plugin):
    return module_wisprof.record("--source", "clock", "--", program("team.c", "-ldl", "-g"), plugin("plugin"))


@pytest.fixture
def team_page(team, page):
    return page.open(export(team))


def wide_boxes(report):
    """Each node of the tree that has over 3% of the weight, with the `middle` of its box as a fraction of the width."""
    starts = {0: 0}
    for node in report["tree"]:
        start, width = starts[node["depth"]], node["total_weight"] / report["weight"]
        starts.update({node["depth"]: start + width, node["depth"] + 1: start})
        if width > 0.03:
            yield {**node, "middle": start + width / 2}


def status_of(node, report, part="total"):
    return node["function"], node[part], 100 * node[f"{part}_weight"] / report["weight"]


def row_of(report, function):
    return next(row for row in report["rows"] if row["function"] == function)


def shown_range(page):
    return "..".join(page.each("#from, #to", "e.value"))


def test_the_table_and_the_findings_are_there_from_the_start(team, team_page):
    team_page.assert_table_is(team.summary)
    assert team_page.each("#rows .name", "e.textContent")[0] == team.summary["rows"][0]["function"]
    assert team_page.each(".finding code", "e.textContent") == [finding["id"] for finding in team.summary["findings"]]


def test_a_reader_without_scripts_gets_the_report_as_text(team):
    text = re.search("<noscript>(.*)</noscript>", export(team).read_text(), re.DOTALL)[1]
    assert f"{team.summary['samples']:,} samples" in text and "alpha_main" in text


def test_each_box_lies_where_its_weight_puts_it(team, team_page):
    report = team.json("--tree")
    boxes = list(wide_boxes(report))
    assert len(boxes) > 10
    for node in boxes[::2]:
        assert team_page.colour_at(node["middle"], node["depth"] + 1)[3] == 255
        team_page.click_box(node["middle"], node["depth"] + 1)
        assert team_page.status == status_of(node, report)
        team_page.click("#unzoom")


def test_a_zoomed_box_fills_the_width_and_outlasts_a_filter(team, team_page):
    report = team.json("--tree")
    node = next(node for node in wide_boxes(report) if node["function"] == "beta_main")
    team_page.click_box(node["middle"], node["depth"] + 1)
    for fraction in (0.01, 0.99):
        team_page.click_box(fraction, node["depth"] + 1)
        assert team_page.status == status_of(node, report)
    assert team_page.text("#chosen-name") == "beta_main"
    team_page.click("#lanes .label[title^=beta]")
    narrowed = team.json("--thread", "beta")
    assert team_page.status == status_of(row_of(narrowed, "beta_main"), narrowed)


def test_the_inverted_graph_starts_at_the_sampled_functions(team, team_page):
    hottest = team.summary["rows"][0]
    team_page.click("#inverted")
    team_page.click_box(0.01, 1)
    assert team_page.status == status_of(hottest, team.summary, "self")
    leaf_stacks = {stack: count for stack, count in team.stacks().items() if stack[-1] == hottest["function"]}
    team_page.click_box(0.01, 2)
    caller, samples, _ = team_page.status
    assert samples == pytest.approx(sum(count for stack, count in leaf_stacks.items() if stack[-2] == caller), abs=3)


@pytest.mark.parametrize(
    "query, functions",
    [("CLOSING", ["closing"]), ("/^(alpha|beta)_main$/", ["alpha_main", "beta_main"])],
    ids=["recursive", "pattern"],
)
def test_search(team, team_page, query, functions):
    before = team_page.colour_at(0.1, 1)
    team_page.type("#search", query)
    rows = [row_of(team.summary, function) for function in functions]
    result = team_page.text("#search-result")
    assert samples_in(result) == sum(row["total"] for row in rows)
    assert percent_in(result) == 100 * sum(row["total_weight"] for row in rows) / team.summary["weight"]
    assert sorted(team_page.each("#rows .name", "e.textContent")) == functions
    assert team_page.colour_at(0.1, 1) != before


def test_search_counts_a_sample_once_and_survives_a_bad_pattern(team, team_page):
    team_page.type("#search", "/^(alpha_main|shared_leaf|beta_main)$/")
    assert samples_in(team_page.text("#search-result")) == team.total("alpha_main") + team.total("beta_main")
    for query, result in [("/(/", "not a valid regular expression"), ("(", "no match")]:
        team_page.type("#search", query)
        assert team_page.text("#search-result") == result


def test_a_dragged_range_and_a_thread_filter_every_view(team, team_page):
    lane = team_page.box("#overview")
    team_page.drag(*((lane["x"] + fraction * lane["width"], lane["y"] + 9) for fraction in (0.95, 0.2)))
    report = team.json("--time", shown_range(team_page))
    assert 0 < report["samples"] < team.summary["samples"]
    team_page.assert_table_is(report)
    assert team_page.status == ("all", report["samples"], 100)

    # A thread that is sampled before it has named itself has a second, lighter lane, under its parent's name.
    rows = team.json("--by", "thread", "--time", shown_range(team_page))["rows"]
    named = next(row for row in rows if row["thread"] != "team")
    team_page.click(f"#lanes .label[title*='thread {named['tid']} ']")
    team_page.assert_table_is(team.json("--time", shown_range(team_page), "--thread", named["thread"]))
    team_page.click("#clear-filter")
    team_page.assert_table_is(team.summary)


def test_a_range_within_a_zoomed_timeline(team, team_page):
    team_page.type("#from", "0,25")
    team_page.press("Enter")
    team_page.assert_table_is(team.json("--time", "0.25.."))
    team_page.click("#zoom-time")
    lane = team_page.box("#overview")
    team_page.drag((lane["x"] + lane["width"] / 2, lane["y"] + 9), (lane["x"] - 40, lane["y"] + 9))
    start, end = map(float, shown_range(team_page).split(".."))
    assert (start, end) == (0.25, pytest.approx((0.25 + team.summary["duration"] / 1e9) / 2, rel=0.01))


@pytest.mark.parametrize("flags", ["--thread alpha", "--image team --time 0.05..", "--no-inline"])
def test_the_options_of_export_apply(team, page, flags):
    page.open(export(team, *flags.split())).assert_table_is(team.json(*flags.split()))
    assert ("only" in page.text("#facts")) == (flags != "--no-inline")


def test_each_event_of_a_recording_with_every_kind_of_entry(wisprof, page):
    recording = wisprof.recording(REPOSITORY / "tests/data/format-1.wisp")
    for event in (event["event"] for event in recording.summary["events"] if event["samples"]):
        page.open(export(recording, "-e", event)).assert_table_is(recording.json("-e", event))


def test_raw_stacks_keep_their_times(wisprof, program, page):
    raw = wisprof.record("--source", "clock", "--stacks", "raw", "--", program("phases.c"), 40)
    page.open(export(raw))
    page.type("#from", f"{raw.summary['duration'] / 3e9:.3f}")
    page.press("Enter")
    page.assert_table_is(raw.json("--time", shown_range(page)))


def test_callers_and_callees(team, team_page):
    team_page.choose("shared_leaf")
    callers = {
        node["function"]: node["total"]
        for node in team.json("--callers", "shared_leaf")["callers"]
        if node["depth"] == 1
    }
    assert {name: number(samples) for _, samples, name in team_page.cells("#callers tr")} == callers
    team_page.click("#callers tr")
    assert team_page.text("#chosen-name") == "alpha_main"
    assert team_page.cells("#callees tr")[0][1:] == [f"{callers['alpha_main']:,}", "shared_leaf"]


def test_source_lines(team, team_page):
    report = team.json("--by", "line")
    for function in (report["rows"][0]["function"], "main"):
        team_page.choose(function)
        rows = [row for row in report["rows"] if row["function"] == function and row["line"]]
        text = (SOURCES / rows[0]["file"].split("/")[-1]).read_text().splitlines()
        shown = team_page.cells("#source tr")
        assert all(code == text[int(line) - 1] for _, _, line, code in shown) and len(shown) > len(rows)
        heat = {int(line): percent_in(total) for _, total, line, _ in shown if total}
        assert heat == {row["line"]: 100 * row["total_weight"] / report["weight"] for row in rows}


def test_source_text_can_be_left_out(team, page):
    assert "1664525U" in export(team).read_text()
    assert "1664525U" not in export(team, "--no-source").read_text()
    page.open(team.wisprof.folder / "page.html")
    assert {code for *_, code in page.cells("#source tr")} == {""}


def test_sorting(team_page):
    def column(place):
        return [row[place] for row in team_page.cells("#rows tr")]

    team_page.click("#headings th:nth-child(5) button")
    assert column(4) == sorted(column(4))
    team_page.click("#headings th:nth-child(4) button")
    samples = list(map(number, column(3)))
    assert samples == sorted(samples, reverse=True)
    team_page.click("#headings th:nth-child(4) button")
    assert list(map(number, column(3))) == sorted(samples)


def test_the_keyboard_alone(team, team_page):
    def tab_to(selector):
        for _ in range(40):
            team_page.press("Tab")
            if team_page.each(f"{selector}:focus", "1"):
                return
        pytest.fail(f"the tab key does not reach {selector}")

    report = team.json("--tree")
    roots = [node for node in report["tree"] if node["depth"] == 0]
    team_page.press("/", *"opening")
    assert samples_in(team_page.text("#search-result")) == team.total("opening")
    team_page.press("Escape")
    tab_to("#flame")
    team_page.press("ArrowDown", "ArrowRight", "Enter", "ArrowLeft")
    assert team_page.status == status_of(roots[1], report)
    team_page.press("Escape", "ArrowDown", "ArrowDown", "ArrowUp")
    assert team_page.status == status_of(roots[0], report)

    tab_to("#rows tr")
    team_page.press("ArrowDown", "Enter")
    assert team_page.text("#chosen-name") == team_page.each("#rows .name", "e.textContent")[1]

    team_page.each("#all-threads", "e.focus()")
    tab_to("#overview")
    team_page.press(*["ArrowLeft"] * 5)
    team_page.press(*["ArrowRight"] * 5, modifiers=SHIFT)
    start, end = (float(text) * 1e9 / report["duration"] for text in shown_range(team_page).split(".."))
    assert (start, end) == pytest.approx((0.1, 0.9), abs=0.01)
    team_page.assert_table_is(team.json("--time", shown_range(team_page)))


def test_dark_follows_the_system_and_the_button(team, page):
    def is_dark():
        return int(re.search(r"\d+", page.each("body", "getComputedStyle(e).backgroundColor")[0])[0]) < 64

    page.prefer("dark")
    page.open(export(team))
    root = page.colour_at(0.5, 0)
    assert is_dark()
    page.click("#theme")
    assert not is_dark() and page.colour_at(0.5, 0) != root


def test_a_phone_needs_no_sideways_scrolling(team_page):
    team_page.resize(360, 740)
    team_page.settle()
    team_page.settle()
    assert team_page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert team_page.each("#flame-canvas", "e.width === e.clientWidth && e.width > 280") == [True]
    assert team_page.box("#rows .name")["width"] > 120
