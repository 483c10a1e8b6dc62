"""`diff`, on real recordings of rebuilt programs, and on recordings with chosen samples."""

import json
import random
import shutil

import pytest

from support import made_runs

pytestmark = pytest.mark.sanitize

REGRESSION = 3
USUAL = {"parse": 2000, "render": 5000, "flush": 3000}
HOSTILE = "<b>\x1b[2J\x1b]0;x\x07\udcff"


def diff(wisprof, *arguments, status=0):
    return json.loads(wisprof.run("diff", "--json", *arguments, status=status).stdout)


def marked(result, key="significant"):
    return {row["function"] for row in result["rows"] if row[key]}


@pytest.fixture(scope="module")
def real(module_wisprof, program):
    """A folder with recordings of three builds of one program. `lost` was rebuilt in place after its recording."""
    usual = program("stages.c", "-g")
    slower = program("stages.c", "-g", "-DEDITED", "-DPARSE_MS=500", name="stages-2")
    lost = shutil.copy(program("stages.c", "-g", "-DEDITED"), module_wisprof.folder / "stages")
    commands = dict(usual=[usual], again=[usual], longer=[usual, 2], slower=[slower], lost=[lost])
    running = [module_wisprof.start("record", "-o", name, "--", *command) for name, command in commands.items()]
    for process in running:
        module_wisprof.finish(process)
    shutil.copy(slower, lost)
    return module_wisprof


@pytest.mark.parametrize("by", ["function", "line", "image"])
@pytest.mark.parametrize("other", ["again", "longer"])
def test_two_runs_of_one_program_flag_nothing(real, other, by):
    result = diff(real, "usual", other, "--by", by, "--fail-over", "0")
    assert not [row for row in result["rows"] if row["significant"] or row["weight_significant"]]
    assert result["judged_by"] == ("time" if other == "again" else "share")
    assert sum(row["old"] for row in result["rows"]) == pytest.approx(1)


def test_a_slower_function_is_found_in_a_rebuilt_and_renamed_program(real):
    result = diff(real, "usual", "slower", "--no-inline", "--fail-over", "50", status=REGRESSION)
    parse = result["rows"][0]
    assert (parse["function"], parse["image"], parse["significant"]) == ("parse", "stages-2", True)
    assert (parse["old"], parse["new"]) == pytest.approx((0.5, 0.75), abs=0.1)
    assert marked(result, "weight_significant") == {"parse"}
    real.run("diff", "usual", "slower", "--fail-over", "200")


def test_a_gain_is_shown_and_passes_the_gate(real):
    result = real.run("diff", "slower", "usual", "--fail-over", "1")
    assert "beyond the noise" in result.stdout and "no regression" in result.stderr
    assert [line.split()[-2] for line in result.stdout.splitlines() if "%* " in line] == ["parse"]


def test_lines_are_followed_through_an_edit(real):
    result = diff(real, "usual", "slower", "--by", "line")
    grown = [(row["file"], row["old_line"], row["line"]) for row in result["rows"] if row["weight_significant"]]
    assert grown == [("stages.c", 104, 206)]
    assert "stages.c:206 (was 104)" in real.run("diff", "usual", "slower", "--by", "line").stdout


def test_a_build_that_is_gone_still_compares_by_function(real):
    result = diff(real, "lost", "usual", "--fail-over", "0")
    assert not marked(result)
    assert {row["function"] for row in result["rows"] if row["new"] > 0.3} == {"parse", "render"}
    told = real.run("diff", "lost", "usual", "--by", "line", status=1).stderr
    assert "the source lines of stages are not known for lost [not-comparable]" in told


def test_totals_include_callees(real):
    rows = {row["function"]: row for row in diff(real, "usual", "slower", "--total")["rows"]}
    assert rows["main"]["old"] > 0.9 and rows["main"]["weight_significant"]


@pytest.fixture
def made(wisprof):
    return lambda name, samples=USUAL, **options: made_runs.write(wisprof.folder / name, samples, **options)


def make_folder(made, name, seed, spread, **factors):
    chance = random.Random(seed)
    for run in range(6):
        samples = {key: round(count * factors.get(key, 1) * chance.gauss(1, spread)) for key, count in USUAL.items()}
        made(f"{name}/{run}.wisp", samples)


def test_the_spread_of_a_folder_is_the_noise(wisprof, made):
    for name, seed, spread in [("calm", 1, 0.01), ("wild", 2, 0.2)]:
        make_folder(made, name, seed, spread)
        make_folder(made, f"{name}-slower", seed + 10, spread, render=1.12)
    made("calm/0.wisp.old", {"other": 9000})
    (wisprof.folder / "calm/notes.txt").write_text("not a recording")

    result = diff(wisprof, "calm", "calm-slower/", "--fail-over", "4", status=REGRESSION)
    assert (result["old_runs"], marked(result, "weight_significant")) == (6, {"render"})
    assert result["regression"] == pytest.approx(0.06, abs=0.01)
    assert not marked(diff(wisprof, "calm/0.wisp", "calm-slower/0.wisp", "--fail-over", "4"))
    assert not marked(diff(wisprof, "wild", "wild-slower", "--fail-over", "0"))


