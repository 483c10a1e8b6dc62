"""Runs the benchmarks and prints each figure beside perf's and its target. Exits 1 if a target is missed."""

import argparse
import importlib
import os
import pkgutil
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import benchmarks, table
from bench.profilers import REPOSITORY, Perf, Tools, Wisprof


def describe_machine(wisprof: Path) -> str:
    versions = [subprocess.check_output([tool, "--version"], text=True).strip() for tool in (str(wisprof), "perf")]
    return f"{', '.join(versions)}, Linux {platform.release()}, {os.cpu_count()} {platform.machine()} CPUs"


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(known)}")
    names = parser.parse_args().names or known
    for name in set(names) - set(known):
        parser.error(f"there is no benchmark '{name}'; choose from: {', '.join(known)}")

    wisprof = Path(os.environ.get("WISPROF", REPOSITORY / "build/bin/wisprof")).resolve()
    print(describe_machine(wisprof), table.HEADING, sep="\n\n")
    missed = 0
    for name in names:
        module = importlib.import_module(f"{benchmarks.__name__}.{name}")
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="wisprof-bench-") as scratch:
            folder = Path(scratch)
            for row in module.run(Tools(Wisprof(wisprof, folder), Perf(folder), folder)):
                print(row, flush=True)
                missed += not row.met
    print(f"\n{missed} missed" if missed else "\nevery target is met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
