"""Recordings that the installed perf makes now, against what perf itself reads in them."""

import re
import shutil
import signal
from collections import Counter

import pytest

from support import chains, elf_files, folded, perf_file
from support.perf_file import total_samples
from support.wisprof import environment, findings

SHAPES = ["recursion", "qsort", "threads", "children"]
RECORD = ("perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "-F", "999")
CLOCK = ("-e", "cpu-clock:u")
DWARF = (*CLOCK, "--call-graph", "dwarf")
WAYS = {
    "frame pointers": (*CLOCK, "-g"),
    "dwarf": DWARF,
    "zstd": (*DWARF, "-z"),
    "pipe": (*DWARF, "-o", "-"),
    "zstd in a pipe": (*DWARF, "-z", "-o", "-"),
    "folder": (*CLOCK, "--threads"),
    "two events, many fields": (*CLOCK, "-e", "page-faults:u", "-d", "-W", "--sample-cpu", "--switch-events"),
    "group": ("-e", "{cpu-clock,page-faults}:Su"),
    "build ids in mappings": (*CLOCK, "--buildid-mmap"),
}
ROOTS = {"_start", "clone3", "__clone3", "clone", "__clone"}


@pytest.fixture(scope="module")
def target(program):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    return program("chains.c", "-fno-omit-frame-pointer")


def perf(runner, *command, **options):
    process = runner.spawn(*command, env=environment(HOME=str(runner.folder)), **options)
    return runner.finish(process).stdout


def record(runner, target, *flags):
    is_piped = "-o" in flags
    command = (*RECORD, *flags, *(() if is_piped else ("-o", "perf.data")), "--", *chains.command(target, SHAPES, 0.04))
    if not is_piped:
        perf(runner, *command)
    else:
        with (runner.folder / "perf.data").open("wb") as output:
            perf(runner, *command, stdout=output)
    return runner.recording("perf.data")


@pytest.fixture(scope="module")
def dwarf(module_wisprof, target):
    return record(module_wisprof, target, *DWARF)


def key(image, function):
    """The two tools choose differently among a library function's aliases."""
    return (image, function if image == "chains" and "@" not in function and "0x" not in function else None)


def samples_by_perf(runner):
    report = "perf report -i perf.data -n --sort dso,sym --no-children -g none --stdio --no-group --no-inline"
    result = runner.finish(runner.spawn(*report.split(), env=environment(HOME=str(runner.folder))), status=None)
    if result.returncode == -signal.SIGSEGV:
        pytest.skip("perf crashed on its own file, as 6.1 now and then does with zstd in a pipe")
    assert result.returncode == 0, result.stderr
    samples = Counter()
    for count, image, function in re.findall(r"% +(\d+) +(\S+) +\[.\] (\S+)", result.stdout):
        samples[key(image, function)] += int(count)
    return samples


def samples_by_wisprof(recording):
    samples = Counter()
    for event in filter(lambda event: event["samples"], recording.summary["events"]):
        for row in recording.json("--no-inline", "-e", event["event"])["rows"]:
            samples[key(row["image"], row["function"])] += row["self"]
    return +samples


def own_functions(samples):
    return {function: count for (_, function), count in samples.items() if function and function[0] != "_"}


@pytest.mark.parametrize("way", WAYS)
def test_samples_per_function_equal_perfs(wisprof, target, way):
    recording = record(wisprof, target, *WAYS[way])
    ours, theirs = samples_by_wisprof(recording), samples_by_perf(wisprof)
    assert ours["chains", "spin"] > 20
    assert ours.total() == theirs.total()
    assert own_functions(ours) == own_functions(theirs)
    assert ours["libc.so.6", None] == theirs["libc.so.6", None]
    assert not {"truncated-file", "damaged-file", "skipped-data"} & set(recording.findings)


def test_dwarf_stacks_are_true_and_no_fewer_are_whole_than_perfs(dwarf):
    score = chains.score(dwarf.real_calls(), SHAPES)
    assert score.right >= 0.97 and score.count("false") == 0, score
    script = perf(dwarf.wisprof, "perf", "script", "-i", dwarf.path, "--no-inline", "-F", "tid,ip,sym")
    whole = sum(bool(ROOTS & set(sample.split())) for sample in script.split("\n\n"))
    assert dwarf.summary["whole_stacks"] >= whole


def test_file_through_a_pipe(wisprof, dwarf):
    result = wisprof.run("export", "--format", "folded", "-", prefix=("sh", "-c", 'cat "$0" | "$@"', dwarf.path))
    assert result.stdout == dwarf.folded()


@pytest.mark.parametrize("options", [(), ("--sysroot", ".")], ids=["copied", "revised"])
def test_import_reads_like_its_input(wisprof, dwarf, options):
    result = wisprof.run("import", dwarf.path, "-o", "copy.wisp", *options)
    assert f"wrote {dwarf.summary['samples']} samples" in result.stderr
    assert wisprof.recording("copy.wisp").folded() == dwarf.folded()


@pytest.mark.sanitize
@pytest.mark.parametrize("is_interrupted", [False, True], ids=["cut", "interrupted"])
def test_half_a_file_keeps_its_samples_names_and_stacks(wisprof, dwarf, is_interrupted):
    data = bytearray(dwarf.path.read_bytes())
    del data[len(data) // 2 :]
    if is_interrupted:
        data[perf_file.DATA_AT + 8 : perf_file.DATA_AT + 16] = bytes(8)
    (wisprof.folder / "half.data").write_bytes(data)
    half = wisprof.recording("half.data")
    assert total_samples(half.summary) == perf_file.count_samples(data)
    assert "truncated-file" in half.findings
    assert chains.score(half.real_calls(), SHAPES).right >= 0.9


def test_another_build_at_the_same_path_is_not_used(wisprof, target, program):
    path = elf_files.copy(target, wisprof.folder / "chains")
    recording = record(wisprof, path, *DWARF)
    elf_files.copy(program("chains.c", "-O1"), path)
    assert not folded.through(recording.stacks(), "spin")
    assert "no-symbols" in findings(recording.summary)
    assert "no-symbols" in wisprof.run("import", recording.path, "-o", "copy.wisp").stderr

    elf_files.copy(target, wisprof.folder / "staging/chains")
    assert chains.score(recording.real_calls("--sysroot", "staging"), SHAPES).right >= 0.97
