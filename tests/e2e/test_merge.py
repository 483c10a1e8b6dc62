"""`wisprof merge`: nothing is lost, and each sample keeps its device."""

import random
from collections import Counter

import pytest

from support import made_runs, readers, wisp_file
from support.outside import outside_file
from support.readers import column

pytestmark = pytest.mark.sanitize

FLEET = {"cam-1": {"f": 10, "g": 5}, "cam-2": {"f": 20}, "door": {"f": 1, "h": 40}}


@pytest.fixture
def fleet(wisprof):
    """Three devices, each with a build of its own, in the folder `in`."""
    for number, (host, samples) in enumerate(FLEET.items()):
        made_runs.write(wisprof.folder / f"in/{number}.wisp", samples, host=host)
    return merge(wisprof, "in", output="fleet.wisp")


@pytest.fixture(scope="module")
def builds(module_wisprof, program):
    """Real recordings of two builds of one program."""
    return [
        module_wisprof.record("--source", "clock", "--", program("inlined.c", *flags), "0.15", output=f"{name}.wisp")
        for name, flags in (("old", ["-g"]), ("new", ["-g", "-O1", "-no-pie"]))
    ]


def merge(wisprof, *arguments, output="merged.wisp", **options):
    return wisprof.recording(output, wisprof.run("merge", "-o", output, *arguments, **options))


def devices(recording, *flags):
    return {row["device"]: row["self"] for row in recording.json("--by", "device", *flags)["rows"]}


def test_samples_group_and_filter_by_device(fleet):
    assert "76 samples of 3 recordings from 3 devices" in fleet.result.stderr
    assert devices(fleet) == {"cam-1": 15, "cam-2": 20, "door": 41}
    for host, samples in FLEET.items():
        assert column(fleet.json("--device", host), "self") == samples
    assert devices(fleet, "--device", "cam-*") == {"cam-1": 15, "cam-2": 20}
    assert fleet.stacks("--device", "cam-2") == {("f",): 20}
    assert "door" in fleet.text("--by", "device")
    assert "door" in fleet.report("--device", "dor", status=1).stderr


def test_a_function_has_one_row_for_all_builds(fleet):
    assert [(row["function"], row["self"]) for row in fleet.summary["rows"]] == [("h", 40), ("f", 31), ("g", 5)]
    assert [(row["function"], row["total"]) for row in fleet.json("--tree")["tree"]] == [("h", 40), ("f", 31), ("g", 5)]
    assert fleet.json("--callers", "f")["callers"][0]["total"] == 31
    assert [(row["image"], row["self"]) for row in fleet.json("--by", "image")["rows"]] == [("app", 76)]


def test_equal_ids_on_two_devices_are_two_threads(fleet):
    for view in ("thread", "process"):
        rows = fleet.json("--by", view)["rows"]
        assert [(row["device"], row["pid"]) for row in rows] == [("door", 7), ("cam-2", 7), ("cam-1", 7)]


def test_pprof_filters_by_device(wisprof, fleet):
    wisprof.run("export", fleet.path, "-o", "fleet.pb.gz")
    flags = ["-sample_index=samples", "-tagfocus=device=door"]
    assert readers.pprof_top(wisprof.folder / "fleet.pb.gz", *flags)[0] == FLEET["door"]


def test_each_build_keeps_its_stacks_and_lines(wisprof, builds):
    merged = merge(wisprof, "--device-from", "file", *(each.path for each in builds))
    for each in builds:
        device = ["--device", each.path.stem]
        assert merged.stacks(*device) == each.stacks()
        assert lines(merged, *device) == lines(each)
    assert lines(merged) == lines(builds[0]) + lines(builds[1])
    assert merged.summary["weight"] == sum(each.summary["weight"] for each in builds)


def lines(recording, *flags):
    rows = recording.json("--by", "line", *flags)["rows"]
    return readers.sum_by_name(((row["function"], row["file"], row["line"]), row["total_weight"]) for row in rows)


def test_gmon_is_of_one_build(wisprof, builds, program):
    merged = merge(wisprof, "--device-from", "file", *(each.path for each in builds))
    wisprof.run("export", merged.path, "--device", "new", "-o", "gmon.out")
    seconds = readers.gprof(program("inlined.c", "-g", "-O1", "-no-pie"), wisprof.folder / "gmon.out")
    assert seconds["crunch_numbers"] == pytest.approx(builds[1].seconds("crunch_numbers"), abs=0.021)


def test_ways_to_name_devices(wisprof):
    for folder, host in (("left", "buildroot"), ("right", "buildroot"), ("bare", "localhost")):
        made_runs.write(wisprof.folder / folder / f"{folder[0]}.wisp", {"f": len(folder)}, host=host)
    inputs = ["left/l.wisp", "right", "bare/b.wisp"]
    by_host = merge(wisprof, *inputs)
    assert devices(by_host) == {"buildroot": 9, "b": 4} and "--device-from" in by_host.result.stderr
    assert devices(merge(wisprof, "--device-from", "file", *inputs)) == {"l": 4, "r": 5, "b": 4}
    assert devices(merge(wisprof, "--device-from", "folder", *inputs)) == {"left": 4, "right": 5, "bare": 4}
    assert devices(merge(wisprof, "left", "--device", "lab 2", "right", "bare")) == {"buildroot": 4, "lab 2": 9}
    assert devices(wisprof.recording("left/l.wisp")) == {"buildroot": 4}


