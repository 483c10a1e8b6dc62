"""`wisprof annotate`: source and instructions with their shares, and what it does when something is missing."""

import os
import re
import shutil

import pytest

from support import elf_files as elf
from support import programs, sources, wisp_file
from support.sources import SOURCE, line_of, make_recording
from support.wisprof import environment

pytestmark = pytest.mark.sanitize

ARM = "arm-linux-gnueabihf-"
HEAT = r"^(?: *([\d.]+)%| {6})  (?: *([\d.]+)%| {6}) [ >]"


def source_lines(text):
    """By number: self, total and text."""
    found = re.findall(HEAT + r" *(\d+)(?:  (.*))?$", text, re.MULTILINE)
    return {int(number): (float(own or 0), float(total or 0), code) for own, total, number, code in found}


def instructions(text):
    """By address: self and mnemonic."""
    found = re.findall(HEAT + r" +([0-9a-f]+):(?:  (\S+).*)?$", text, re.MULTILINE)
    return {int(address, 16): (float(own or 0), mnemonic) for own, _, address, mnemonic in found}


@pytest.fixture(scope="module")
def real(module_wisprof, program):
    return module_wisprof.record("-e", "cpu-clock:u", "--", program("inlined.c", "-g"), "0.3")


def annotate(recording, *arguments, **options):
    return recording.wisprof.run("annotate", *arguments, recording.path, **options)


@pytest.mark.parametrize("function", ["scramble", "crunch_numbers", "main"])
def test_each_line_has_the_shares_that_report_gives(real, function):
    report = real.json("--by", "line")
    lines = source_lines(annotate(real, function).stdout)
    rows = [row for row in report["rows"] if row["function"] == function]
    assert rows
    for row in rows:
        shares = [100 * row[key] / report["weight"] for key in ("self_weight", "total_weight")]
        assert list(lines[row["line"]][:2]) == pytest.approx(shares, abs=0.051)
    assert all(code == SOURCE.read_text().splitlines()[number - 1] for number, (*_, code) in lines.items())
    assert len(lines) > len(rows), "there is context"


def test_calls_and_inlined_lines_are_pointed_out(real):
    text = annotate(real, "numbers").stdout
    assert re.search(r"calls mix \*/\n +`- [\d.]+% in mix\n", text)
    assert re.search(rf"> +inlined.c:{line_of('hot')}  for \(", text)


def test_several_matches_are_listed(real):
    result = annotate(real, "crunch", status=1)
    assert re.findall(r"crunch_\w+", result.stdout) == ["crunch_numbers", "crunch_once"]
    assert "fits 2 functions" in result.stderr
    assert "did you mean 'scramble'" in annotate(real, "scrambel", status=1).stderr
    assert "name the function" in real.wisprof.run("annotate", "profile.wisp", status=2).stderr


def test_instructions_are_interleaved_with_source(real):
    text = annotate(real, "crunch_numbers", "--asm").stdout
    assert sum(own for own, _ in instructions(text).values()) == pytest.approx(
        100 * real.total("crunch_numbers") / real.summary["samples"], abs=1.5
    )
    assert re.search(r"/\* hot \*/\n.* [0-9a-f]+:  \w+", text)
    assert "inlined in crunch_once" in annotate(real, "scramble", "--asm").stdout


@pytest.mark.parametrize("strip", ["none", "strip", "sstrip"])
@pytest.mark.parametrize("prefix, flags", [(ARM, ["-mthumb"]), (ARM, ["-marm"]), ("aarch64-linux-gnu-", []), ("", [])])
def test_the_right_objdump_reads_the_right_instruction_set(wisprof, program, prefix, flags, strip):
    binary = program("inlined.c", "-g", *flags, compiler=f"{prefix}gcc")
    code = elf.instructions(binary, prefix)
    expected = {at: name for at, label, name in code if label == "crunch_numbers" and not name.startswith(".")}
    app = elf.copy(binary, wisprof.folder / "root/app")
    if strip != "none":
        elf.run(f"{prefix}objcopy", "--only-keep-debug", binary, f"{app}.debug")
        elf.run(f"{prefix}strip", app)
    if strip == "sstrip":
        elf.sstrip(app, app)
    hot = list(expected)[2]
    recording = make_recording(wisprof, binary, [hot], "/board/app", wisp_file.THUMB * ("-mthumb" in flags))
    text = annotate(recording, "crunch_numbers", "--asm", "--sysroot", "root").stdout
    shown = instructions(text)
    assert shown[hot][0] == 100 and "/* hot */" in text
    last = max(at for at, name in expected.items() if not name.startswith(("nop", "cs", "data16", "xchg")))
    assert {at: shown[at][1] for at in expected if at <= last} == {at: expected[at] for at in expected if at <= last}


@pytest.fixture
def thumb(wisprof, program):
    binary = program("inlined.c", "-g", "-mthumb", compiler=f"{ARM}gcc")
    return make_recording(wisprof, binary, sources.addresses(binary, ARM, "crunch_numbers")[2:6], flags=wisp_file.THUMB)


