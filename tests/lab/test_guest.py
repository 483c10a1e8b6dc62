"""The lab itself: a test that relies on it must be able to fail."""

import random

import pytest

from lab.initramfs import USER, USER_ID


def test_output_errors_and_status_come_back(arm64):
    result = arm64.run("cat; id -u >&2; exit 7", user=USER, input=b"@@done:0::\n", status=7)
    assert (result.stdout, result.stderr) == ("@@done:0::\n", f"{USER_ID}\n")


@pytest.mark.parametrize("user", [None, USER])
def test_a_failing_step_fails_the_test(arm64, user):
    with pytest.raises(AssertionError, match="exited with 1"):
        arm64.run("false; true", user=user)


def test_files_travel_unchanged(arm64, tmp_path):
    original = tmp_path / "original"
    original.write_bytes(random.Random(1).randbytes(10000))
    arm64.put(original)
    assert arm64.get("original", tmp_path / "copy").read_bytes() == original.read_bytes()
