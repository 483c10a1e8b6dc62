"""Replays the fuzz targets' seeds, and the inputs that once were faults."""

import subprocess

import pytest

from support import fuzz_seeds
from support.wisprof import binary, environment

pytestmark = pytest.mark.sanitize

TARGETS = "wisp perf folded session stream elf cfi exidx code lines zip text".split()


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    fuzz_seeds.write(folder)
    assert sorted(path.name for path in folder.iterdir()) == sorted(TARGETS)
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_crashes_leaks_or_hangs(seeds, target):
    inputs = [*(seeds / target).iterdir(), *(fuzz_seeds.DATA / "fuzz").glob(f"{target}-*")]
    command = [binary().parents[1] / "tests/fuzz/replay", target, *inputs]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment(), timeout=120)
    assert result.returncode == 0, result.stderr[result.stderr.rfind("replaying ") :]
    assert result.stderr.count("replaying ") == len(inputs)
