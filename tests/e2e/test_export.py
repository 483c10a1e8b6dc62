"""Each export, as read by the tool that it is for, gives the numbers of `report`."""

import gzip
import json
import re
from collections import Counter

import pytest

from support import made_runs, readers, speedscope
from support.browser import Browser, find_chromium
from support.outside import outside_file
from support.programs import SOURCES
from support.readers import column, sum_by_name
from support.wisp_file import Contents

FORMATS = ["pprof", "speedscope", "callgrind", "perf-script", "gmon"]
FILTERS = [["--thread", "beta"], ["--process", "helper"], ["--image", "team", "--time", "0.05.."]]
HOSTILE = {
    'quote" back\\slash <b>&amp;': 'quote" back\\slash <b>&amp;',
    "two\nfn=(1) lines\n\n7 7 7": "two\\x0afn=(1) lines\\x0a\\x0a7 7 7",
    "\x1b[2Jescape": "\\x1b[2Jescape",
    "not\udcffutf8": "not\\xffutf8",
    "f(int) const (x); größe": "f(int) const (x); größe",
    "# remark": "# remark",
}


@pytest.fixture(scope="module")
def team(module_wisprof, program, plugin):
    return module_wisprof.record("--source", "clock", "--", program("team.c", "-ldl", "-g"), plugin("plugin"))


@pytest.fixture(scope="module")
def inlined(module_wisprof, program):
    return module_wisprof.record("--source", "clock", "--", program("inlined.c", "-g"), "0.2", output="inlined.wisp")


@pytest.fixture(scope="module")
def hostile(module_wisprof):
    samples = {name: 10 * number for number, name in enumerate(HOSTILE, 1)}
    made_runs.write(module_wisprof.folder / "hostile.wisp", samples, image="# a 12 1.5: (b\n", target="x\nevents: y")
    return module_wisprof.recording("hostile.wisp")


@pytest.fixture(scope="module")
def in_speedscope():
    if not find_chromium() or not speedscope.page().exists():
        pytest.skip("needs chromium and speedscope")
    with Browser(find_chromium(), speedscope.SOFTWARE_WEBGL) as browser:
        yield lambda path: speedscope.read(browser, path)


def export(recording, name, *flags):
    recording.wisprof.run("export", recording.path, "-o", name, *flags)
    return recording.wisprof.folder / name


def line_of(comment):
    lines = (SOURCES / "inlined.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def hostile_counts(scale=1):
    return {shown: 10 * number * scale for number, shown in enumerate(HOSTILE.values(), 1)}


def leaves(stacks):
    sums = Counter()
    for stack, weight in stacks.items():
        sums[stack[-1]] += weight
    return sums


def script_samples(text):
    """(tid, weight) of each sample."""
    return [
        (int(tid), int(weight)) for tid, weight in re.findall(r"^\S.* \d+/(\d+) .*\.\d{6}: +(\d+) \S+: $", text, re.M)
    ]


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], *FILTERS], ids=" ".join)
def test_pprof_has_each_functions_weight(team, flags):
    report = team.json(*flags)
    own, total = readers.pprof_top(export(team, "team.pb.gz", *flags))
    assert own == column(report, "self_weight") and own.total() == report["weight"] > 0
    # pprof takes functions of one name for one, such as libc's clock_gettime and the vDSO's.
    names = Counter(row["function"] for row in report["rows"])
    assert all(total[row["function"]] == row["total_weight"] for row in report["rows"] if names[row["function"]] == 1)


def test_pprof_has_samples_and_thread_labels(team):
    path = export(team, "team.pb.gz")
    assert readers.pprof_top(path, "-sample_index=samples")[0] == column(team.summary, "self")
    for key, name in (("thread", "alpha"), ("process", "helper")):
        own, _ = readers.pprof_top(path, f"-tagfocus={key}=^{name}$")
        assert own == column(team.json(f"--{key}", name), "self_weight")