def test_a_merge_of_merges_keeps_the_devices(wisprof, fleet):
    assert devices(merge(wisprof, fleet.path, "in/2.wisp")) == {"cam-1": 15, "cam-2": 20, "door": 82}


def test_it_reads_and_writes_pipes(wisprof, fleet):
    piped = wisprof.run("merge", "-o", "-", "-", "in/0.wisp", input=fleet.path.read_bytes(), encoding=None).stdout
    (wisprof.folder / "profile.wisp").write_bytes(piped)
    assert devices(wisprof.recording()) == {"cam-1": 30, "cam-2": 20, "door": 41}


def test_a_hostile_device_name_stays_text(wisprof):
    name = 'a\x1b[2J"\n<b>'
    made_runs.write(wisprof.folder / "a.wisp", {"f": 1}, host=name)
    merged = merge(wisprof, "a.wisp")
    assert devices(merged, "--device", name) == {name: 1}
    for text in (merged.text("--by", "device"), merged.text("--by", "thread"), merged.text()):
        assert "\x1b" not in text
    assert wisprof.run("export", "--format", "perf-script", merged.path).stdout.startswith('a\\x1b[2J"\\x0a<b>:app ')


def test_other_profilers_files_of_several_architectures(wisprof):
    names = ["perf-data/perf.data.armv7-3.4", "perf-data/perf.data.i686-3.4", "simpleperf/perf_g_fp.data"]
    paths = [outside_file(f"data/{name}") for name in names]
    merged = merge(wisprof, *(word for name, path in zip(names, paths) for word in ("--device", name, path)))
    events = Counter()
    for name, path in zip(names, paths):
        report = wisprof.recording(path).summary
        events.update({each["event"]: each["samples"] for each in report["events"]})
        assert column(merged.json("--device", name, "-e", report["event"]), "total") == column(report, "total")
    assert Counter({each["event"]: each["samples"] for each in merged.summary["events"]}) == events
    assert "several events" in merged.result.stderr


def test_a_thousand_devices(wisprof):
    chance = random.Random(8)
    counts = {f"unit{number}": chance.randrange(1, 99) for number in range(1000)}
    for host, count in counts.items():
        made_runs.write(wisprof.folder / f"in/{host}.wisp", {"f": count}, build=bytes([count % 5 + 1]), host=host)
    assert devices(merge(wisprof, "in", prefix=["prlimit", "--nofile=64"])) == counts


def test_a_cut_input_gives_what_it_has_and_is_named(wisprof, builds):
    data = builds[0].path.read_bytes()
    (wisprof.folder / "cut.wisp").write_bytes(data[:-5])
    merged = merge(wisprof, "--device-from", "file", "cut.wisp", builds[1].path)
    assert devices(merged)["cut"] == wisprof.recording("cut.wisp").summary["samples"]
    assert merged.findings["truncated-file"]["message"].startswith("cut: ")


def test_an_unreadable_input_stops_it_or_is_skipped(wisprof, fleet):
    (wisprof.folder / "in/9.wisp").write_bytes(b"\x01\0 no recording")
    before = fleet.path.read_bytes()
    for output in ("new.wisp", "fleet.wisp"):
        told = wisprof.run("merge", "-o", output, "in", status=1).stderr
        assert "in/9.wisp" in told and "--skip-unreadable" in told
    assert fleet.path.read_bytes() == before and not (wisprof.folder / "new.wisp").exists()
    merged = merge(wisprof, "--skip-unreadable", "missing.wisp", "in")
    assert merged.summary["samples"] == 76 and "2 skipped" in merged.result.stderr
    assert "in/9.wisp" in merged.result.stderr and "missing.wisp" in merged.result.stderr


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("in", 2, "needs an output"),
        ("-o new.wisp", 2, "inputs"),
        ("-o new.wisp in --device late", 2, "no input follows"),
        ("-o new.wisp --device-from hostname2 in", 2, "folder"),
        ("-o new.wisp in missing.wisp", 1, "does not exist"),
        ("-o new.wisp --skip-unreadable missing.wisp", 1, "no input can be read"),
        ("-o new.wisp empty", 1, "holds no recordings"),
        ("-o in/1.wisp in", 1, "the input itself"),
        ("-o /dev/full in", 1, "No space"),
    ],
)
def test_refusals(wisprof, fleet, arguments, status, cause):
    (wisprof.folder / "empty").mkdir()
    before = {path: path.read_bytes() for path in wisprof.folder.rglob("*.wisp*")}
    assert cause in wisprof.run("merge", *arguments.split(), status=status).stderr
    assert {path: path.read_bytes() for path in wisprof.folder.rglob("*.wisp*")} == before


def test_scribbled_inputs_never_crash_a_merge_or_an_export(wisprof, builds):
    chance = random.Random(8)
    for number in range(12):
        (wisprof.folder / f"{number}.wisp").write_bytes(wisp_file.scribbled(builds[0].path.read_bytes(), chance))
    merged = merge(wisprof, "--skip-unreadable", builds[1].path, ".", errors="replace")
    for format in ("pprof", "speedscope", "callgrind", "gmon", "perf-script"):
        arguments = ["export", merged.path, "--format", format, "-o", "out"]
        result = wisprof.run(*arguments, status=None, errors="replace", prefix=["prlimit", "--fsize=50000000"])
        assert result.returncode in (0, 1), result.stderr
