"""Where the recording goes, and what root must never do to a folder that others can write."""

import os
import stat
import subprocess

import pytest

from support.puppet import script
from support.wisprof import REPOSITORY, about, environment

pytestmark = pytest.mark.sanitize

SUDO_USER, SUDO_GROUP = 12345, 23456
UNDER_SUDO = environment(SUDO_UID=str(SUDO_USER), SUDO_GID=str(SUDO_GROUP))


def identity(path):
    status = os.lstat(path)
    return status.st_ino, status.st_mode, status.st_uid, status.st_gid


def test_previous_recording_is_kept(wisprof, puppet):
    contents = []
    for _ in range(3):
        wisprof.run("record", "--", puppet, input=script("work 0.02"))
        contents.append((wisprof.folder / "profile.wisp").read_bytes())
    assert sorted(os.listdir(wisprof.folder)) == ["profile.wisp", "profile.wisp.old"]
    assert (wisprof.folder / "profile.wisp.old").read_bytes() == contents[1] != contents[2]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def two_recordings(wisprof, puppet):
    for _ in range(2):
        wisprof.record("--", puppet, input=script("work 0.02"))
    return contents(wisprof.folder)


@pytest.mark.parametrize(
    "call, status",
    [
        ("record -- no-such-command", 127),
        ("top --plain -o profile.wisp -- no-such-command", 1),
        (f"merge -o profile.wisp {REPOSITORY}/tests/data/waits.wisp missing", 1),
        ("view profile.wisp.old -o profile.wisp", 1),
        ("export --format folded -o profile.wisp.old", 1),
        ("stat -o profile.wisp -- true", 125),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_a_slip_costs_no_recording(wisprof, two_recordings, call, status):
    wisprof.run(*call.split(), status=status)
    assert contents(wisprof.folder) == two_recordings


def test_a_flight_recorder_touches_no_file_before_its_catch(wisprof, two_recordings):
    recorder = wisprof.start("record", "--source", "clock", "--flight", 1, "--", "sleep", 60)
    assert "the flight recorder is on" in recorder.stderr.readline()
    assert contents(wisprof.folder) == two_recordings


@pytest.mark.root
@pytest.mark.parametrize("call", ["view", "export -o profile.wisp.html", "stat -o profile.wisp.html -- true"])
def test_no_result_goes_through_another_users_link(wisprof, two_recordings, call):
    victim, link = wisprof.folder / "victim", wisprof.folder / "profile.wisp.html"
    victim.write_text("precious")
    link.symlink_to(victim)
    os.lchown(link, SUDO_USER, SUDO_GROUP)
    assert "may have planted" in wisprof.run(*call.split(), status=None).stderr
    assert victim.read_text() == "precious"
    wisprof.run(*call.split(), env=UNDER_SUDO)
    assert victim.read_text() != "precious", "the link of the user who ran sudo is followed"


def test_recording_to_standard_output(wisprof, puppet):
    result = wisprof.run("record", "-o", "-", "--", puppet, input=b"work 0.1\n", encoding=None)
    assert b"finished\n" in result.stderr and b"finished" not in result.stdout
    assert os.listdir(wisprof.folder) == []

    recording = wisprof.recording()
    recording.path.write_bytes(result.stdout)
    assert recording.total("work") == about(100)
    assert not {"truncated-file", "damaged-file"} & set(recording.findings)
    from_pipe = wisprof.run("export", "--format", "folded", "-", input=result.stdout, encoding=None)
    assert from_pipe.stdout.decode() == recording.folded()


def test_only_the_owner_can_read_it(wisprof):
    path = wisprof.folder / "profile.wisp"
    path.touch()
    path.chmod(0o666)
    wisprof.run("record", "--", "true", umask=0)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["profile.wisp", "profile.wisp.old"])
@pytest.mark.parametrize("plant", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_planted_link_is_not_followed(wisprof, plant, name):
    victim = wisprof.folder / "victim"
    victim.write_text("precious")
    before = identity(victim)
    plant(victim, wisprof.folder / name)
    if name.endswith(".old"):
        (wisprof.folder / "profile.wisp").write_text("earlier")
    assert wisprof.run("record", "--", "true", env=UNDER_SUDO, status=None).returncode in (0, 125)
    assert victim.read_text() == "precious"
    assert identity(victim) == before


@pytest.mark.root
def test_another_users_fifo_gets_no_recording(wisprof):
    os.mkfifo(wisprof.folder / "profile.wisp")
    os.chown(wisprof.folder / "profile.wisp", SUDO_USER + 1, SUDO_GROUP)
    assert "another user's FIFO" in wisprof.run("record", "--", "true", env=UNDER_SUDO, status=125).stderr


def test_dangling_link_creates_nothing_at_its_target(wisprof):
    os.symlink("victim", wisprof.folder / "profile.wisp")
    assert wisprof.run("record", "--", "true", status=None).returncode in (0, 125)
    assert not (wisprof.folder / "victim").exists()


@pytest.mark.root
def test_file_is_handed_to_the_user_who_ran_sudo(wisprof):
    status = wisprof.record("--", "true", env=UNDER_SUDO).path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (SUDO_USER, SUDO_GROUP, 0o600)


@pytest.mark.root
def test_link_swapped_in_during_the_run_is_not_handed_over(wisprof):
    victim = wisprof.folder / "victim"
    victim.write_text("precious")
    before = identity(victim)
    wisprof.run("record", "--", "sh", "-c", "mv profile.wisp moved && ln -s victim profile.wisp", env=UNDER_SUDO)
    assert identity(victim) == before and victim.read_text() == "precious"
    assert (wisprof.folder / "moved").stat().st_uid == SUDO_USER


@pytest.mark.root
@pytest.mark.parametrize("uid", ["", "12x", "-1", "99999999999999999999"])
def test_senseless_sudo_ids_are_ignored(wisprof, uid):
    assert wisprof.record("--", "true", env=environment(SUDO_UID=uid, SUDO_GID=uid)).path.stat().st_uid == 0


@pytest.mark.root
def test_recording_works_where_chown_fails(wisprof, puppet):
    """As on a FAT card."""
    prefix = ["setpriv", "--bounding-set=-chown", "--inh-caps=-chown"]
    recording = wisprof.record("--", puppet, input=script("work 0.1"), env=UNDER_SUDO, prefix=prefix)
    assert recording.path.stat().st_uid == 0
    assert recording.total("work") == about(100)


def test_dev_null(as_user, puppet):
    """As an ordinary user, so that a fault cannot harm the machine's own device."""
    assert "finished" in as_user.run("record", "-o", os.devnull, "--", puppet, input=script("work 0.02")).stdout


@pytest.mark.root
def test_device_is_neither_renamed_nor_handed_over(wisprof):
    device = wisprof.folder / "null"
    if subprocess.run(["sh", "-c", f"cp -a {os.devnull} {device} && : >{device}"], capture_output=True).returncode:
        pytest.skip("needs the right to make a device")
    before = identity(device)
    wisprof.run("record", "-o", device, "--", "true", env=UNDER_SUDO)
    assert identity(device) == before
    assert os.listdir(wisprof.folder) == ["null"]


def test_folder_is_not_renamed(wisprof):
    (wisprof.folder / "results").mkdir()
    assert "results" in wisprof.run("record", "-o", "results", "--", "true", status=125).stderr
    assert os.listdir(wisprof.folder) == ["results"]
