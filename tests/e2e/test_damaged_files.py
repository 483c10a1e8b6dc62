"""Cut and damaged recordings give the samples that are still sound, and never any others."""

import json
import random

import pytest

from support import folded
from support.puppet import Puppet, wait_for_samples
from support.wisprof import findings

pytestmark = pytest.mark.sanitize

SEED = 20240229


@pytest.fixture(scope="module")
def sound(module_wisprof, puppet):
    """A recording written in three goes, and its size after the first."""
    running = Puppet(module_wisprof.start("record", "--source", "clock", "--", puppet))
    recording = module_wisprof.recording()
    sizes = []
    for command, function in (("work", "work"), ("plt", "call_through_plt")):
        running.do(f"{command} 0.3")
        wait_for_samples(recording, function=function, seconds=0.24)
        sizes.append(recording.path.stat().st_size)
    module_wisprof.finish(running.process, input="work 0.3\n")
    recording.first_size, recording.second_size = sizes
    return recording


def read_back(wisprof, data, status=0):
    recording = wisprof.recording()
    recording.path.write_bytes(data)
    return recording, recording.report("--json", status=status)


def assert_invents_nothing(recording, sound_stacks):
    invented = recording.stacks() - sound_stacks
    assert not invented, folded.describe(invented)


def test_sound_file_has_no_such_finding(sound):
    assert not {"truncated-file", "damaged-file"} & set(sound.findings)


def test_cut_file(wisprof, sound):
    recording, _ = read_back(wisprof, sound.path.read_bytes()[: sound.first_size + 20])
    assert 240 <= recording.summary["samples"] < sound.summary["samples"]
    assert "truncated-file" in recording.findings and "damaged-file" not in recording.findings
    text = recording.report()
    assert "[truncated-file]" in text.stdout + text.stderr


def test_samples_on_both_sides_of_damage_are_kept(wisprof, sound):
    data = bytearray(sound.path.read_bytes())
    # The second go can hold the last samples of the first piece of work, and they go with it.
    first, second = (read_back(wisprof, data[:size])[0].total("work") for size in (sound.first_size, sound.second_size))
    outside_second_go = sound.total("work") - (second - first)
    data[sound.second_size - 200] ^= 0x55
    recording, _ = read_back(wisprof, data)
    assert "damaged-file" in recording.findings
    assert recording.summary["samples"] < sound.summary["samples"]
    assert recording.total("work") >= 0.95 * outside_second_go
    assert_invents_nothing(recording, sound.stacks())


def test_any_cut_is_reported(wisprof, sound):
    data, stacks = sound.path.read_bytes(), sound.stacks()
    earlier = 0
    for size in sorted([len(data) - 1, *random.Random(SEED).sample(range(64, len(data)), 30)]):
        recording, result = read_back(wisprof, data[:size], status=None)
        report = json.loads(result.stdout)
        assert "truncated-file" in findings(report), size
        assert result.returncode == (0 if report["samples"] else 1), size
        assert report["samples"] >= earlier, size
        earlier = report["samples"]
        if report["samples"]:
            assert_invents_nothing(recording, stacks)


def test_any_damage_is_reported(wisprof, sound):
    data, stacks = sound.path.read_bytes(), sound.stacks()
    choose = random.Random(SEED)
    for _ in range(40):
        damaged = bytearray(data)
        start = choose.randrange(64, len(data))
        for offset in range(start, min(start + choose.choice([1, 1, 8, 512]), len(data))):
            damaged[offset] ^= choose.randrange(1, 256)
        recording, result = read_back(wisprof, damaged, status=None)
        report = json.loads(result.stdout)
        assert {"damaged-file", "truncated-file"} & set(findings(report)), start
        assert result.returncode == (0 if report["samples"] else 1), start
        if report["samples"]:
            assert_invents_nothing(recording, stacks)


@pytest.mark.parametrize("data", [b"", b"W", b"#!/bin/sh\n" * 50, bytes(4096)], ids=["empty", "byte", "text", "zeros"])
def test_other_files_are_refused(wisprof, data):
    (wisprof.folder / "other").write_bytes(data)
    result = wisprof.run("report", "other", status=1)
    assert "other" in result.stderr and result.stdout == ""
