"""`cmake --install`, as a packager runs it."""

import os
import re
import subprocess

import pytest

from support.wisprof import REPOSITORY, binary

EXAMPLE = REPOSITORY / "examples/01_count_region.c"
CAPTURED = dict(capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", binary().parents[1], "--prefix", folder], check=True)
    return folder


def output(*command, **extra):
    return subprocess.check_output([str(word) for word in command], text=True, env={**os.environ, **extra})


def assert_example_works(program, libraries):
    assert re.match(r"cycles: [1-9]|.*\[[a-z-]+\]\n  so: ", output(program, LD_LIBRARY_PATH=str(libraries)))


@pytest.mark.parametrize(
    "compiler, linking", [("gcc -std=c99 -x c", []), ("g++ -std=c++11 -x c++", []), ("gcc -static", ["--static"])]
)
def test_the_example_builds_with_pkg_config(prefix, tmp_path, compiler, linking):
    folder = next(prefix.rglob("pkgconfig"))
    flags = output("pkg-config", *linking, "--cflags", "--libs", "wisprof", PKG_CONFIG_PATH=str(folder)).split()
    output(*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", EXAMPLE, "-o", tmp_path / "example", *flags)
    assert_example_works(tmp_path / "example", folder.parent)


def test_the_example_builds_with_the_cmake_package(prefix, tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.16)", "project(user C)", "find_package(wisprof 0.1 REQUIRED)"]
    for kind in ("wisprof", "static"):
        lines += [f"add_executable({kind} {EXAMPLE})", f"target_link_libraries({kind} wisprof::{kind})"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    output("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    for kind in ("wisprof", "static"):
        assert_example_works(tmp_path / kind, "")


def test_the_header_the_shared_library_and_the_manual_have_the_same_functions(prefix):
    def functions(text):
        return set(re.findall(r"wisp_counters_\w+", text))

    declared = functions((prefix / "include/wisprof/counters.h").read_text())
    exported = output("nm", "--dynamic", "--defined-only", next(prefix.rglob("libwisprof.so.0")))
    assert set(re.findall(r" [A-Z] (\w+)@@WISPROF_", exported)) == declared
    assert len(exported.splitlines()) == len(declared) + 1
    manual = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", next(prefix.rglob("*.3"))], **CAPTURED)
    assert manual.stderr == "" and functions(manual.stdout) >= declared


def test_the_library_has_no_way_to_print_or_exit(prefix):
    needed = output("nm", "--dynamic", "--undefined-only", next(prefix.rglob("libwisprof.so.0")))
    assert not re.findall(
        r" _*(?:exit|abort|stdout|stderr|v?f?printf|f?puts|fputc|perror|write|fork)(?:_chk)?@", needed
    )


OPROFILE_NAMES = "opcontrol oprofiled operf ocount ophelp opreport opannotate opgprof oparchive opimport".split()


def test_oprofiles_names_are_installed(prefix):
    for name in OPROFILE_NAMES:
        assert output(prefix / "bin" / name, "--version").startswith(f"{name}: oprofile ")
    assert output("bash", "opcontrol", "--version", PATH=f"{prefix}/bin:/usr/bin:/bin").startswith("opcontrol: ")


def test_an_option_leaves_oprofiles_names_out(tmp_path):
    flags = ["-DWISPROF_LEAN=ON", "-DWISPROF_LIBRARY=OFF", "-DWISPROF_OPROFILE_NAMES=OFF"]
    output("cmake", "-G", "Ninja", "-S", REPOSITORY, "-B", tmp_path, *flags)
    rules = (tmp_path / "cmake_install.cmake").read_text()
    assert "bin/wisprof" in rules and not any(name in rules for name in OPROFILE_NAMES)
    assert not list(tmp_path.glob("bin/op*"))
