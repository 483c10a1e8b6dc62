"""The reporting commands on sessions in OProfile's own formats, which the tests write."""

import os
import random
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from support import oprofile_files as files
from support import wisp_file

pytestmark = pytest.mark.sanitize

TOO_STRICT = "error: no sample files found: profile specification too strict ?\n"


@pytest.fixture(scope="module")
def split(program):
    """Position-independent, so that its addresses are its file offsets."""
    return program("split.c", "-g", "-fPIE", "-pie")


@pytest.fixture(scope="module")
def at(split):
    return files.function_addresses(split)


@pytest.fixture
def opreport(wisprof):
    return lambda *words, **options: wisprof.run("opreport", "--session-dir=.", *words, **options)


def symbols(result):
    return {line.split()[-1]: int(line.split()[0]) for line in result.stdout.splitlines() if line[0].isdigit()}


def assemble(folder, name, text, *flags):
    (folder / "code.s").write_text(text)
    subprocess.run(["gcc", "-nostdlib", *flags, "code.s", "-o", name], cwd=folder, check=True)
    return folder / name


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", files.LAYOUTS)
def test_every_layout(wisprof, opreport, split, at, name, order):
    layout = files.LAYOUTS[name]._replace(order=order)
    kernel = assemble(wisprof.folder, "vmlinux", "_start: .fill 16\nsys_read: .fill 16\n", "-static", "-w")
    files.write(wisprof.folder, split, {at["heavy"] + 4: 70, at["light"]: 3}, layout=layout)
    files.write(wisprof.folder, kernel, {20: 5}, application=split, layout=layout, kernel=True)
    files.write(wisprof.folder, split, {(at["light"] + 4, 20): 5}, callee=kernel, layout=layout, callee_kernel=True)

    result = opreport("-c", "-i", "light")
    assert result.stderr == ""
    assert "CPU: ARM Cortex-A8, speed 800 MHz" in result.stdout
    assert "  5        62.5000  sys_read\n" in result.stdout
    expected = {"heavy": 70, "sys_read": 5, "light": 3}
    assert symbols(opreport("-l")) == expected
    assert {row["function"]: row["self"] for row in wisprof.recording(".").json("--no-inline")["rows"]} == expected


def test_import_keeps_counts_and_arcs(wisprof, split, at):
    files.write(wisprof.folder, split, {at["heavy"]: 70})
    files.write(wisprof.folder, split, {(at["main"] + 8, at["heavy"]): 70}, callee=split)
    wisprof.run("import", ".", "-o", "all.wisp")
    assert wisprof.recording("all.wisp").folded("--no-inline") == "heavy 70\n"
    (arc,) = wisp_file.Contents(wisprof.folder / "all.wisp").entries[wisp_file.ARC]
    assert [frame.name for frame in arc[3:5]] == ["main", "heavy"]


def test_module_is_found_by_its_name(wisprof, opreport):
    (wisprof.folder / "lib/net").mkdir(parents=True)
    text = (
        '.section .init.text,"ax"\n.fill 8\nprobe: .fill 64\n.text\n.globl send, poll\nsend: .fill 16\npoll: .fill 16\n'
    )
    assemble(wisprof.folder, "lib/net/my-card.ko", text, "-c")
    files.write(wisprof.folder, "my_card", {9: 2, 17: 5}, kernel=True)
    assert "warning: /my_card could not be found." in opreport("-l").stderr
    assert symbols(opreport("-l", "-p", "lib")) == {"poll": 5, "send": 2}
    rows = wisprof.recording(".").json("--sysroot", "lib")["rows"]
    assert {row["function"]: row["self"] for row in rows} == {"poll": 5, "send": 2}


def test_kallsyms_names_the_kernel(wisprof, opreport):
    (wisprof.folder / "board/proc").mkdir(parents=True)
    kallsyms = wisprof.folder / "board/proc/kallsyms"
    kallsyms.write_text("c0008000 T _text\nc0008100 t idle\nc0008200 T schedule\nbf000000 t send\t[card]\n")
    files.write(wisprof.folder, "/proc/kallsyms", {0x104: 3, 0x200: 1}, kernel=True)
    assert symbols(opreport("-l", "--root=board")) == {"idle": 3, "schedule": 1}
    kallsyms.write_text("00000000 T _text\n00000000 t idle\n")
    hidden = opreport("-l", "--root=board")
    assert symbols(hidden) == {"/proc/kallsyms": 4}
    assert "gives no addresses" in hidden.stderr


def test_symbols_follow_oprofiles_rules(wisprof, opreport):
    text = ".globl __work, work\n.weak weak\nlocal: __work: weak: work: .fill 16\n.size work, 1\nlast: .fill 16\n"
    library = assemble(wisprof.folder, "lib.so", text, "-shared")
    start = files.function_addresses(library)["work"]
    files.write(wisprof.folder, library, {start + 15: 4, start + 100: 2, start - 1: 1})
    result = opreport("-l")
    assert symbols(result) == {"work": 4, "last": 2}
    assert "14% of the samples lie outside all symbols" in result.stderr