def test_pprof_has_mappings_build_ids_lines_and_inlined_calls(inlined, program):
    binary = program("inlined.c", "-g")
    raw = readers.pprof(export(inlined, "inlined.pprof"), "-raw")
    build_id = re.search(r"Build ID: (\w+)", readers.run("readelf", "-n", binary))[1]
    assert re.search(rf"^Mappings\n1: \S+ {binary} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw, re.M)
    chain = {"scramble": "hot", "mix": "calls scramble", "crunch_numbers": "calls mix"}
    lines = r"\s+".join(rf"{name} \S*inlined.c:{line_of(comment)}\b.*" for name, comment in chain.items())
    address = re.search(rf"(0x\w+) M=1 {lines}", raw)[1]
    assert readers.run("addr2line", "-fie", binary, address).split()[::2] == list(chain)


@pytest.mark.sanitize
def test_pprof_has_a_sample_type_for_each_event(wisprof):
    made_runs.write(wisprof.folder / "in/a.wisp", {"f": (3, 1000), "g": (4, 1000)})
    made_runs.write(wisprof.folder / "in/b.wisp", {"f": (5, 7)}, event="page-faults")
    wisprof.run("merge", "-o", "profile.wisp", "in")
    path = export(wisprof.recording(), "both.pb.gz")
    assert readers.pprof_top(path)[0] == {"f": 3000, "g": 4000}
    assert readers.pprof_top(path, "-sample_index=page-faults")[0] == {"f": 35}
    assert readers.pprof_top(path, "-sample_index=page-faults_samples")[0] == {"f": 5}
    path = export(wisprof.recording(), "one.pb.gz", "-e", "page-faults")
    assert "\nsamples/count page-faults/count[dflt]\n" in readers.pprof(path, "-raw")


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], *FILTERS], ids=" ".join)
def test_callgrind_has_each_functions_samples(team, flags):
    report, path = team.json(*flags), export(team, "callgrind.out", *flags)
    assert readers.callgrind(path) == (report["samples"], column(report, "self"))
    total, inclusive = readers.callgrind(path, "--inclusive=yes")
    assert total == report["samples"]
    for name in ("main", "closing", "shared_leaf", "beta_main", "plugin_work"):
        assert inclusive[name] == column(report, "total")[name]


def test_callgrind_annotates_the_hot_line(inlined):
    path = export(inlined, "inlined.callgrind")
    text = readers.run("callgrind_annotate", "--show=Samples", "--show-percs=no", path, cwd="/")
    rows = inlined.json("--by", "line")["rows"]
    samples = sum(row["self"] for row in rows if row["function"] == "scramble" and row["line"] == line_of("hot"))
    assert re.search(rf"^ *{samples:,} .*/\* hot \*/$", text, re.M)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], ["--thread", "beta"]], ids=" ".join)
def test_gprof_has_each_functions_seconds(team, program, flags):
    binary, path = program("team.c", "-ldl", "-g"), export(team, "gmon.out", *flags)
    weights = column(team.json("--image", "team", "--no-inline", *flags), "self_weight")
    seconds = readers.gprof(binary, path)
    assert "shared_leaf" in seconds
    # gprof prints hundredths, and counts a stub of the PLT for the symbol before it.
    for name in seconds | weights:
        assert seconds[name] == pytest.approx(weights[name] / 1e9, abs=0.011), name
    assert re.search(
        r"beta_main \[\d+\]\n\[\d+\].* shared_leaf|shared_leaf \[", readers.run("gprof", "-bq", binary, path)
    )


def test_gmon_is_of_the_image_chosen(team, plugin):
    result = team.wisprof.run("export", "-o", "gmon.out", "--image", "libplugin")
    report = team.json("--image", "libplugin")
    assert f"{report['samples']:,} samples, those in {plugin('plugin')}\n" in result.stderr
    seconds = readers.gprof(plugin("plugin"), team.wisprof.folder / "gmon.out")
    assert seconds["plugin_work"] == pytest.approx(report["weight"] / 1e9, abs=0.011)


def test_gmon_holds_more_samples_than_one_bin_does(wisprof, inlined, program):
    copies = 70_000 // inlined.json("--image", "inlined")["samples"] + 1
    wisprof.run("merge", "-o", "some.wisp", *[inlined.path] * 10)
    wisprof.run("merge", "-o", "profile.wisp", *["some.wisp"] * copies)
    seconds = readers.gprof(program("inlined.c", "-g"), export(wisprof.recording(), "gmon.out"))
    expected = column(wisprof.recording().json("--no-inline"), "self_weight")["crunch_numbers"] / 1e9
    assert seconds["crunch_numbers"] == pytest.approx(expected, abs=0.011)


@pytest.mark.slow
def test_speedscope_has_each_threads_stacks(team, in_speedscope):
    profiles = in_speedscope(export(team, "team.json"))
    rows = team.json("--by", "thread")["rows"]
    label = "{thread}, tid {tid} ({process}, pid {pid})"
    assert {name: (unit, stacks.total()) for name, (unit, stacks) in profiles.items()} == {
        label.format(**row): ("nanoseconds", row["self_weight"]) for row in rows
    }
    stacks = sum((stacks for _, stacks in profiles.values()), Counter())
    assert leaves(stacks) == column(team.summary, "self_weight")
    assert set(stacks) >= set(team.stacks())


@pytest.mark.slow
def test_speedscope_reads_perf_script(team, in_speedscope):
    """It weighs samples by their times, so a thread's total is the time from its first sample to its last."""
    profiles = in_speedscope(export(team, "team.perf"))
    assert {stack for _, stacks in profiles.values() for stack in stacks} >= set(team.stacks())
    samples = Contents(team.path).samples
    for thread in ("alpha", "beta"):
        times = [sample["time"] for sample in samples if f"{thread}\0".encode() in sample["thread"][0]]
        ((_, stacks),) = [profile for name, profile in profiles.items() if name.startswith(thread)]
        assert stacks.total() == pytest.approx((max(times) - min(times)) / 1e9, abs=1e-5)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], *FILTERS], ids=" ".join)
