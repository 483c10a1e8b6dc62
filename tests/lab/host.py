"""What the lab takes from the host. Where something cannot be had, the test that wanted it skips, and says why."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

from support.wisprof import REPOSITORY

# The exit status of scripts/unpack-debian on a host that cannot reach Debian's packages.
UNAVAILABLE = 69


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def run(name, *arguments, **options):
    """Runs a tool that must succeed, and returns its output as bytes."""
    command = [tool(name), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, **options)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr.decode(errors='replace')}"
    return result.stdout


@functools.lru_cache(maxsize=None)
def debian_package(architecture, *packages, suite="bookworm", with_dependencies=False):
    """The folder that holds the unpacked packages."""
    options = ["--suite", suite, *(["--with-dependencies"] if with_dependencies else [])]
    command = [REPOSITORY / "scripts/unpack-debian", *options, architecture, *packages]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == UNAVAILABLE:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())


def lean_build(target):
    path = REPOSITORY / "build/target" / target / "wisprof"
    return path if path.exists() else pytest.skip(f"needs ./dev cross {target}")
