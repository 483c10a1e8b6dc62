"""What `./dev test` runs once the packages are there: builds, linters, unit tests and pytest, under one tally.

A build or a linter counts as one test. Each cmocka case and each pytest case counts as one. The whole run has two
lanes side by side, as a test keeps only one core busy. A third does work that no clock judges, while the tests wait.
"""

import argparse
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

PLAIN = Path("build/gcc")
SANITIZED = Path("build/sanitize")
QUICK_LINTERS = ("clang-format", "shellcheck", "black", "flake8", "mypy", "tsc", "eslint")
CROSS_TARGETS = ("armv5", "armv7", "arm64", "x86_64")
FOREIGN_EMULATORS = {"i386": "qemu-i386", "riscv64": "qemu-riscv64", "mips": "qemu-mips", "armel": "qemu-arm"}


@dataclass(frozen=True)
class Scope:
    """The pytest marks that choose the tests of each part of a run."""

    common: str
    native: str


STANDARD = Scope("not exhaustive", "not exhaustive and (slow or not sanitize)")
EXHAUSTIVE = Scope("", "")

LANES = 2
# Tests in one process share their guests. These take long enough to be worth a few more boots.
LAB_GROUPS_APART = (("test_opcontrol", "test_top"), ("test_counting", "test_oprofilefs"))

# Only a hang takes this long, even in the idle lane.
UNIT_TIMEOUT = 900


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

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def show(self) -> None:
        print()
        for name in self.skipped:
            print(f"skipped: {name}")
        for name in self.failed:
            print(f"FAILED: {name}")
        print(f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped")


def build_function(name: str) -> tuple[str, ...]:
    """The start of a command that calls a function of build.sh."""
    return "bash", "-c", f'set -e; source scripts/build.sh; {name} "$@"', name


def build(tally: Tally, folder: Path, compiler: str, *options: str) -> bool:
    options = (f"-DCMAKE_C_COMPILER={compiler}", "-DWISPROF_WERROR=ON", "-DBUILD_TESTING=ON", *options)
    return tally.step(f"build {folder}", *build_function("build_in"), folder, *options)


def run_unit_tests(tally: Tally, folder: Path, emulator: Sequence[str] = ()) -> None:
    before = tally.passed
    # The sources name the programs, as the build folder may hold some that are gone.
    for source in sorted(Path("tests/unit").glob("*_test.c")):
        run_unit_program(tally, folder / source.with_suffix(""), *emulator)
    print(f"unit tests in {folder}: {tally.passed - before} ok")


def run_unit_program(tally: Tally, program: Path, *emulator: str) -> None:
    result = subprocess.run(
        ["timeout", str(UNIT_TIMEOUT), *emulator, program],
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
    results = folder / f"pytest-{Path(arguments[0]).name}.xml"
    results.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rN", "--tb=short", f"--junit-xml={results}", *arguments]
    environment = {**os.environ, "WISPROF": str(folder.resolve() / "bin/wisprof")}
    result = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    print(f"pytest {' '.join(arguments)}, with {folder}/bin/wisprof\n{result.stdout}", end="")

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
    if result.returncode != 0 and len(tally.failed) == failures_before:
        tally.failed.append(f"pytest {' '.join(arguments)} exited with {result.returncode}")


def lint(tally: Tally, *linters: str) -> None:
    for linter in linters:
        tally.step(linter, "./dev", "lint", linter)


def can_cross_build(tally: Tally) -> bool:
    """The tests that need such a build skip without it, so one that cannot be made must not be left from before."""
    for old in (*Path("build/target").glob("*/wisprof"), *Path("build/foreign").glob("*/bin/wisprof")):
        old.unlink()
    reach = subprocess.run(["scripts/unpack-debian", "arm64", "musl-dev", "linux-libc-dev"], capture_output=True)
    if reach.returncode == os.EX_UNAVAILABLE:
        tally.skipped.append(f"lean and foreign builds: {reach.stderr.decode().strip()}")
    return reach.returncode != os.EX_UNAVAILABLE


def run_when_idle(tally: Tally, has_built: threading.Event) -> None:
    """The builds for other architectures, their unit tests, and the slow linter."""
    built = []
    try:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))  # For this thread, and what it starts.
        for target in FOREIGN_EMULATORS if any(Path("build/target").glob("*/wisprof")) else ():
            if tally.step(f"build build/foreign/{target}", *build_function("build_foreign"), target):
                built.append(target)
    finally:
        has_built.set()
    units = [
        partial(run_unit_tests, folder=Path("build/foreign", target), emulator=[FOREIGN_EMULATORS[target]])
        for target in reversed(built)
    ]
    run_jobs(tally, *units, lambda own: lint(own, "clang-tidy"))


