"""What `./dev test` runs once the packages are there: builds, linters, unit tests and pytest, under one tally.

A build or a linter counts as one test. Each cmocka case and each pytest case counts as one.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

PLAIN = Path("build/gcc")
SANITIZED = Path("build/sanitize")
QUICK_LINTERS = ("clang-format", "shellcheck", "black", "flake8", "mypy")
CROSS_TARGETS = ("armv5", "armv7", "arm64", "x86_64")

# Only a hang takes this long.
UNIT_TIMEOUT = 300


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def step(self, name: str, *command: str | Path) -> bool:
        """Runs a command as one test, and shows its output if it fails."""
        start = time.monotonic()
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        if result.returncode == 0:
            self.passed += 1
        else:
            self.failed.append(name)
            print(result.stdout, end="")
        print(f"{name}: {'FAILED' if result.returncode else 'ok'} ({time.monotonic() - start:.0f} s)")
        return result.returncode == 0

    def show(self) -> None:
        print()
        for name in self.skipped:
            print(f"skipped: {name}")
        for name in self.failed:
            print(f"FAILED: {name}")
        print(f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped")


def build(tally: Tally, folder: Path, compiler: str, *options: str) -> bool:
    options = (f"-DCMAKE_C_COMPILER={compiler}", "-DWISPROF_WERROR=ON", "-DBUILD_TESTING=ON", *options)
    script = 'set -e; source scripts/build.sh; build_in "$@"'
    return tally.step(f"build {folder}", "bash", "-c", script, "build", folder, *options)


def run_unit_tests(tally: Tally, folder: Path) -> None:
    before = tally.passed
    # The sources name the programs, as the build folder may hold some that are gone.
    for source in sorted(Path("tests/unit").glob("*_test.c")):
        run_unit_program(tally, folder / source.with_suffix(""))
    print(f"unit tests in {folder}: {tally.passed - before} ok")


def run_unit_program(tally: Tally, program: Path) -> None:
    result = subprocess.run(
        ["timeout", str(UNIT_TIMEOUT), program],
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "STDOUT"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )

    def cases(verdict: str) -> list[str]:
        return re.findall(rf"^\[ +{verdict} +\] (\w+)$", result.stdout, re.MULTILINE)

    # cmocka names a failed or skipped case twice. A crash or a leak shows only in the exit status.
    failed = sorted(set(cases("FAILED")))
    finished = "[  PASSED  ]" in result.stdout
    if not failed and (result.returncode != 0 or not finished):
        failed = [f"exited with {result.returncode} after starting {len(cases('RUN'))} cases"]
    if failed:
        print(result.stdout, end="")
    tally.passed += len(cases("OK"))
    tally.failed += [f"{program}: {name}" for name in failed]
    tally.skipped += [f"{program}: {name}" for name in sorted(set(cases("SKIPPED")))]


def run_pytest(tally: Tally, folder: Path, *arguments: str) -> None:
    print(f"\npytest {' '.join(arguments)}, with {folder}/bin/wisprof")
    results = folder / "pytest.xml"
    results.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rN", "--tb=short", f"--junit-xml={results}", *arguments]
    status = subprocess.run(command, env={**os.environ, "WISPROF": str(folder.resolve() / "bin/wisprof")}).returncode

    failures_before = len(tally.failed)
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else ():
        name = f"{case.get('classname')}::{case.get('name')} ({folder})"
        skip = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            tally.failed.append(name)
        elif skip is not None:
            tally.skipped.append(f"{name}: {skip.get('message')}")
        else:
            tally.passed += 1
    if status != 0 and len(tally.failed) == failures_before:
        tally.failed.append(f"pytest {' '.join(arguments)} exited with {status}")


def lint(tally: Tally, *linters: str) -> None:
    for linter in linters:
        tally.step(linter, "./dev", "lint", linter)


def build_lean(tally: Tally) -> None:
    """The tests that need a lean build skip without it, so one that cannot be made must not be left from before."""
    for target in CROSS_TARGETS:
        Path("build/target", target, "wisprof").unlink(missing_ok=True)
    reach = subprocess.run(["scripts/unpack-debian", "arm64", "musl-dev", "linux-libc-dev"], capture_output=True)
    if reach.returncode == os.EX_UNAVAILABLE:
        tally.skipped.append(f"lean builds: {reach.stderr.decode().strip()}")
        return
    for target in CROSS_TARGETS:
        tally.step(f"build build/target/{target}", "./dev", "cross", target, "-DWISPROF_WERROR=ON")


def run_quick(tally: Tally) -> None:
    lint(tally, *QUICK_LINTERS)
    if build(tally, PLAIN, "gcc"):
        run_unit_tests(tally, PLAIN)
        run_pytest(tally, PLAIN, "-m", "not slow")


def run_all(tally: Tally) -> None:
    lint(tally, *QUICK_LINTERS, "clang-tidy")
    build_lean(tally)
    if build(tally, PLAIN, "gcc"):
        run_unit_tests(tally, PLAIN)
        run_pytest(tally, PLAIN, "tests")
    if build(tally, SANITIZED, "clang", "-DWISPROF_SANITIZE=ON"):
        run_unit_tests(tally, SANITIZED)
        run_pytest(tally, SANITIZED, "-m", "sanitize")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one build, and no clang-tidy, lab or slow test")
    tally = Tally()
    (run_quick if parser.parse_args().quick else run_all)(tally)
    tally.show()
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