def test_shares_follow_weight_and_few_heavy_samples_prove_nothing(wisprof, made):
    heavy = diff(wisprof, made("a"), made("b", {**USUAL, "read": (2, 2500 * made_runs.MILLISECOND)}))
    light = diff(wisprof, "a", made("c", {**USUAL, "read": 5000}))
    assert heavy["rows"][0]["new"] == light["rows"][0]["new"] == pytest.approx(1 / 3)
    assert not marked(heavy) and "read" in marked(light)


def test_the_rate_of_sampling_does_not_matter(wisprof, made):
    faster = {name: (4 * count, made_runs.MILLISECOND // 4) for name, count in USUAL.items()}
    result = diff(wisprof, made("a"), made("b", faster), "--fail-over", "0")
    assert all(row["old"] == row["new"] and row["old_weight"] == row["new_weight"] for row in result["rows"])


TWICE = {name: 2 * count for name, count in USUAL.items()}


@pytest.mark.parametrize(
    "samples, options, flags, status",
    [
        (TWICE, {}, (), REGRESSION),
        (TWICE, {}, ("--judge", "share"), 0),
        (TWICE, dict(target="./app --twice"), (), 0),
        (TWICE, dict(target="./app --twice"), ("--judge", "time"), REGRESSION),
        (TWICE, dict(target="pid 7 (app)", exit=None), (), 0),
        ({**USUAL, "parse": 4000}, dict(target="./app --other"), (), REGRESSION),
        ({**USUAL, "render": 500}, dict(target="./app --other"), (), 0),
        ({**USUAL, "render": 500}, {}, (), 0),
        ({**USUAL, "parse": 4000, "render": 3000}, {}, (), REGRESSION),
        ({**USUAL, "log": 1500}, {}, (), REGRESSION),
        ({"parse": 2000, "draw": 5000, "flush": 3000}, {}, (), 0),
    ],
)
def test_what_the_gate_takes_for_a_regression(wisprof, made, samples, options, flags, status):
    wisprof.run("diff", made("a"), made("b", samples, **options), "--fail-over", "10%", *flags, status=status)


def test_clones_hashes_versions_and_addresses_do_not_split_rows(wisprof, made):
    before = {"scan.isra.0": 900, "_Z3sumi.constprop.0": 900, "_ZN1a1b17h0123456789abcdefE": 900, 0x1000: 900}
    after = {"scan": 500, "scan.cold": 400, "_Z3sumi": 900, "_ZN1a1b17hfedcba9876543210E": 900, 0x2000: 900}
    result = diff(wisprof, made("a", before, image="libx.so.1"), made("b", after, image="libx.so.2"))
    assert {row["function"]: (row["old"], row["new"]) for row in result["rows"]} == dict.fromkeys(
        ["scan", "sum(int)", "a::b", "[libx.so.2]"], (0.25, 0.25)
    )


def test_addresses_are_kept_apart_within_one_build(wisprof, made):
    old, new = made("a", {0x1000: 900, 0x2000: 100}, build=b"1"), made("b", {0x1000: 100, 0x2000: 900}, build=b"1")
    assert marked(diff(wisprof, old, new)) == {"app+0x1000", "app+0x2000"}


def test_a_busy_machine_is_the_likelier_cause_unless_something_was_rebuilt(wisprof, made):
    slowed = {**USUAL, "render": 8000}
    old = made("a", build=b"1")
    assert not marked(diff(wisprof, old, made("same", slowed, build=b"1"), "--fail-over", "0"))
    assert "render" in marked(diff(wisprof, old, made("rebuilt", slowed)))


@pytest.mark.parametrize(
    "options, reason",
    [(dict(event="cycles"), "b measures cycles"), (dict(lost=2500), "b lost 20% of its samples")],
)
def test_what_cannot_be_compared_is_refused(wisprof, made, options, reason):
    made("a"), made("b", **options)
    result = diff(wisprof, "a", "b", "--fail-over", "5", status=1)
    assert result["rows"] == [] and reason in result["error"]
    assert [finding["id"] for finding in result["findings"]][-1] == "not-comparable"


@pytest.mark.parametrize(
    "arguments, status, told",
    [
        (["a"], 2, "give two recordings"),
        (["a", "a", "a"], 2, "third recording"),
        (["a", "a", "--fail-over", "nan"], 2, "needs a percentage"),
        (["a", "a", "--fail-over", "-1"], 2, "needs a percentage"),
        (["a", "missing"], 1, "missing does not exist"),
        (["a", "empty"], 1, "holds no recordings"),
        (["a", "a", "--thread", "nobody"], 1, "a has no samples to compare"),
    ],
)
def test_mistakes_are_named(wisprof, made, arguments, status, told):
    made("a")
    (wisprof.folder / "empty").mkdir()
    assert told in wisprof.run("diff", *arguments, status=status).stderr


def test_hostile_names_show_as_text(wisprof, made):
    image = HOSTILE[:-1]
    made("a", image=image, target=image), made("b", {**USUAL, HOSTILE: 5000}, image=image, target=image)
    result = wisprof.run("diff", "a", "b", "--fail-over", "1", status=REGRESSION)
    assert r"<b>\x1b[2J\x1b]0;x\x07\xff" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert diff(wisprof, "a", "b")["rows"][0]["function"] == image + "\ufffd"