def run_quick(tally: Tally) -> None:
    lint(tally, *QUICK_LINTERS)
    if build(tally, PLAIN, "gcc"):
        run_unit_tests(tally, PLAIN)
        run_pytest(tally, PLAIN, "tests", "-m", "not slow and not exhaustive")


def run_builds_for_boards(tally: Tally) -> None:
    if can_cross_build(tally):
        for target in CROSS_TARGETS:
            tally.step(f"build build/target/{target}", "./dev", "cross", target, "-DWISPROF_WERROR=ON")


def run_project(tally: Tally, scope: Scope, has_built: threading.Event) -> None:
    has_built.wait()
    run_pytest(tally, PLAIN, "tests/project", "-m", scope.common)


def run_lab(tally: Tally, scope: Scope, modules: Sequence[str]) -> None:
    run_pytest(tally, PLAIN, *(f"tests/lab/{name}.py" for name in modules), "-m", scope.common)


def run_native(tally: Tally, scope: Scope) -> None:
    run_unit_tests(tally, PLAIN)
    run_pytest(tally, PLAIN, "tests/e2e", "-m", scope.native)


def run_sanitized(tally: Tally) -> None:
    if build(tally, SANITIZED, "clang", "-DWISPROF_SANITIZE=ON"):
        run_unit_tests(tally, SANITIZED)
        run_pytest(tally, SANITIZED, "tests", "-m", "sanitize and not slow and not exhaustive")


def run_jobs(tally: Tally, *jobs: Callable[[Tally], object]) -> None:
    """In their order, a few at a time. List long ones early, so that the lanes end together."""
    tallies = [Tally() for _ in jobs]
    with ThreadPoolExecutor(LANES) as lanes:
        for lane in [lanes.submit(job, own) for job, own in zip(jobs, tallies)]:
            lane.result()
    for own in tallies:
        tally.add(own)


def run_all(tally: Tally, scope: Scope) -> None:
    if not build(tally, PLAIN, "gcc"):
        return
    run_jobs(tally, run_builds_for_boards, lambda own: lint(own, *QUICK_LINTERS))
    lab = [path.stem for path in sorted(Path("tests/lab").glob("test_*.py"))]
    sharing = [name for name in lab if not any(name in group for group in LAB_GROUPS_APART)]
    has_built, idle_tally = threading.Event(), Tally()
    with ThreadPoolExecutor(1) as idle_lane:
        idle_work = idle_lane.submit(run_when_idle, idle_tally, has_built)
        run_jobs(
            tally,
            partial(run_lab, scope=scope, modules=sharing),
            run_sanitized,
            partial(run_native, scope=scope),
            *(partial(run_lab, scope=scope, modules=group) for group in LAB_GROUPS_APART),
            partial(run_project, scope=scope, has_built=has_built),
        )
        idle_work.result()
    tally.add(idle_tally)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="one build, and no clang-tidy, lab or slow test")
    size.add_argument("--all", action="store_true", help="also the repetitions on more boards and builds")
    options = parser.parse_args()
    tally = Tally()
    if options.quick:
        run_quick(tally)
    else:
        run_all(tally, EXHAUSTIVE if options.all else STANDARD)
    tally.show()
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
