"""Fixtures for every test that drives the wisprof binary, which $WISPROF names (default: build/bin/wisprof)."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import programs
from support.wisprof import Wisprof


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def public_folder():
    """A folder that other users can read, which pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="wisprof-tests-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def program(public_folder):
    """program("split.c", "-O2", "-static", compiler="clang") compiles once, and returns the file's path."""

    @functools.lru_cache(maxsize=None)
    def build(source, *flags, compiler="gcc", name=None):
        if not shutil.which(compiler.split()[0]):
            pytest.skip(f"needs {compiler}")
        folder = Path(tempfile.mkdtemp(dir=public_folder))
        folder.chmod(0o755)
        return programs.build(source, folder / (name or Path(source).stem), compiler, ("-O2", *flags))

    return build


@pytest.fixture
def wisprof(tmp_path):
    """Runs wisprof in an empty folder."""
    runner = Wisprof(tmp_path)
    yield runner
    runner.close()


@pytest.fixture(scope="module")
def module_wisprof(tmp_path_factory):
    """The same, for recordings that a module's tests share."""
    runner = Wisprof(tmp_path_factory.mktemp("shared"))
    yield runner
    runner.close()