def with_only(folder, **tools):
    (folder / "bin").mkdir()
    for name, tool in tools.items():
        (folder / "bin" / name).symlink_to(shutil.which(tool) or pytest.skip(f"needs {tool}"))
    return environment(PATH=str(folder / "bin"), OBJDUMP="")


@pytest.mark.parametrize(
    "name, tool", [("arm-poky-linux-gnueabi-objdump", f"{ARM}objdump"), ("llvm-objdump-99", "llvm-objdump")]
)
def test_a_vendor_s_objdump_or_llvm_s_is_found(wisprof, thumb, name, tool):
    result = annotate(thumb, "crunch_numbers", "--asm", env=with_only(wisprof.folder, **{name: tool}))
    assert "bx" in {mnemonic for _, mnemonic in instructions(result.stdout).values()}


def test_a_missing_objdump_is_named_and_the_rest_shown(wisprof, thumb):
    result = annotate(thumb, "crunch_numbers", "--asm", env=with_only(wisprof.folder))
    assert f"{ARM}objdump" in result.stderr
    assert list(instructions(result.stdout).values()) == [(25, "")] * 4 and "/* hot */" in result.stdout
    assert "no-such-tool" in annotate(thumb, "crunch_numbers", "--asm", "--objdump", "no-such-tool").stderr


def test_without_lines_the_instructions_are_shown(wisprof, program):
    binary = program("inlined.c")
    result = annotate(make_recording(wisprof, binary, sources.addresses(binary, label="main")[:1]), "main")
    assert "[no-lines]" in result.stderr and any(mnemonic for _, mnemonic in instructions(result.stdout).values())


@pytest.fixture
def moved(wisprof, program):
    """Compiled in a folder that this machine does not have."""
    binary = program("inlined.c", "-g", f"-fdebug-prefix-map={programs.SOURCES}=/builder/app/src")
    return make_recording(wisprof, binary, sources.addresses(binary, label="crunch_numbers"))


def place_source(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, (1, 1))


def test_a_missing_source_is_named_and_the_shares_shown(moved):
    result = annotate(moved, "scramble")
    assert "/builder/app/src/inlined.c was not found" in result.stderr
    assert source_lines(result.stdout)[line_of("hot")][0] > 50


@pytest.mark.parametrize(
    "option, finds",
    [
        ("--source-map=/builder/app=my copy", True),
        ("--source-map=/builder/app/=my copy/", True),
        ("--source-map=/builder/ap=my copy", False),
        ("--source-dir=my copy", True),
        ("--source-dir=my copy/src", True),
    ],
)
def test_source_paths_can_be_remapped(wisprof, moved, option, finds):
    place_source(wisprof.folder / "my copy/src/inlined.c", SOURCE.read_bytes())
    result = annotate(moved, "scramble", option)
    assert ("/* hot */" in result.stdout, "was not found" not in result.stderr) == (finds, finds), result.stderr


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_sources_read_alike_however_they_were_saved(wisprof, moved, ending):
    place_source(wisprof.folder / "clean/inlined.c", SOURCE.read_bytes())
    place_source(
        wisprof.folder / "odd/inlined.c", b"\xef\xbb\xbf" + SOURCE.read_bytes().rstrip().replace(b"\n", ending)
    )
    clean, odd = (annotate(moved, "scramble", "--context=99", "--source-dir", each).stdout for each in ("clean", "odd"))
    assert clean == odd and "inlined SECONDS" in clean


def test_an_edited_source_is_pointed_out(wisprof, moved):
    (wisprof.folder / "inlined.c").write_text("short\n")
    remarks = annotate(moved, "scramble", "--source-dir", ".").stderr
    assert "is newer than" in remarks and "too short" in remarks


def test_hostile_names_and_sources_stay_text(wisprof):
    name = b"<b>\x1b[2J\xff"
    source = wisprof.folder / os.fsdecode(name + b".c")
    place_source(source, SOURCE.read_bytes().replace(b"/* hot */", b"/* \x1b]0;title\x07\xfe\t. */"))
    built = programs.build(source, wisprof.folder / "built", flags=("-O2", "-g", f"-I{programs.SOURCES}"))
    sampled = sources.addresses(built, label="crunch_numbers")
    app = wisprof.folder / "root" / os.fsdecode(name)
    place_source(
        app, built.read_bytes().replace(b"scramble", b"sc\x1b[31m\xfd").replace(b"crunch_once", b"once\x1b[1m\xfc..")
    )
    recording = make_recording(wisprof, built, sampled + sources.addresses(built, label="crunch_once"), "/board/app")

    # Output that is no UTF-8 would fail to decode.
    for arguments in (
        ["annotate", "sc\x1b"],
        ["annotate", "sc\x1b", "--asm"],
        ["report", "--by", "line"],
        ["report", "--files"],
    ):
        result = wisprof.run(*arguments, "--sysroot", "root")
        assert not re.search("[\x00-\x09\x0b-\x1f]", result.stdout + result.stderr)
        assert r"<b>\x1b[2J\xff" in result.stdout
    function, file, _ = sources.hottest_line(recording.json("--by", "line", "--sysroot", "root"))
    assert function == "sc\x1b[31m\ufffd" and file.endswith("<b>\x1b[2J\ufffd.c")
