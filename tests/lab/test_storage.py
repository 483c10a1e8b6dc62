"""Recording onto the file systems that boards have."""

import pytest

from lab.initramfs import USER_ID

UNDER_SUDO = f"SUDO_UID={USER_ID} SUDO_GID={USER_ID}"
SPIN = "./chains 0.3 recursion"


@pytest.fixture
def small_tmpfs(arm64):
    """./small, which holds 64 KiB."""
    arm64.install("chains.c")
    arm64.run("mkdir small; mount -t tmpfs -o size=64k none small")
    yield
    arm64.run("umount small")


def test_under_sudo_the_file_goes_to_the_user(arm64):
    arm64.run(f"{UNDER_SUDO} wisprof record -- true")
    assert arm64.run("stat -c '%u %g %a' profile.wisp").stdout.split() == [str(USER_ID), str(USER_ID), "600"]


def test_fat_card_works_though_it_has_no_owners_or_links(virt, fat_card):
    virt.install("chains.c")
    virt.run(f"touch card/probe; if chown {USER_ID} card/probe; then false; fi")
    for _ in range(2):
        virt.run(f"{UNDER_SUDO} wisprof record -o card/profile.wisp -- {SPIN}")
    for name in ("card/profile.wisp", "card/profile.wisp.old"):
        recording = virt.recording(name)
        assert recording.total("spin") > 50
        assert not {"write-failed", "truncated-file"} & set(recording.findings)


def test_disk_that_fills_leaves_a_readable_file_and_a_finished_program(arm64, small_tmpfs):
    fill_once_samples_are_written = (
        "until wisprof export --format folded small/profile.wisp 2>/dev/null | grep -q run_recursion; "
        "do ./chains 0.3 recursion; done; "
        "cat /dev/zero >small/ballast; ./chains 3 recursion; echo finished"
    )
    result = arm64.run(f"wisprof record -o small/profile.wisp -- sh -c '{fill_once_samples_are_written}'", status=125)
    assert "[write-failed]" in result.stderr
    assert result.stdout == "finished\n"
    recording = arm64.recording("small/profile.wisp")
    assert recording.total("spin") > 50
    assert "truncated-file" in recording.findings


def test_disk_that_is_already_full(arm64, small_tmpfs):
    arm64.run("cat /dev/zero >small/ballast", status=1)
    result = arm64.run(f"wisprof record -o small/profile.wisp -- {SPIN}", status=125)
    assert "[write-failed]" in result.stderr and "No space left" in result.stderr
