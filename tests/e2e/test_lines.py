"""Source lines and inlined calls: in real recordings, and against llvm-symbolizer at every instruction."""

import random
import shutil
from collections import Counter

import pytest

from support import elf_files as elf
from support import folded, sources, symbolizer, wisp_file
from support.sources import CHAIN, HOT, SOURCE, line_of, make_recording
from support.wisprof import findings

pytestmark = pytest.mark.sanitize

ARM = "arm-linux-gnueabihf-"


@pytest.fixture(scope="module")
def recording(module_wisprof, program):
    return module_wisprof.record("-e", "cpu-clock:u", "--", program("inlined.c", "-g"), "0.3")


def test_the_hot_line_comes_first(recording):
    report = recording.json("--by", "line")
    assert sources.hottest_line(report) == HOT
    assert report["rows"][0]["self"] > 0.9 * report["samples"] == 0.9 * sum(row["self"] for row in report["rows"])
    assert recording.text("--by", "line").splitlines()[0].endswith(f"%: inlined.c:{line_of('hot')}")
    assert not report["findings"]


def test_a_caller_s_line_is_that_of_the_call(recording):
    report = recording.json("--by", "line")
    totals = {(row["function"], row["line"]): row["total"] for row in report["rows"]}
    for caller, callee in (("main", "crunch_numbers"), ("crunch_numbers", "mix"), ("mix", "scramble")):
        assert totals[caller, line_of(f"calls {callee}")] > 0.7 * report["samples"]


def test_inlined_calls_are_frames_in_every_view(recording):
    assert folded.share(recording.stacks(), lambda stack: ";".join(stack).endswith(CHAIN)) > 0.7
    assert [row["function"] for row in recording.summary["rows"]].count("scramble") == 1
    callers = recording.json("--callers", "scramble")["callers"]
    assert [row["function"] for row in callers if row["depth"] == 1] == ["mix", "crunch_once"]
    assert "-scramble" in recording.text("--tree")


def test_no_inline_counts_them_for_the_function_that_holds_them(recording):
    assert "scramble" not in recording.real_calls() + recording.text("--no-inline")
    report = recording.json("--by", "line", "--no-inline")
    assert sources.hottest_line(report) == ("crunch_numbers", str(SOURCE), line_of("calls mix"))


def test_a_program_without_debug_info_is_named(wisprof, program):
    binary = program("inlined.c")
    report = make_recording(wisprof, binary, sources.addresses(binary, label="main")).json("--by", "line")
    assert sources.hottest_line(report) == ("main", "", 0)
    assert str(binary) in findings(report)["no-lines"]["message"]


def assert_agrees(wisprof, binary, prefix="", oracle=None):
    """Each line must have as many samples, as its own and in all, as llvm-symbolizer gives it."""
    if not shutil.which("llvm-symbolizer"):
        pytest.skip("needs llvm-symbolizer")
    addresses = sources.addresses(binary, prefix)
    chains = [[place[1:] for place in chain] for chain in symbolizer.llvm_chains(oracle or binary, addresses)]
    assert max(map(len, chains)) >= 3
    rows = make_recording(wisprof, binary, addresses).json("--by", "line")["rows"]
    own, everywhere = Counter(), Counter()
    for row in (row for row in rows if row["line"]):
        own[row["file"], row["line"]] += row["self"]
        everywhere[row["file"], row["line"]] += row["total"]
    assert +own == Counter(chain[0] for chain in chains if chain[0][1])
    assert everywhere == Counter(place for chain in chains for place in chain if place[1])


