"""From a clone of the last commit to installed packages, with nothing but CMake's own commands."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest

from lab import host
from support.target import Target
from support.wisprof import REPOSITORY, Wisprof

pytestmark = pytest.mark.slow

SWITCHES = sorted(set(re.findall(r"^wisprof_part\(\S+ (\w+)", (REPOSITORY / "cmake/Parts.cmake").read_text(), re.M)))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if subprocess.run(["git", "-C", REPOSITORY, "ls-files", "--error-unmatch", "dev"], capture_output=True).returncode:
        pytest.skip("needs a git checkout")
    clone = tmp_path_factory.mktemp("a clone")
    host.run("git", "clone", "--quiet", "--depth", 1, REPOSITORY.as_uri(), clone)
    shutil.copytree(host.lean_build("x86_64").parents[1], clone / "build/target")
    host.run("cmake", "-G", "Ninja", "-S", clone, "-B", clone / "out")
    host.run("cmake", "--build", clone / "out", "--parallel", 2)
    return clone / "out"


@pytest.fixture(scope="module")
def prefixes(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    host.run("cmake", "--install", built, "--prefix", "/opt/tools", env={**os.environ, "DESTDIR": str(folder)})
    host.run("cpack", cwd=built)
    host.run("dpkg-deb", "--extract", *built.glob("wisprof_*.deb"), folder / "deb")
    host.run("tar", "--extract", "--directory", folder, "--file", *built.glob("wisprof-*.tar.gz"))
    return {"DESTDIR": folder / "opt/tools", "deb": folder / "deb/usr", "tarball": next(folder.glob("wisprof-*"))}


@pytest.fixture(scope="module")
def target(tmp_path_factory, program):
    with contextlib.closing(Target(tmp_path_factory.mktemp("target"))) as started:
        started.start_sshd()
        started.put(program("chains.c"), "/data/chains")
        del started.variables["WISPROF_LEAN_DIR"]
        yield started


def assert_does_the_main_job(wisprof, chains):
    recording = wisprof.record("--", chains, "0.1", "recursion")
    assert recording.json("--no-inline")["rows"][0]["function"] == "spin" and "main" in recording.text("--tree")
    assert "spin" in wisprof.run("export", "--format", "svg").stdout


def test_it_is_optimised_by_default(built):
    assert " -O2 " in (built / "compile_commands.json").read_text()


@pytest.mark.parametrize("way", ["DESTDIR", "deb", "tarball"])
def test_what_is_installed_is_whole_and_works(prefixes, way, tmp_path, program, perf_event_allowed):
    prefix = prefixes[way]
    assert_does_the_main_job(Wisprof(tmp_path, prefix / "bin/wisprof"), program("chains.c"))
    for path in ("man/man1/wisprof.1", "bash-completion/completions/wisprof", "zsh/site-functions/_wisprof"):
        assert (prefix / "share" / path).is_file()
    for lean in (REPOSITORY / "build/target").glob("*/wisprof"):
        assert (prefix / "lib/wisprof" / lean.parent.name / "wisprof").read_bytes() == lean.read_bytes()


@pytest.mark.root
@pytest.mark.parametrize("way", ["deb", "tarball"])
def test_a_package_records_over_ssh(prefixes, way, target, tmp_path):
    wisprof = Wisprof(tmp_path, prefixes[way] / "bin/wisprof")
    recording = wisprof.record("--ssh", "root@board", "--", "/data/chains", "0.1", "recursion", **target.client())
    assert recording.summary["rows"][0]["function"] == "spin"


def test_the_debian_package_names_what_it_needs(built, prefixes):
    depends = host.run("dpkg-deb", "--field", *built.glob("wisprof_*.deb"), "Depends").decode()
    assert set(re.findall(r"(?:^|, )([\w.]+)", depends)) == {"libc6", "zlib1g"}


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_library_can_be_switched_off(built, prefixes, switch, tmp_path, program, perf_event_allowed):
    host.run("cmake", built, *(f"-DWISPROF_WITH_{name.upper()}={int(name != switch)}" for name in SWITCHES))
    host.run("cmake", "--build", built, "--parallel", 2, "--target", "wisprof")
    assert f"_{switch}.c" not in (built / "compile_commands.json").read_text()
    assert_does_the_main_job(Wisprof(tmp_path, built / "bin/wisprof"), program("chains.c", "-g", "-gz"))
