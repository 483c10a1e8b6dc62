"""perf.data files that are made here: other byte orders and architectures, rare records, cuts and damage."""

import random
import re
import resource
import shutil
import zipfile

import pytest

from support import chains, elf_files, perf_file
from support.outside import outside_file
from support.perf_file import CALLCHAIN, REGISTERS, STACK, Event, Writer, total_samples
from support.wisprof import binary, findings

pytestmark = pytest.mark.sanitize

APP, BASE = "/opt/app", 0x10000
SYMBOLS = ((0x100, 0x100, "_start"), (0x200, 0x100, "main"), (0x300, 0x100, "work"))
START, MAIN, WORK = (BASE + address + 8 for address, _, _ in SYMBOLS)
SAMPLES = 30


def started(*events, **options):
    writer = Writer(*events, **options)
    writer.name("app")
    writer.map(APP, BASE, 0x1000)
    return writer


def two_events(**options):
    writer = started(Event(fields=CALLCHAIN), Event(config=2), **options)
    writer.build_id(APP, "12" * 20)
    writer.symbols(APP, *SYMBOLS)
    for _ in range(SAMPLES // 3):
        writer.sample(WORK, MAIN, START)
        writer.sample(MAIN, START)
        writer.sample(WORK, event=2)
        writer.add(perf_file.ROUND)
    return writer


def saved(wisprof, data):
    (wisprof.folder / "input").write_bytes(data)
    return wisprof.recording("input")


@pytest.mark.parametrize("packing", [None, perf_file.COMPRESSED, perf_file.COMPRESSED_2])
@pytest.mark.parametrize("order, word_size", [("<", 8), (">", 8), (">", 4)])
def test_byte_orders_modes_and_compression(wisprof, order, word_size, packing):
    writer = two_events(order=order, word_size=word_size)
    if packing:
        writer.compress(packing)
    recording = saved(wisprof, writer.file())
    assert recording.stacks() == {("_start", "main", "work"): 10, ("_start", "main"): 10}
    assert recording.stacks("-e", "page-faults", "--process", "app") == {("work",): 10}
    report = saved(wisprof, writer.piped()).json("--by", "image")
    assert report["events"] == [{"event": "cpu-clock", "samples": 20}, {"event": "page-faults", "samples": 10}]
    assert [row["path"] for row in report["rows"]] == [APP]
    assert report["properties"]["host"] == "elsewhere"


def test_records_are_put_in_time_order_across_a_round(wisprof):
    writer = started()
    writer.sample(WORK, time=9000)
    writer.add(perf_file.ROUND)
    writer.map("/opt/other", BASE, 0x1000, time=8000)
    writer.sample(WORK, time=7000)
    rows = saved(wisprof, writer.file()).json("--by", "image")["rows"]
    assert {row["image"]: row["self"] for row in rows} == {"app": 1, "other": 1}


def test_traces_and_unknown_records_are_skipped_and_named(wisprof):
    writer = started()
    writer.add(perf_file.TRACE, writer.pack("Q", 64) + bytes(32))
    writer.records.append(b"\xff" * 64)
    writer.add(999, bytes(16))
    writer.sample(WORK)
    report = saved(wisprof, writer.file()).summary
    skipped = " ".join(finding["message"] for finding in report["findings"] if finding["id"] == "skipped-data")
    assert report["samples"] == 1 and "hardware trace" in skipped and "999" in skipped


def test_simpleperfs_joined_chain_replaces_the_samples_own(wisprof):
    writer = started(Event(fields=CALLCHAIN))
    writer.symbols(APP, *SYMBOLS)
    joined_offline = 2
    header = writer.pack("IIQQQ", perf_file.PID, perf_file.PID, joined_offline, 9000, 3)
    writer.add(perf_file.JOINED_CHAIN, header + writer.pack("6Q", WORK, MAIN, START, 1, 2, 3))
    writer.sample(WORK, time=9000)
    assert saved(wisprof, writer.file()).stacks() == {("_start", "main", "work"): 1}


def test_simpleperfs_oldest_symbols(wisprof):
    writer = started()
    elf_type, file_id = 2, 5
    writer.add(perf_file.OLD_FILE, writer.pack("3Q", elf_type, file_id, 0) + perf_file.padded(APP))
    for address, size, name in reversed(SYMBOLS):
        writer.add(perf_file.OLD_SYMBOL, writer.pack("3Q", address, size, file_id) + perf_file.padded(name))
    writer.sample(WORK)
    writer.sample(START)
    assert saved(wisprof, writer.file()).stacks() == {("work",): 1, ("_start",): 1}


def address_of(path, function):
    return int(re.search(rf"(\w+) [tT] {function}$", elf_files.run("nm", path), re.MULTILINE)[1], 16)


def test_host_file_without_a_build_id_to_check_needs_a_sysroot(wisprof, program):
    path = program("split.c")
    writer = Writer()
    writer.map(str(path), BASE, 0x10000)
    writer.sample(BASE + address_of(path, "heavy"))
    recording = saved(wisprof, writer.file())
    assert ("heavy",) not in recording.stacks()
    elf_files.copy(path, wisprof.folder / f"root{path}")
    assert recording.stacks("--sysroot", "root") == {("heavy",): 1}
    assert "stale-binary" in findings(recording.json("--sysroot", "root"))

    writer.build_id(str(path), elf_files.build_id(path))
    assert saved(wisprof, writer.file()).stacks() == {("heavy",): 1}


@pytest.mark.parametrize("names_member", [False, True], ids=["perf", "simpleperf"])
def test_library_inside_an_apk(wisprof, plugin, names_member):
    library, member, apk = plugin("first"), "lib/x86_64/libfirst.so", "/data/app/base.apk"
    copy = wisprof.folder / f"root{apk}"
    copy.parent.mkdir(parents=True)
    with zipfile.ZipFile(copy, "w") as archive:
        archive.writestr("classes.dex", "dex" * 100, zipfile.ZIP_DEFLATED)
        archive.write(library, member)
    writer = Writer()
    if names_member:
        writer.map(f"{apk}!/{member}", BASE, 0x10000)
        writer.build_id(f"{apk}!/{member}", elf_files.build_id(library))
    else:
        writer.map(apk, BASE, 0x10000, copy.read_bytes().index(b"\x7fELF"))
    writer.sample(BASE + address_of(library, "first_work"))
    (row,) = saved(wisprof, writer.file()).json("--sysroot", "root")["rows"]
    assert (row["function"], row["image"]) == ("first_work", "libfirst.so")


ARM_TARGETS = {
    "armv7l": ("arm-linux-gnueabihf-gcc", "qemu-arm", 1),
    "aarch64": ("aarch64-linux-gnu-gcc", "qemu-aarch64", 2),
}


@pytest.mark.parametrize("machine", ARM_TARGETS)
@pytest.mark.parametrize("omits_used_size", [False, True], ids=["perf", "android"])
def test_arm_stack_without_tables_is_unwound_here(wisprof, program, machine, omits_used_size):
    compiler, emulator, abi = ARM_TARGETS[machine]
    if not shutil.which(emulator):
        pytest.skip(f"needs {emulator}")
    path = program("snapshot.c", "-static", *chains.NO_TABLES, compiler=compiler)
    words, digits = elf_files.run(emulator, path).split("\n")
    registers, stack = [int(word) for word in words.split()], bytes.fromhex(digits)
    stack += bytes(-len(stack) % 8)

    writer = Writer(Event(fields=REGISTERS | STACK, register_mask=2 ** len(registers) - 1), arch=machine)
    first_address = int(re.search(r"LOAD +\w+ (\w+)", elf_files.run("readelf", "-lW", path))[1], 16)
    writer.map("/usr/bin/snapshot", first_address, path.stat().st_size)
    writer.build_id("/usr/bin/snapshot", elf_files.build_id(path))
    if omits_used_size:
        writer.features[perf_file.SIMPLEPERF_FACTS] = b"simpleperf_version\0" b"1\0"
    tail = writer.pack(f"{len(registers) + 2}Q", abi, *registers, len(stack)) + stack
    writer.sample(registers[-1], tail=tail + writer.pack("Q", 0 if omits_used_size else len(stack)))
    (found,) = saved(wisprof, writer.file()).stacks("--sysroot", path.parent)
    assert found[0] == "_start" and found[-5:] == ("main", "descend", "descend", "descend", "leaf")


@pytest.mark.parametrize("mode", [Writer.file, Writer.piped])
def test_cut_file_gives_the_samples_that_it_has(wisprof, mode):
    data = mode(two_events())
    boundaries = {end for _, _, end in perf_file.records(data)}
    for size in range(9, len(data), len(data) // 25):
        if mode is Writer.piped and size in boundaries:
            continue  # Nothing tells it from a whole one.
        samples = perf_file.count_samples(data[:size]) if size >= perf_file.HEADER_SIZE else 0
        recording = saved(wisprof, data[:size])
        if samples:
            assert total_samples(recording.summary) == samples and "truncated-file" in recording.findings, size
        else:
            assert "[truncated-file]" in recording.report(status=1).stderr, size


def test_damaged_record_gets_one_line_with_its_offset(wisprof):
    data = bytearray(two_events().file())
    offset = [start for kind, start, _ in perf_file.records(data) if kind == perf_file.SAMPLE][5]
    data[offset + 6 : offset + 8] = bytes(2)
    (line,) = saved(wisprof, data).report(status=1).stderr.splitlines()
    assert f"offset {offset}: a record is smaller than its header" in line
    assert total_samples(saved(wisprof, data[:offset]).summary) == 5


def mutated(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 4)):
        width = generator.choice((1, 2, 4, 8))
        # Headers and features, at the two ends, have most of the sizes and counts.
        near_end = generator.randrange(min(len(data), 600)) * generator.choice((1, -1))
        place = generator.choice((near_end % len(data), generator.randrange(len(data)))) // width * width
        value = generator.choice((0, 1, 2 ** (8 * width) - 1, 2 ** (8 * width - 1) - 1, generator.getrandbits(64)))
        data[place : place + width] = value.to_bytes(8, "little")[:width]
    return data


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))


