"""wisprof events, for this machine and for others that a cpuinfo describes."""

import csv
import json
import re

import pytest

from support.outside import outside_file
from support.wisprof import REPOSITORY, findings

pytestmark = pytest.mark.sanitize

A8, A9, A53, A72, PJ4 = 0x41C08, 0x41C09, 0x41D03, 0x41D08, 0x56581


def identity(core, architecture=8):
    return (
        f"CPU implementer\t: {core >> 12:#04x}\nCPU architecture: {architecture}\nCPU variant\t: 0x0\n"
        f"CPU part\t: {core & 0xFFF:#05x}\nCPU revision\t: 4\n\n"
    )


def cpuinfo(*cores, architecture=8):
    return "".join(f"processor\t: {cpu}\n{identity(core, architecture)}" for cpu, core in enumerate(cores))


BIG_LITTLE = cpuinfo(A53, A53, A72, A72)


@pytest.fixture
def events(wisprof):
    """events(text, *arguments) is the JSON for the machine with that cpuinfo."""

    def run(text, *arguments, **options):
        (wisprof.folder / "cpuinfo").write_bytes(text if isinstance(text, bytes) else text.encode())
        return json.loads(wisprof.run("events", "--cpuinfo", "cpuinfo", "--json", *arguments, **options).stdout)

    return run


def cores_of(answer):
    return [(core["name"], core["cpus"]) for core in answer["cores"]]


def codes_of(answer, core=0):
    """Each name and alias in the table of one core, in lower case, with its code."""
    own = [event for event in answer["events"] if event["kind"] == "core" and core in event["cores"]]
    return {name.lower(): event["code"] for event in own for name in (event["name"], *event["aliases"])}


def table_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]


def outside_rows(name):
    return list(csv.DictReader(outside_file(name).read_text().splitlines(), delimiter="\t"))


def known_cores():
    """(id, name, counters, OProfile's cpu_type, events) for each."""
    rows = [row + [""] * (5 - len(row)) for row in table_rows(REPOSITORY / "data/events/cores.tsv")]
    return [(int(row[0], 16), *row[1:]) for row in rows if row[0] != "0"]


def test_this_machine_lists_what_record_takes(wisprof):
    answer = json.loads(wisprof.run("events", "--json").stdout)
    listed = {event["name"]: event for event in answer["events"]}
    assert answer["cores"][0]["name"] and answer["cores"][0]["cpus"]
    assert listed["page-faults"]["code"] is None and not listed["page-faults"]["refused"]
    assert wisprof.record("-e", "Page_Faults:U", "-c", "1", "--", "true").summary["event"] == "page-faults:u"
    if listed["instructions"]["refused"]:
        wisprof.run("record", "-e", "instructions", "--", "true", status=125)


def test_every_cluster_is_covered(events):
    answer = events(BIG_LITTLE)
    assert cores_of(answer) == [("Cortex-A53", [0, 1]), ("Cortex-A72", [2, 3])]
    having = {event["name"]: event["cores"] for event in answer["events"]}
    assert (having["l1d_cache"], having["ld_dep_stall"], having["ldrex_spec"]) == ([0, 1], [0], [1])
    assert not answer["findings"] and not answer["may_hide_cores"]
    assert {event["kind"] for event in answer["events"]} == {"generic", "software", "core"}


def test_text_from_standard_input(wisprof):
    text = wisprof.run("events", "--cpuinfo", "-", input=BIG_LITTLE).stdout
    assert text.startswith("Cortex-A53 (CPUs 0-1), 6 event counters\nCortex-A72 (CPUs 2-3), 6 event counters\n")
    little_only = text.split("Events of Cortex-A53 (CPUs 0-1):\n")[1].split("\n\n")[0]
    assert re.search(r"ld_dep_stall +re7 +Stall cycles on a load miss", little_only)
    assert "(also DCACHE_REFILL)" in text


def test_a8_and_a9_keep_their_own_numbers(events):
    a8, a9 = codes_of(events(cpuinfo(A8))), codes_of(events(cpuinfo(A9)))
    assert (a8["inst_issued"], a8["cycles_inst"], a8["write_buffer_full"]) == (0x57, 0x57, 0x40)
    assert "l2d_cache_wb_clean" not in a8
    assert (a9["inst_retired"], a9["br_return_retired"]) == (0x68, 0x6E)
    assert not {0x08, 0x0E} & set(a9.values())


def test_an_old_spelling_gives_way_to_a_name(events):
    having = [event for event in events(cpuinfo(PJ4))["events"] if "DCACHE_ACCESS" in event["aliases"]]
    assert not having and codes_of(events(cpuinfo(PJ4)))["dcache_access"] == 0x70


@pytest.mark.parametrize("architecture, has_l2", [(7, False), (8, True)])
def test_unknown_core_gets_its_architecture(events, architecture, has_l2):
    answer = events(cpuinfo(A53, 0x99123, architecture=architecture))
    assert cores_of(answer)[1] == (f"unknown ARMv{architecture} core 0x99:0x123", [1])
    assert codes_of(answer, 1)["inst_retired"] == 8 and ("l2d_cache" in codes_of(answer, 1)) == has_l2
    assert findings(answer)["unknown-cpu"]["cpus"] == [1]


@pytest.mark.parametrize(
    "each_cpu", ["BogoMIPS\t: 38.40\n", "model name\t: ARMv7 Processor rev 0 (v7l)\n"], ids=["bare", "named"]
)
def test_one_identity_for_all_cpus(events, each_cpu):
    cpus = "".join(f"processor\t: {cpu}\n{each_cpu}\n" for cpu in range(3))
    answer = events(f"Processor\t: ARMv7 Processor rev 0 (v7l)\n{cpus}{identity(A9, 7)}")
    assert cores_of(answer) == [("Cortex-A9", [0, 1, 2])] and answer["may_hide_cores"]