def test_perf_script_and_speedscope_have_the_samples_selected(team, flags):
    rows = team.json("--by", "thread", *flags)["rows"]
    samples = script_samples(export(team, "team.perf", *flags).read_text())
    assert sum_by_name(samples) == sum_by_name((row["tid"], row["self_weight"]) for row in rows)
    assert len(samples) == sum(row["self"] for row in rows)
    profiles = json.loads(export(team, "team.json", *flags).read_text())["profiles"]
    assert Counter(weight for each in profiles for weight in each["weights"]) == Counter(w for _, w in samples)


@pytest.mark.sanitize
def test_hostile_names_stay_text_in_pprof_and_callgrind(hostile):
    assert readers.pprof_top(export(hostile, "hostile.pb.gz"), "-sample_index=samples")[0] == hostile_counts()
    assert readers.callgrind(export(hostile, "hostile.callgrind")) == (210, hostile_counts())


@pytest.mark.slow
def test_hostile_names_stay_text_in_speedscope(hostile, in_speedscope):
    ((_, stacks),) = in_speedscope(export(hostile, "hostile.json")).values()
    assert leaves(stacks) == hostile_counts(made_runs.MILLISECOND)
    # Samples without times lie a millisecond apart, and speedscope halves the first and the last.
    ((name, (_, stacks)),) = in_speedscope(export(hostile, "hostile.perf")).items()
    assert name.endswith(" pid: 7 tid: 7")
    assert leaves(stacks) == pytest.approx(hostile_counts(0.001), abs=0.00051)


@pytest.mark.parametrize("name", ["perf-data/perf.data.callgraph-3.8", "simpleperf/perf_with_callchain_record.data"])
def test_other_profilers_files_export_whole(wisprof, name):
    wisprof.run("import", outside_file(f"data/{name}"), "-o", "profile.wisp")
    recording = wisprof.recording()
    samples = recording.summary["samples"]
    assert readers.pprof_top(export(recording, "a.pb.gz"), "-sample_index=0")[0].total() == samples
    assert readers.callgrind(export(recording, "a.callgrind"))[1].total() == samples
    assert len(script_samples(export(recording, "a.perf").read_text())) == samples


@pytest.mark.parametrize(
    "format, names",
    [
        ("pprof", "a.pb.gz a.pb a.pprof A.PB.GZ"),
        ("speedscope", "a.json a.speedscope.json a.speedscope"),
        ("callgrind", "callgrind.out callgrind.out.12 a.callgrind"),
        ("gmon", "gmon.out a.gmon"),
        ("perf-script", "a.perf a.perf-script a.linux-perf.txt"),
        ("folded", "a.folded a.collapsed"),
        ("svg", "v1.2.svg callgrind.svg"),
        ("html", "a.html"),
    ],
)
def test_the_format_follows_from_the_name(inlined, format, names):
    flags = ["--no-inline", "--no-source"]
    piped = inlined.wisprof.run("export", inlined.path, "--format", format, *flags, encoding=None).stdout
    for name in names.split():
        assert export(inlined, name, *flags).read_bytes() == piped, name


def test_a_format_that_is_given_wins(inlined):
    assert b"crunch_numbers" in gzip.decompress(export(inlined, "b.json", "--format", "pprof").read_bytes())


@pytest.mark.sanitize
@pytest.mark.parametrize("format", FORMATS)
def test_a_failure_is_named_and_spares_what_was_there(wisprof, inlined, format):
    kept = wisprof.folder / "kept"
    kept.write_bytes(b"\x01earlier\0")
    for arguments, cause in [
        ([inlined.path, "-o", "kept", "--thread", "nobody"], "nobody"),
        (["missing.wisp", "-o", "kept"], "does not exist"),
        ([inlined.path, "-o", inlined.path], "the recording itself"),
        ([inlined.path, "-o", "no/folder", "--no-inline"], "cannot create no/folder"),
        ([inlined.path, "-o", "/dev/full", "--no-inline"], "No space"),
    ]:
        assert cause in wisprof.run("export", "--format", format, *arguments, status=1).stderr
    assert kept.read_bytes() == b"\x01earlier\0"


def test_refusals(wisprof, hostile):
    assert "--format" in wisprof.run("export", hostile.path, "-o", "out.txt", status=2).stderr
    assert "pprof" in wisprof.run("export", hostile.path, "--format", "prof", status=2).stderr
    assert "link-time addresses" in wisprof.run("export", hostile.path, "-o", "gmon.out", status=1).stderr
    huge = made_runs.write(hostile.path.with_name("huge.wisp"), {"f": (2_000_000_000, 1)})
    assert "at most 1,000,000,000" in wisprof.run("export", huge, "-o", "a.perf", status=1).stderr
    assert list(wisprof.folder.iterdir()) == []