def survives_mutations(wisprof, data, rounds):
    is_sanitized = b"__asan_init" in binary().read_bytes()
    generator = random.Random(len(data))
    for _ in range(rounds):
        recording = saved(wisprof, mutated(data, generator))
        result = recording.report("--no-inline", status=None, preexec_fn=None if is_sanitized else limit_resources)
        assert result.returncode in (0, 1) and "out of memory" not in result.stderr, result.stderr
        assert result.returncode == 0 or result.stderr


@pytest.mark.parametrize("mode", [Writer.file, Writer.piped])
@pytest.mark.parametrize("packing", [None, perf_file.COMPRESSED_2])
def test_mutations_of_made_files(wisprof, mode, packing):
    writer = two_events()
    if packing:
        writer.compress(packing)
    survives_mutations(wisprof, mode(writer), rounds=15)


@pytest.mark.parametrize(
    "name",
    [
        "perf-data/perf.data.group_desc-4.14",
        "perf-data/perf.data.branch-4.14",
        "perf-data/perf.data.piped.header_features-4.16",
        "simpleperf/perf_with_callchain_record.data",
        "simpleperf/perf_with_failed_unwinding_debug_info.data",
    ],
)
def test_mutations_of_real_files(wisprof, name):
    survives_mutations(wisprof, outside_file(f"data/{name}").read_bytes(), rounds=10)
