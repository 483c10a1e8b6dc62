"""The boot's recording and the example unit, under Debian's systemd."""

import pytest

from lab import systemd
from lab.toolchains import gcc
from support.waits import longest_waits, marker_times, measured_stalls
from support.wisprof import REPOSITORY

UNIT = "wisprof-flight.service"
RECORDING = 'wisprof_record="--wall -d 600"'


def end_boot_recording(running, wisprof):
    unfinished = "wisprof report /var/log/boot.wisp 2>&1 | grep -q truncated-file"
    running.run(f"killall -INT wisprof; until [ -s /var/log/boot.wisp ] && ! {unfinished}; do sleep 1; done")
    return wisprof.recording(running.get("/var/log/boot.wisp", wisprof.folder / "boot.wisp").name)


@pytest.mark.parametrize(
    "arguments, init",
    [
        pytest.param(f"rdinit=/bin/wisprof {RECORDING}", systemd.SYSTEMD, id="in the initramfs"),
        pytest.param(
            f"wisprof_init={systemd.SYSTEMD} {RECORDING}",
            "/usr/bin/wisprof",
            id="on the root file system",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_a_boot_profile_has_what_systemd_starts(tmp_path, wisprof, arguments, init):
    with systemd.boot(tmp_path, arguments, init) as running:
        recording = end_boot_recording(running, wisprof)
        assert running.run("systemctl --failed --no-legend").stdout == ""

    processes = recording.json("--by", "process")["rows"]
    assert {"systemd", "systemd-getty-g", "systemd-journal"} <= {row["process"] for row in processes}
    assert "stale-binary" not in recording.findings, "the generators are gone before their files are opened"
    assert "sd_event_wait" in {name for wait in longest_waits(recording, "--process", 1) for name in wait["stack"]}
    assert not [wait for wait in longest_waits(recording) if "do_task_dead" in wait["stack"]]
    report = recording.json("--state", "running")
    assert report["samples"] == pytest.approx(report["states"]["running"] / 1e9 * 499, rel=0.02)


@pytest.mark.exhaustive
def test_the_example_unit_catches_a_stall_and_takes_a_reload(tmp_path, wisprof, program):
    files = {
        "/bin/player": program("stalls.c", compiler=gcc(systemd.BOARD.architecture)),
        f"/etc/systemd/system/{UNIT}": REPOSITORY / "examples/service" / UNIT,
    }
    script = f"""
        systemctl start {UNIT}; sleep 1; systemctl reload {UNIT}
        player play 60 lock 2 150 >told & sleep 5
        systemctl reload {UNIT}; sleep 2; systemctl stop {UNIT}; kill $!; cat told
    """
    with systemd.boot(tmp_path, files=files) as running:
        measured = measured_stalls(running.run(script).stdout)
        assert running.run(f"systemctl show -p NRestarts {UNIT}").stdout == "NRestarts=0\n"
        names = running.run("ls /var/log/wisprof").stdout.split()
        catches = [wisprof.recording(running.get(f"/var/log/wisprof/{name}", tmp_path / name).name) for name in names]

    # An idle guest follows the host's clock, so a busy host adds stalls of its own.
    unasked = [each for each in catches if "[trigger] SIGUSR2" not in marker_times(each)]
    locks = [wait for each in unasked for wait in longest_waits(each) if wait["woken_by"] == "settings"]
    assert max(wait["length"] for wait in locks) == pytest.approx(measured["lock"], rel=0.1)
    assert len(unasked) < len(catches)