def test_generated_code_is_named_by_its_jit_object(wisprof, opreport, split):
    sample_file = files.write(wisprof.folder, "{anon:anon}/7.0x50000.0x60000", {0x1010: 6}, application=split)
    assert opreport("-l", "-n").stdout.endswith(" anon (tgid:7 range:0x50000-0x60000)\n")
    jit = assemble(wisprof.folder, "jit", "_start: .fill 16\ncompiled: .fill 16\n", "-static", "-w", "-Ttext=0x51000")
    jit.rename(sample_file.parent.parent / "7.jo")
    assert symbols(opreport("-l")) == {"compiled": 6}


def test_debug_file_is_used_and_archived(wisprof, opreport, split, at):
    copy = wisprof.folder / "split"
    for command in (["--only-keep-debug", split, "split.dbg"], ["-S", "--add-gnu-debuglink=split.dbg", split, copy]):
        subprocess.run(["objcopy", *command], cwd=wisprof.folder, check=True)
    files.write(wisprof.folder, copy, {at["heavy"]: 9})
    wisprof.run("oparchive", "--session-dir=.", "-o", "kept")
    before = opreport("-lg").stdout
    assert "split.c:" in before
    shutil.rmtree(wisprof.folder / "samples")
    copy.unlink()
    (wisprof.folder / "split.dbg").unlink()
    after = opreport("-lg", "archive:kept")
    assert (after.stdout, after.stderr) == (before, "")
    assert wisprof.recording("kept").total("heavy") == 9


def test_root_hides_this_machines_copy(wisprof, opreport, split, at):
    stripped = wisprof.folder / "board" / split.relative_to("/")
    stripped.parent.mkdir(parents=True)
    subprocess.run(["strip", "-p", split, "-o", stripped], check=True)
    files.write(wisprof.folder, split, {at["heavy"]: 9})
    assert symbols(opreport("-l", "--root=board")) == {str(split): 9}
    (wisprof.folder / "symbols").mkdir()
    shutil.copy(split, wisprof.folder / "symbols")
    assert symbols(opreport("-l", "--root=board", "-p", "symbols")) == {"heavy": 9}


def test_changed_binary_is_warned_of(wisprof, opreport, split, at):
    files.write(wisprof.folder, split, {at["heavy"]: 1}, mtime=1000)
    assert "does not match that of the sample file" in opreport("-l").stderr
    assert "stale-binary" in wisprof.recording(".").findings


def test_sessions_are_summed(wisprof, opreport, split, at):
    files.write(wisprof.folder, split, {at["heavy"]: 1})
    files.write(wisprof.folder, split, {at["heavy"]: 20}, session="old")
    assert symbols(opreport("-l", "session:current,old,old")) == {"heavy": 21}
    assert symbols(opreport("-l", "session:current,old", "session-exclude:current")) == {"heavy": 20}


def test_opimport_adds_to_its_output(wisprof, opreport, split, at):
    foreign = files.LAYOUTS["0x11-i386"]._replace(order=">")
    source = files.write(wisprof.folder, split, {at["heavy"]: 20}, session="raw", layout=foreign)
    target = files.write(wisprof.folder, split, {at["heavy"]: 1})
    wisprof.run("opimport", "-a", "abi", "-o", target, source)
    result = opreport("-l")
    assert (symbols(result), result.stderr) == ({"heavy": 21}, "")


@pytest.mark.parametrize(
    "words, cause",
    [
        (["event:L1D"], "the samples have event:CPU_CYCLES"),
        (["count:5"], "the samples have count:100000"),
        (["cpu:0"], "collect with --separate=cpu"),
        (["tid:3"], "collect with --separate=thread"),
        (["app"], "give the path under which it ran: /bin/app"),
        (["image:/lib/libc.so"], "use lib-image:/lib/libc.so"),
        (["imgae:/bin/app"], "did you mean image:?"),
        (["/bin/other"], "the samples are in /lib/libc.so"),
        (["image-exclude:*.so"], "'image-exclude:*.so' removed all"),
        (["-x"], "'--exclude-dependent' removed all"),
    ],
)
def test_empty_selection_names_its_cause(wisprof, opreport, words, cause):
    files.write(wisprof.folder, "/lib/libc.so", {1: 1}, application="/bin/app")
    said = opreport(*words, status=1).stderr
    assert said.startswith(TOO_STRICT)
    assert cause in said


def test_empty_sessions_name_their_cause(wisprof, opreport):
    assert "no profiler has used it" in opreport(status=1).stderr
    sample_file = files.write(wisprof.folder, "/bin/app", {1: 1}, session="monday")
    assert "are: monday" in opreport("session:tuesday", status=1).stderr
    (wisprof.folder / "samples/current/root").mkdir(parents=True)
    shutil.copy(sample_file, wisprof.folder / "samples/current/root")
    assert "must keep their braces" in opreport(status=1).stderr


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--treshold", "1"], "did you mean --threshold?"),
        (["-t", "101"], "illegal threshold value: 101"),
        (["-t"], "missing argument"),
        (["-m", "cpus"], "unknown merge option: cpus"),
        (["-ls", "size"], "unknown sort option: size"),
        (["cpu:x"], "x is not a number"),
        (["-l", "{", "{", "}"], "invalid profile specification"),
        (["-o", "/dev/full"], "cannot write /dev/full"),
    ],
)
def test_mistakes_are_named(wisprof, opreport, words, complaint):
    files.write(wisprof.folder, "/bin/app", {1: 1})
    assert complaint in opreport(*words, status=1).stderr


