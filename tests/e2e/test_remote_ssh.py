"""--ssh against a real OpenSSH server, on a target with a read-only root, busybox, and no scp or sftp."""

import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from lab import host
from support import chains
from support import elf_files as elf
from support.target import PASSWORD, Target, wait_until
from support.wisprof import Wisprof, binary

pytestmark = [pytest.mark.root, pytest.mark.sanitize]

SSH = ("--ssh", "root@board")
APP = "/data/chains"
FOR_EVER = (APP, "600", "recursion")
# It outlives SIGTERM and SIGHUP, and has a child in a session of its own.
STUBBORN = ("sh", "-c", f"trap '' INT TERM HUP; setsid sleep 600 & {' '.join(FOR_EVER)}")


@pytest.fixture(scope="module")
def running(tmp_path_factory, program):
    target = Target(tmp_path_factory.mktemp("target"))
    try:
        target.start_sshd()
        target.put(program("chains.c"), APP)
        yield target
    finally:
        target.close()


@pytest.fixture
def target(running):
    """Every test must leave it as it was."""
    before = running.files()
    yield running
    wait_until(lambda: not running.processes())
    assert running.files() == before


@pytest.fixture
def desk(wisprof, target):
    return lambda command, *arguments, variables={}, **options: wisprof.run(
        command, *SSH, *arguments, **target.client(**variables), **options
    )


@pytest.fixture
def started(wisprof, target):
    """Starts to record a command, and waits until samples have arrived."""

    def start(*command, flags=(), **variables):
        process = wisprof.start("record", *SSH, *flags, "--", *command, **target.client(**variables))
        wait_until(lambda: " spin " in wisprof.run("report", status=None).stdout)
        return process

    return start


@pytest.fixture
def remount(target):
    changed = []

    def change(options, *folders):
        changed.extend(folders)
        target.run("; ".join(f"mount -o remount,{options} {folder}" for folder in folders))

    yield change
    target.run("; ".join(f"mount -o remount,rw,exec,size=100m {folder}" for folder in changed))


@pytest.fixture
def fake_tool(target):
    yield lambda name, script: target.put(f"#!/bin/sh\n{script}\n".encode(), f"/sbin/{name}")
    target.run("rm -f /sbin/*")


def one_line(result):
    (line,) = result.stderr.splitlines()
    return line


def assert_whole_and_named(recording, *flags):
    score = chains.score(recording.real_calls(*flags), ["recursion"])
    assert score.right > 0.9 and not score.share("false"), score


def test_one_login_gives_whole_named_stacks(wisprof, target, desk):
    logins = target.logins()
    result = desk("record", "-e", "cpu-clock:u", "--", APP, "0.3", "recursion")
    assert target.logins() == logins + 1
    assert result.stderr.endswith("  next: wisprof report\n") and "whole stacks" in result.stderr
    assert_whole_and_named(wisprof.recording())
    assert wisprof.recording().summary["properties"]["exit"] == "0"


def test_a_password_is_asked_for_once(wisprof, target, desk):
    asker = wisprof.folder / "ask"
    asker.write_text(f"#!/bin/sh\necho >>asked; echo '{PASSWORD}'\n")
    asker.chmod(0o755)
    ssh = target.variables["WISPROF_SSH"] + " -o PubkeyAuthentication=no"
    desk("record", "true", variables=dict(WISPROF_SSH=ssh, SSH_ASKPASS=str(asker), SSH_ASKPASS_REQUIRE="force"))
    assert (wisprof.folder / "asked").read_text() == "\n"


def test_arguments_arrive_as_typed_and_the_status_comes_back(desk):
    words = ["", " a  b ", "'", '"', "\\", "$(id)", "`id`", "*", "a\r\nb", "\x1d\x1e", "-p", "\udcff", "x" * 100_000]
    script = 'printf "%s\\0" "$@"; echo told >&2; exit 7'
    result = desk("record", "-q", "sh", "-c", script, "sh", *words, status=7, encoding=None)
    assert result.stdout == b"".join(os.fsencode(word) + b"\0" for word in words)
    assert result.stderr.startswith(b"told\n")


def test_input_and_output_pass_unchanged(desk):
    data = random.Random(9).randbytes(1_000_000)
    assert desk("record", "cat", input=data, encoding=None).stdout == data


