"""--adb with the real client against a real adbd. Android's own tools are stand-ins."""

import os
import random
import re
import shlex
import signal
import zipfile

import pytest

from lab import host
from support import chains
from support import elf_files as elf
from support.target import SERIAL, Target, wait_until

pytestmark = [pytest.mark.root, pytest.mark.sanitize]

APP = "/data/chains"
PACKAGE = "com.example.game"
PAGE = 4096
LIBRARIES = ("physics", "sound")

RUN_AS = f"""#!/bin/sh
case $1 in
{PACKAGE}) cd /data/{PACKAGE} && shift && exec "$@" ;;
com.example.shop) echo "run-as: package not debuggable: $1" >&2 ;;
*) echo "run-as: unknown package: $1" >&2 ;;
esac
exit 1
"""
# An old adbd runs its shell on a terminal, and tells no exit status. An old device has no uname.
OLD_ADB = '[ "$1" = shell ] || exec adb "$@"\nshift; adb shell -tt "$@"; exit 0\n'
TOOLS = {"run-as": RUN_AS, "uname": "#!/bin/sh\nexit 127\n", "getprop": "#!/bin/sh\necho x86_64\n"}


@pytest.fixture(scope="module")
def running(tmp_path_factory, program):
    target = Target(tmp_path_factory.mktemp("device"))
    try:
        target.run(f"chmod 755 /tmp; mkdir /data/{PACKAGE}; chown shell /data/{PACKAGE}")
        for name, script in TOOLS.items():
            target.put(script.encode(), f"/sbin/{name}")
        target.put(program("chains.c"), APP)
        target.put(program("app.c"), "/data/app_process")
        target.start_adbd(program("no_vsock.c"))
        yield target
    finally:
        target.close()


@pytest.fixture
def device(running):
    before = running.files()
    yield running
    wait_until(lambda: not running.processes())
    assert running.files() == before


@pytest.fixture(params=["new", "old"])
def client(request, device, tmp_path):
    if request.param == "new":
        return device.client()
    (tmp_path / "old-adb").write_text(OLD_ADB)
    options = device.client(WISPROF_ADB=f"sh {tmp_path}/old-adb")
    assert host.run(*options["prefix"], "sh", tmp_path / "old-adb", "shell", "echo", env=options["env"]) == b"\r\n"
    return options


def test_it_gives_whole_named_stacks(wisprof, client):
    wisprof.run("record", "--adb", "-e", "cpu-clock:u", "--", APP, "0.3", "recursion", **client)
    score = chains.score(wisprof.recording().real_calls(), ["recursion"])
    assert score.right > 0.9 and not score.share("false"), score
    assert "damaged-file" not in wisprof.recording().findings


def test_bytes_arguments_and_the_status_pass_unchanged(wisprof, client):
    data, word = random.Random(9).randbytes(200_000), "a 'b' \r\n$c"
    command = ["sh", "-c", 'cat; printf %s "$0" >&2; exit 3', word]
    result = wisprof.run(
        "stat", "--adb", "-o", "counts", "-e", "task-clock:u", *command, status=3, input=data, encoding=None, **client
    )
    assert (result.stdout, result.stderr) == (data, word.encode())


@pytest.mark.parametrize("ending", ["Ctrl-C", "cut"])
def test_an_early_end_keeps_the_samples(wisprof, client, ending):
    process = wisprof.start("record", "--adb", APP, "600", "recursion", **client)
    wait_until(lambda: " spin " in wisprof.run("report", status=None).stdout)
    os.killpg(process.pid, signal.SIGKILL if ending == "cut" else signal.SIGINT)
    wisprof.finish(process, status=-signal.SIGKILL if ending == "cut" else 128 + signal.SIGINT)
    assert ("truncated-file" in wisprof.recording().findings) == (ending == "cut")


def test_the_serial_chooses_the_device(wisprof, device):
    assert "clock" in wisprof.run("doctor", f"--adb={SERIAL}", **device.client()).stdout
    (line,) = wisprof.run("doctor", "--adb=other", status=1, **device.client()).stderr.splitlines()
    assert "'other' not found" in line and "adb devices" in line


def test_a_full_device(wisprof, device):
    device.run("mount -t tmpfs -o size=64k none /data/local/tmp")
    told = wisprof.run("record", "--adb", "true", status=125, **device.client()).stderr
    assert device.run("ls -A /data/local/tmp; umount /data/local/tmp") == ""
    assert "No space" in told and told.count("\n") == 1


def test_an_app_that_is_closed_or_missing(wisprof, client):
    told = wisprof.run("record", "--app", "com.example.shop", status=125, **client).stderr
    assert "[not-permitted]" in told and "simpleperf record --app com.example.shop" in told
    assert "is not installed" in wisprof.run("record", "--app", "com.example.none", status=125, **client).stderr


@pytest.fixture
def start_app(wisprof, device, program):
    """Its APK has one stripped library, and one with MiniDebugInfo. ./ndk is laid out as the NDK's build folder."""
    apk, built, words = wisprof.folder / "base.apk", wisprof.folder / "ndk/obj/local/x86_64", []
    built.mkdir(parents=True)
    with zipfile.ZipFile(apk, "w") as archive:
        archive.writestr("classes.dex", "dex\n" * 99)
        for name, strip in zip(LIBRARIES, (elf.strip, elf.with_mini_debug_info)):
            flags = ("-shared", "-fPIC", "-fno-ipa-cp", f"-DLIBRARY={name}_work")
            library = elf.copy(program("app.c", *flags), built / f"lib{name}.so")
            member = zipfile.ZipInfo(f"lib/x86_64/{library.name}")
            unaligned = archive.fp.tell() + zipfile.sizeFileHeader + len(member.filename)
            member.extra = bytes(-unaligned % PAGE)
            offset = unaligned + len(member.extra)
            data = strip(library, wisprof.folder / "stripped").read_bytes()
            archive.writestr(member, data)
            entry = re.search(rb"(\w+) T enter", host.run("nm", library))[1]
            # The first page has no code, so the mapping starts inside the member.
            words += [offset + PAGE, len(data) - PAGE, int(entry, 16) - PAGE]
    (wisprof.folder / "stripped").unlink()
    device.put(apk, "/data/base.apk")
    command = f"exec -a {PACKAGE} /data/app_process /data/base.apk {' '.join(map(str, words))}"
    yield lambda: device.run(f"su shell -c {shlex.quote(shlex.join(['ash', '-c', command]))} >/dev/null 2>&1 &")
    device.run("killall app_process; rm /data/base.apk")


def test_an_app_is_awaited_and_its_libraries_are_unwound_and_named(wisprof, device, start_app):
    client = device.client(XDG_CACHE_HOME=str(wisprof.folder / "cache"))
    process = wisprof.start("record", "--app", PACKAGE, "-d", "0.5", **client)
    assert f"waiting for {PACKAGE}" in process.stderr.readline()
    start_app()
    assert "pulled libsound.so" in wisprof.finish(process).stderr
    paths = {row["path"] for row in wisprof.recording().json("--by", "image")["rows"]}
    assert paths >= {f"/data/base.apk!/lib/x86_64/lib{name}.so" for name in LIBRARIES}

    def stacks(*flags):
        return wisprof.run("export", "--format", "folded", *flags, **client).stdout

    assert re.search(r"^_start;.*;main;enter;sound_work \d", stacks(), re.M) and "physics_work" not in stacks()
    assert re.search(r"^_start;.*;main;enter;physics_work \d", stacks("--sysroot", "ndk"), re.M)
