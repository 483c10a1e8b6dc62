"""Failed allocations give a message, and short or interrupted reads and writes change nothing."""

import random
import re

import pytest

from support import fuzz_seeds, oprofile_files
from support.wisprof import about, environment

WAITS = fuzz_seeds.DATA / "waits.wisp"
EXPORTS = ("folded", "html", "svg", "pprof", "speedscope", "callgrind", "perf-script")
READERS = [
    f"report --no-inline --tree {WAITS}",
    f"report --no-inline --json --waits {WAITS}",
    "report --no-inline --by thread perf.data",
    "report --no-inline --callers b stacks.txt",
    f"diff --no-inline {WAITS} {WAITS}",
    "opreport -c --session-dir=.",
    "import perf.data -o -",
    f"merge -o - {WAITS} {WAITS}",
    "events --cpuinfo cpuinfo",
    *(f"export --no-inline --no-source --format {name} {WAITS}" for name in EXPORTS),
]


@pytest.fixture
def flaky(wisprof, program):
    """Runs wisprof with the library's variables set."""
    library = program("flaky.c", "-shared", "-fPIC")
    (wisprof.folder / "perf.data").write_bytes(next(fuzz_seeds.perf_files()))
    (wisprof.folder / "stacks.txt").write_text("a;b;c 3\na;d 4\n")
    (wisprof.folder / "cpuinfo").write_text("CPU implementer : 0x41\nCPU part : 0xc09\n")
    oprofile_files.write(wisprof.folder, library, {0x1200: 3, 0x1300: 4})

    def run(*arguments, input=None, **variables):
        settings = {f"FLAKY_{name.upper()}": str(value) for name, value in variables.items()}
        env = environment(LD_PRELOAD=str(library), MALLOC_PERTURB_="165", **settings)
        return wisprof.run(*arguments, status=None, encoding=None, env=env, input=input)

    return run


def failing_allocations(counted, most):
    count = int(re.findall(rb"allocations: (\d+)", counted.stderr)[-1])
    choices = [*range(-count, 0), *range(1, count + 1)]
    return random.Random(1).sample(choices, min(most, len(choices)))


@pytest.mark.parametrize("most", [30, pytest.param(100_000, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("command", READERS, ids=lambda command: command.replace(str(WAITS), "FILE"))
def test_a_reader_without_memory_is_right_or_says_so(flaky, command, most):
    sound = flaky(*command.split(), allocation=0)
    assert sound.returncode == 0
    wrong = {}
    for allocation in failing_allocations(sound, most):
        result = flaky(*command.split(), allocation=allocation)
        is_right = (result.returncode, result.stdout) == (0, sound.stdout)
        if not is_right and not (result.returncode in (0, 1, 2) and b"memory" in result.stderr):
            wrong[allocation] = result.returncode, result.stderr[-200:]
    assert not wrong


@pytest.mark.parametrize("most", [12, pytest.param(400, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("flags", ["--source clock", "--source ptrace", "--source clock --wall --no-wakers --flight 1"])
def test_a_recorder_without_memory_does_not_crash(flaky, program, flags, most):
    command = ("record", *flags.split(), "-e", "cpu-clock:u", "--", program("chains.c"), "0.02", "recursion")
    wrong = {}
    for allocation in failing_allocations(flaky(*command, allocation=0), most):
        result = flaky(*command, allocation=allocation)
        if result.returncode != 0 and not (
            result.returncode == 125 and re.search(b"memory|cannot start", result.stderr)
        ):
            wrong[allocation] = result.returncode, result.stderr[-200:]
    assert not wrong


@pytest.mark.parametrize("source", ["perf.data", "stacks.txt", WAITS], ids=["perf", "folded", "wisp"])
@pytest.mark.parametrize("command", ["report --no-inline --tree -", "import - -o -"])
def test_short_and_interrupted_transfers_change_nothing(flaky, wisprof, command, source):
    data = (wisprof.folder / source).read_bytes()
    sound = flaky(*command.split(), input=data)
    assert sound.returncode == 0
    for seed in range(1, 10_000, 1000):
        result = flaky(*command.split(), input=data, seed=seed)
        assert (result.returncode, result.stdout) == (0, sound.stdout), result.stderr


@pytest.mark.parametrize("output", ["profile.wisp", "-"])
def test_a_recording_survives_them(flaky, wisprof, program, output):
    result = flaky("record", "--source", "clock", "-o", output, "--", program("chains.c"), "0.2", "recursion", seed=1)
    assert result.returncode == 0, result.stderr
    if output == "-":
        (wisprof.folder / "profile.wisp").write_bytes(result.stdout)
    recording = wisprof.recording()
    assert recording.seconds("spin") == about(0.2)
    assert not {"truncated-file", "damaged-file"} & set(recording.findings)