def test_a_closed_output_ends_the_command(wisprof, target):
    process = wisprof.start("record", *SSH, "yes", **target.client())
    process.stdout.close()
    assert process.wait() == 128 + signal.SIGPIPE


def test_the_recording_goes_to_a_pipe(wisprof, desk):
    result = desk("record", "-o", "-", "sh", "-c", f"echo hello; {APP} 0.1 recursion", encoding=None)
    (wisprof.folder / "piped.wisp").write_bytes(result.stdout)
    assert b"hello\n" in result.stderr and wisprof.recording("piped.wisp").total("spin") > 0


def test_a_process_is_one_of_the_targets(wisprof, target, desk):
    pid = target.run(f"{' '.join(FOR_EVER)} >/dev/null 2>&1 & echo $!").strip()
    desk("record", "-p", pid, "-d", "0.3")
    assert target.processes()[0] == "chains" and wisprof.recording().total("spin") > 0
    target.run(f"kill {pid}")


def test_stat_and_doctor(wisprof, desk):
    counted = json.loads(desk("stat", "--json", "-e", "task-clock", APP, "0.1", "recursion").stdout)
    assert counted["counters"][0]["value"] > 0.05e9
    assert desk("stat", "-o", "counts", "-e", "page-faults", "echo", "hi").stdout == "hi\n"
    assert "page-faults" in (wisprof.folder / "counts").read_text()
    assert json.loads(desk("doctor", "--json").stdout)["source"] in ("pmu", "clock")


def test_top_shows_and_saves_and_ends_the_command(wisprof, desk):
    shown = desk("top", "-n", "2", "-o", "top.wisp", "-e", "cpu-clock", *FOR_EVER).stdout
    assert "on root@board" in shown and "samples of cpu-clock (clock)" in shown and " spin " in shown
    assert "truncated-file" not in wisprof.recording("top.wisp").findings
    assert "no process 99999" in one_line(desk("top", "-p", "99999", status=1))


def test_ctrl_c_ends_both_ends_cleanly(wisprof, started):
    process = started("sh", "-c", f"{' '.join(FOR_EVER)}; echo not reached")
    os.killpg(process.pid, signal.SIGINT)
    assert wisprof.finish(process, status=128 + signal.SIGINT).stdout == ""
    assert "truncated-file" not in wisprof.recording().findings


def test_the_third_ctrl_c_kills_what_ignores_it(wisprof, started):
    process = started(*STUBBORN)
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert "was killed" in one_line(wisprof.finish(process, status=125))


@pytest.mark.parametrize("victim", ["ssh", "wisprof"])
def test_a_cut_link_keeps_what_arrived_and_leaves_no_process(wisprof, started, victim):
    process = started(*STUBBORN)
    ssh = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    os.kill(ssh if victim == "ssh" else process.pid, signal.SIGKILL)
    result = wisprof.finish(process, status=125 if victim == "ssh" else -signal.SIGKILL)
    assert victim == "wisprof" or "link to root@board was lost" in one_line(result)
    assert wisprof.recording().total("spin") > 0 and "truncated-file" in wisprof.recording().findings


@pytest.mark.slow
def test_both_ends_notice_a_link_that_falls_silent(wisprof, target, started):
    process = started(*STUBBORN, WISPROF_LINK_TIMEOUT="4")
    target.run("ip link set lo down")
    try:
        assert "stopped answering); profile.wisp holds" in one_line(wisprof.finish(process, status=125))
        wait_until(lambda: not target.processes())
    finally:
        target.run("ip link set lo up")
    assert wisprof.recording().total("spin") > 0


@pytest.mark.parametrize("options", ["noexec", "ro", "size=64k"])
def test_a_place_that_will_not_do_is_passed_over(desk, remount, options):
    remount(options, "/tmp")
    assert "/run/.wisprof-" in desk("record", "sh", "-c", "readlink /proc/$PPID/exe").stdout


def test_a_target_without_head(desk, fake_tool):
    fake_tool("head", "exit 1")
    assert desk("record", "echo", "hi").stdout == "hi\n"


def assert_refused(wisprof, desk, cause, *command, status=125, **variables):
    (wisprof.folder / "profile.wisp").write_text("earlier")
    assert cause in one_line(desk("record", *(command or ["true"]), status=status, variables=variables))
    assert [path.read_text() for path in wisprof.folder.glob("profile*")] == ["earlier"]