@pytest.mark.parametrize(
    "compiler, flags",
    [
        *((compiler, f"-gdwarf-{version}") for compiler in ("gcc", "clang") for version in (2, 3, 4, 5)),
        ("gcc", "-gdwarf-2 -gstrict-dwarf -fno-reorder-blocks-and-partition"),
        ("gcc", "-g -gdwarf64"),
        ("gcc", "-g -flto"),
        ("gcc", "-g -gsplit-dwarf"),
        ("gcc", "-g -no-pie -ffunction-sections"),
        ("clang", "-gline-tables-only"),
        (f"{ARM}gcc", "-g -mthumb"),
        ("aarch64-linux-gnu-gcc", "-g"),
    ],
)
def test_every_instruction_agrees_with_llvm(wisprof, program, compiler, flags):
    prefix = compiler.removesuffix("gcc").removesuffix("clang")
    assert_agrees(wisprof, program("inlined.c", *flags.split(), compiler=compiler), prefix)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(wisprof, program, method):
    if method not in elf.run("objcopy", "--help"):
        pytest.skip(f"needs an objcopy with {method}")
    plain = program("inlined.c", "-g")
    elf.run("objcopy", f"--compress-debug-sections={method}", plain, wisprof.folder / "app")
    assert (wisprof.folder / "app").stat().st_size < plain.stat().st_size
    assert_agrees(wisprof, wisprof.folder / "app", oracle=plain)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx(wisprof, program, compiler):
    assert_agrees(wisprof, program("shapes.cpp", "-g", "-std=c++17", compiler=compiler))
    names = [row["function"] for row in wisprof.recording().summary["rows"]]
    assert any(name.startswith("geometry::(anonymous namespace)::Square::area") for name in names)
    assert any("measure" in name and "::operator()" in name for name in names)
    assert names.count("geometry::twice(int)") == 1, "its inlined copies and its own code are one function"


def test_code_that_the_linker_dropped_lends_no_lines(wisprof, program):
    flags = ("-g", "-DDEAD_CODE", "-ffunction-sections", "-Wl,--gc-sections")
    binary = program("inlined.c", *flags, compiler=f"{ARM}gcc")
    rows = make_recording(wisprof, binary, sources.addresses(binary, ARM)).json("--by", "line")["rows"]
    assert HOT[2] in {row["line"] for row in rows}
    assert line_of("dead") not in {row["line"] for row in rows}
    assert "never_called" not in {row["function"] for row in rows}


def test_a_vmlinux_gives_the_kernel_lines(wisprof, program):
    vmlinux = program("inlined.c", "-g", "-Wl,--defsym=_text=_start", name="vmlinux")
    (text,) = (int(line.split()[0], 16) for line in elf.run("nm", vmlinux).splitlines() if line.endswith(" _text"))
    kernel = wisp_file.Image(wisp_file.KERNEL, "[kernel]", bytes.fromhex(elf.build_id(vmlinux)))
    stacks = [[wisp_file.Frame(kernel, at - text)] for at in sources.addresses(vmlinux, label="crunch_numbers")]
    wisp_file.write(wisprof.folder / "profile.wisp", stacks)
    assert "--vmlinux" in findings(wisprof.recording().json("--by", "line"))["no-lines"]["fix"]
    assert sources.hottest_line(wisprof.recording().json("--by", "line", "--vmlinux", vmlinux)) == HOT


def test_damaged_debug_info_is_survived(wisprof, program):
    binary = program("inlined.c", "-g")
    recording = make_recording(wisprof, binary, sources.addresses(binary), wisprof.folder / "app")
    sound = binary.read_bytes()
    listing = (line.split("]")[-1].split() for line in elf.run("readelf", "-SW", binary).splitlines())
    sections = [(int(words[3], 16), int(words[4], 16)) for words in listing if words and words[0].startswith(".debug_")]
    chance = random.Random(7)
    for _ in range(40):
        damaged = bytearray(sound)
        start, size = chance.choice(sections)
        for _ in range(chance.choice([1, 4, 30])):
            damaged[start + chance.randrange(size)] = chance.randrange(256)
        (wisprof.folder / "app").write_bytes(damaged)
        report = recording.json("--by", "line")
        assert sum(row["self"] for row in report["rows"]) == report["samples"] > 0