@pytest.mark.parametrize(
    "copy",
    [
        BIG_LITTLE.replace("\n", "\r\r\n").encode(),
        BIG_LITTLE.replace("\n", "\r").encode(),
        BIG_LITTLE.encode("utf-8-sig"),
        BIG_LITTLE.encode("utf-16"),
        BIG_LITTLE.upper().encode(),
        BIG_LITTLE.replace(" ", "\xa0").encode(),
        ("$ cat /proc/cpuinfo\n" + re.sub(r"(?m)^", ">   ", BIG_LITTLE).rstrip()).encode(),
        ("root@board:~# " + BIG_LITTLE).encode(),
        re.sub(r"(?m)^", "[12:00:01] ", BIG_LITTLE).encode(),
    ],
    ids=["adb", "cr", "bom", "utf-16", "upper", "web-page", "quoted", "prompt", "logged"],
)
def test_copies_read_like_the_original(events, copy):
    assert events(copy) == events(BIG_LITTLE)


def test_a_copy_in_one_line_is_refused(wisprof):
    told = wisprof.run("events", "--cpuinfo", "-", input=BIG_LITTLE.replace("\n", " "), status=1).stderr
    assert "lost its line ends" in told


@pytest.mark.parametrize(
    "word, names",
    [("R57", ["inst_issued"]), ("cycles_inst_stall:u", ["issue_empty_cycles"]), ("NEON-l2-hit", ["neon_l2_hit"])],
)
def test_search(events, word, names):
    assert [event["name"] for event in events(cpuinfo(A8), word)["events"]] == names


@pytest.mark.parametrize(
    "word, answer",
    [
        ("inst_isued", "did you mean 'inst_issued'?"),
        ("dcache-refil1", "did you mean 'DCACHE_REFILL'?"),
        ("java_bytecode", "such as the Cortex-A9, not of Cortex-A8 [event-unsupported]"),
        ("r99", "has no name"),
    ],
)
def test_search_that_finds_nothing(wisprof, word, answer):
    result = wisprof.run("events", word, "--cpuinfo", "-", input=cpuinfo(A8), status=1)
    assert answer in result.stderr and result.stdout == ""


@pytest.mark.parametrize(
    "path, cause",
    [("absent", "No such file"), (".", "directory"), ("/dev/null", "no copy of"), ("/dev/zero", "large")],
)
def test_file_that_is_no_cpuinfo(wisprof, path, cause):
    result = wisprof.run("events", "--json", "--cpuinfo", path, status=1)
    assert path in result.stderr and cause in result.stderr
    assert json.loads(result.stdout)["cores"] == []


@pytest.mark.parametrize("text", [cpuinfo(*range(0x41D01, 0x41D0A)), "processor: 4096\n"], ids=["kinds", "cpus"])
def test_limits_are_named(wisprof, text):
    assert "4096 CPUs and 8 kinds" in wisprof.run("events", "--cpuinfo", "-", input=text, status=1).stderr


def test_name_of_a_core_stays_text(wisprof, events):
    text = 'processor: 0\nmodel name: a\x1b[2J"b\n'
    assert wisprof.run("events", "--cpuinfo", "-", input=text).stdout.startswith('a\\x1b[2J"b (CPU 0)')
    assert cores_of(events(text)) == [('a\x1b[2J"b', [0])]


def test_failed_write(wisprof):
    with open("/dev/full", "w") as full:
        assert "cannot write" in wisprof.run("events", stdout=full, status=1).stderr


def test_tables_are_compiled_in_whole(events):
    """Each row of each list comes out as it went in, for some core."""
    cores = [core[0] for core in known_cores()]
    answers = [events(cpuinfo(*cores[first:][:8])) for first in range(0, len(cores), 8)]
    listed = {(event["code"], event["name"], event["description"]) for each in answers for event in each["events"]}
    for path in (REPOSITORY / "data/events/lists").glob("*.tsv"):
        rows = {(int(code.split("/")[0], 16), name, description) for code, name, description, *_ in table_rows(path)}
        assert rows and not rows - listed, path.name


@pytest.mark.slow
def test_real_dumps(wisprof):
    rows = outside_rows("data/cpuinfo/EXPECTED.tsv")
    assert len(rows) == len(list(outside_file("data/cpuinfo").glob("*.txt")))
    for row in rows:
        path = outside_file("data/cpuinfo") / row["file"]
        answer = json.loads(wisprof.run("events", "--json", "--cpuinfo", path).stdout)
        assert sum(len(core["cpus"]) for core in answer["cores"]) == int(row["cpus_listed"]), path.name
        assert "cpu-clock" in [event["name"] for event in answer["events"]], path.name
        if row["cores"] != "-":
            names = {re.sub(r" ARMv\d core (.*)", r"(\1)", core["name"]) for core in answer["cores"]}
            assert names == set(row["cores"].split("+")), path.name


@pytest.mark.slow
def test_tables_agree_with_arms_data(events):
    described_wrongly = {"Cortex-A8", "Cortex-A9"}
    compared = 0
    for core, name, *_ in known_cores():
        path = outside_file("data/arm-pmu") / f"{name.lower()}.json"
        if name in described_wrongly or not path.exists():
            continue
        theirs = [event for event in json.loads(path.read_text())["events"] if "code" in event]
        ours = codes_of(events(cpuinfo(core)))
        assert set(ours.values()) <= {event["code"] for event in theirs}, name
        for event in theirs:
            if "name" in event and event["description"] != "Reserved":
                assert ours.get(event["name"].lower()) == event["code"], (name, event["name"])
        compared += 1
    assert compared >= 38