def test_no_place_at_all(wisprof, desk, remount):
    remount("noexec", "/tmp", "/run", "/data")
    assert_refused(wisprof, desk, "has no place where a program")


def test_an_unknown_architecture(wisprof, desk, fake_tool):
    fake_tool("uname", "echo mips64")
    assert_refused(wisprof, desk, "no lean build for the target's architecture, mips64")


def test_a_build_that_is_missing_or_does_not_run(wisprof, desk):
    folder = wisprof.folder / "lean"
    assert_refused(wisprof, desk, "./dev cross x86_64", WISPROF_LEAN_DIR=str(folder))
    (folder / "x86_64").mkdir(parents=True)
    shutil.copy(host.lean_build("arm64"), folder / "x86_64")
    assert_refused(wisprof, desk, "did not start on root@board", WISPROF_LEAN_DIR=str(folder))


def test_a_refused_login(wisprof, target, desk):
    ssh = target.variables["WISPROF_SSH"] + " -o BatchMode=yes"
    assert_refused(wisprof, desk, "Permission denied", WISPROF_SSH=f"{ssh} -o PubkeyAuthentication=no")
    assert_refused(wisprof, desk, "Connection refused", WISPROF_SSH=f"{ssh} -p 23")
    assert_refused(wisprof, desk, "cannot run no-ssh: it is not installed", WISPROF_SSH="no-ssh")


def test_a_run_that_never_begins_keeps_the_earlier_file(wisprof, desk):
    assert_refused(wisprof, desk, "command not found", "missing", status=127)
    assert_refused(wisprof, desk, "-F (--frequency) needs", "-F", "fast", "true")


def test_a_full_disk_lets_the_command_finish(desk):
    result = desk("record", "-o", "/dev/full", "sh", "-c", f"{APP} 0.1 recursion; echo done", status=125)
    assert result.stdout == "done\n" and "[write-failed]" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("record --ssh -oProxyCommand=x true", 125, "needs a destination"),
        ("record --ssh board --adb true", 125, "either"),
        ("stat --app a;b", 125, "needs a package"),
        ("top --app a.b -p 1", 2, "leave out -p"),
        ("doctor --adb serial", 2, "--adb=SERIAL"),
    ],
)
def test_wrong_calls(wisprof, arguments, status, cause):
    assert cause in one_line(wisprof.run(*arguments.split(), status=status))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build id", "none"])
def test_names_in_mini_debug_info_are_pulled_once(wisprof, target, desk, program, flags):
    app = elf.with_mini_debug_info(program("chains.c", *flags), wisprof.folder / "app")
    target.put(app, "/data/app")
    app.unlink()
    cache = dict(XDG_CACHE_HOME=str(wisprof.folder / "cache"))
    runs = [desk("record", "/data/app", "0.2", "recursion", variables=cache) for _ in range(2)]
    target.run("rm /data/app")
    assert ["pulled app" in run.stderr for run in runs] == [True, False]
    assert len(list(wisprof.folder.glob("cache/wisprof/builds/*"))) == 1
    assert " spin " in wisprof.run("report", **target.client(**cache)).stdout
    assert " spin " not in wisprof.run("report", **target.client()).stdout


@pytest.mark.parametrize("folder", ["target", "lib/wisprof"])
def test_the_lean_build_is_found_beside_the_program(tmp_path, target, folder):
    (tmp_path / "bin").mkdir()
    moved = Wisprof(tmp_path, shutil.copy(binary(), tmp_path / "bin"))
    options = target.client(WISPROF_LEAN_DIR="")
    assert "./dev cross x86_64" in one_line(moved.run("doctor", *SSH, status=1, **options))
    shutil.copytree(host.lean_build("x86_64").parent, tmp_path / folder / "x86_64")
    assert moved.run("stat", *SSH, "echo", "hi", **options).stdout == "hi\n"


def test_the_build_under_test_serves_as_agent(wisprof, desk):
    """So the sanitizers watch that end too."""
    folder = wisprof.folder / "lean/x86_64"
    folder.mkdir(parents=True)
    elf.run("strip", "-o", folder / "wisprof", binary())
    variables = dict(WISPROF_LEAN_DIR=str(folder.parent))
    result = desk("record", "sh", "-c", f"cat; {APP} 0.1 recursion", input="hi", variables=variables)
    assert result.stdout == "hi" and wisprof.recording().total("spin") > 0
