"""Programs, users and privileges that several end-to-end tests need."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.browser import Browser, find_chromium
from support.counting import static_library_flags
from support.page import Page
from support.puppet import Puppet
from support.wisprof import Wisprof, binary, paranoid_level

NOBODY = 65534
# Checks in the test program itself would add faults on shadow memory to those that it counts.
RUNTIMES_ONLY = ("-fsanitize=address,undefined", "-mllvm", "-asan-instrument-writes=0")


@pytest.fixture(scope="session", autouse=True)
def perf_event_allowed():
    if os.geteuid() != 0 and paranoid_level() > 2:
        pytest.skip("needs root, or kernel.perf_event_paranoid at 2 or less")


@pytest.fixture(scope="session")
def puppet(program):
    return program("puppet.c", "-ldl")


@pytest.fixture(scope="session")
def plugin(program):
    """plugin("first") builds libfirst.so, whose function is first_work."""
    return lambda name: program("plugin.c", "-shared", "-fPIC", f"-DWORK={name}_work", name=f"lib{name}.so")


@pytest.fixture
def record_puppet(wisprof, puppet):
    """Starts to record a puppet into profile.wisp, and returns the Puppet."""
    return lambda *flags, **options: Puppet(wisprof.start("record", *flags, "--", puppet, **options))


@pytest.fixture
def as_user(public_folder):
    """Runs wisprof as an ordinary user, in a folder of that user's."""
    if paranoid_level() > 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2 or less")
    folder = Path(tempfile.mkdtemp(dir=public_folder))
    identity = {}
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
        identity = dict(user=NOBODY, group=NOBODY, extra_groups=[])
    runner = Wisprof(folder, shutil.copy(binary(), folder), **identity)
    yield runner
    runner.close()


def _skip_unless_allowed(command, what):
    if subprocess.run(command, capture_output=True).returncode != 0:
        pytest.skip(f"needs the right to {what}")


@pytest.fixture
def private_tmpfs(tmp_path):
    """A command prefix that mounts a small tmpfs on ./private, in a mount namespace of the command's own."""
    (tmp_path / "private").mkdir()
    mount = f'mount -t tmpfs -o size=1m none "{tmp_path}/private" && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    _skip_unless_allowed([*prefix, "true"], "mount in a new namespace")
    return prefix


@pytest.fixture
def realtime_allowed():
    _skip_unless_allowed(["chrt", "--fifo", "20", "true"], "use real-time priorities")


@pytest.fixture
def kernel_visible():
    with open("/proc/kallsyms") as symbols:
        hidden = not any(int(line.split()[0], 16) for line in symbols)
    if hidden or (os.geteuid() != 0 and paranoid_level() > 1):
        pytest.skip("needs the right to sample the kernel and read its symbols")


@pytest.fixture(scope="session")
def region(program):
    """It is linked with the library of the build under test, and with that build's sanitizers."""
    if "WISPROF_SANITIZE:BOOL=ON" in (binary().parents[1] / "CMakeCache.txt").read_text():
        return program("region.c", *static_library_flags(), *RUNTIMES_ONLY, compiler="clang")
    return program("region.c", *static_library_flags())


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        pytest.skip("needs chromium")
    with Browser(find_chromium()) as started:
        yield started


@pytest.fixture
def page(browser):
    """A tab for the web page. Any script error or request fails the test."""
    tab = Page(browser)
    yield tab
    tab.check()
    tab.close()