def test_every_spelling_of_a_flag(wisprof, opreport, split, at):
    files.write(wisprof.folder, split, {at["heavy"]: 99, at["light"]: 1})
    for words in (
        ["-lt5"],
        ["-l", "-t=5%"],
        ["-t", "5", "-l"],
        [split, "--symbols", "--threshold=1", "--threshold", "5"],
    ):
        assert symbols(opreport(*words)) == {"heavy": 99}


def test_losses_are_warned_of(wisprof, opreport):
    files.write(wisprof.folder, "/bin/app", {1: 1})
    (wisprof.folder / "samples/current/stats/cpu0").mkdir(parents=True)
    for name, number in {"total_samples": 100, "lost_kernel": 3, "cpu0/sample_lost_overflow": 8}.items():
        (wisprof.folder / "samples/current/stats" / name).write_text(f"{number}\n")
    said = opreport().stderr
    assert "Lost samples detected" in said
    assert "8 samples are missing" in said


def test_names_stay_text(wisprof, opreport):
    name = os.fsdecode(b'/bin/<a>&"\x1b[2J\xff')
    files.write(wisprof.folder, name, {1: 1}, leaf="CPU_CYCLES.100000.1.5.6.1")
    result = opreport("-l")
    assert "\x1b" not in result.stdout + result.stderr
    process = ElementTree.fromstring(opreport("-X", "-d").stdout).find("process")
    assert process.attrib == {"pid": "5", "name": '/bin/<a>&"\\x1b[2J\\xff'}


def test_smart_demangling(wisprof, opreport):
    mangled = "_Z1fRKSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt6vectorIiSaIiEESt4lessIS5_ESaISt4pairIKS5_S8_EEE"  # noqa: E501
    library = assemble(wisprof.folder, "lib.so", f"{mangled}: .fill 16\n", "-shared")
    files.write(wisprof.folder, library, {files.function_addresses(library)[mangled]: 1})
    assert opreport("-lnD", "smart").stdout.endswith(" f(map<string, vector<int> > const&)\n")


def test_assembly_of_many_symbols_leaves_out_the_unsampled(wisprof):
    library = assemble(wisprof.folder, "lib.so", "".join(f"f{n}: nop\nnop\n" for n in range(120)), "-shared")
    at = files.function_addresses(library)
    files.write(wisprof.folder, library, {at[f"f{n}"]: 1 for n in range(0, 120, 2)})
    listing = wisprof.run("opannotate", "--session-dir=.", "-a").stdout
    assert listing.count(">: /* f") == listing.count(">:") == listing.count("     1  1.6667 :") == 60


def test_annotation_never_replaces_the_source(wisprof):
    source = wisprof.folder / "own.c"
    source.write_text("int main(void) { return 0; }\n")
    subprocess.run(["gcc", "-g", "-fPIE", "-pie", source, "-o", "own"], cwd=wisprof.folder, check=True)
    own = wisprof.folder / "own"
    files.write(wisprof.folder, own, {files.function_addresses(own)["main"]: 1})
    assert "written over itself" in wisprof.run("opannotate", "--session-dir=.", "-so/", status=1).stderr
    (wisprof.folder / "moved").mkdir()
    source.rename(wisprof.folder / "moved/own.c")
    assert "unable to open for reading" in wisprof.run("opannotate", "--session-dir=.", "-s").stderr
    listing = wisprof.run("opannotate", "--session-dir=.", "-s", "-d", "moved", "-b", wisprof.folder).stdout
    assert "     1 100.000 :int main(void) { return 0; } /* main total:      1 100.000 */" in listing


def test_damaged_file_costs_only_its_own_samples(wisprof, opreport, split, at):
    files.write(wisprof.folder, split, {at["heavy"]: 7})
    other = files.write(wisprof.folder, "/bin/app", {1: 1})
    sound = other.read_bytes()
    for damaged in (b"", sound[:50], sound[:-1], b"DAE\n\x14" + sound[5:]):
        other.write_bytes(damaged)
        result = opreport("-l")
        assert symbols(result) == {"heavy": 7}
        assert f"{other.relative_to(wisprof.folder)}; its samples are left out" in result.stderr
    assert "damaged-file" in wisprof.recording(".").findings

    chance = random.Random(1)
    arcs = files.write(wisprof.folder, split, {(at["main"], at["heavy"]): 7}, callee=split)
    sound = arcs.read_bytes()
    for _ in range(20):
        damaged = bytearray(sound)
        for place in chance.sample(range(4, 140), 3):
            damaged[place] = chance.randrange(256)
        arcs.write_bytes(damaged)
        assert symbols(opreport("-c"))["heavy"] == 7
