"""rules from code analysis against the compiler's tables, at every call site (perf has no such analysis)"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.measure import output
from bench.oracle import Binary, judge, readelf
from bench.profilers import REPOSITORY, Tools
from bench.table import Row

LIBC = ("libc6", "libc6-dbg")
PYTHON = ("python3.11-minimal", "python3.11-dbg")
BINARIES = [
    ("armhf libc", "armhf", LIBC, "lib/arm-linux-gnueabihf/libc.so.6"),
    ("armel libc", "armel", LIBC, "lib/arm-linux-gnueabi/libc.so.6"),
    ("armhf python3", "armhf", PYTHON, "usr/bin/python3.11"),
    ("arm64 python3", "arm64", PYTHON, "usr/bin/python3.11"),
]


def debug_file(root: Path, binary: Path) -> Path:
    found = re.search(r"Build ID: (\w\w)(\w+)", readelf("--notes", binary))
    assert found
    return root / "usr/lib/debug/.build-id" / found[1] / f"{found[2]}.debug"


def run(tools: Tools) -> Iterator[Row]:
    build = REPOSITORY / "build"
    subprocess.run(["cmake", "--build", build, "--target", "print_rules"], stdout=subprocess.DEVNULL, check=True)
    for name, architecture, packages, path in BINARIES:
        root = Path(output([REPOSITORY / "scripts/unpack-debian", architecture, *packages]).strip())
        binary = Binary(root / path, debug_file(root, root / path))
        verdicts = judge(build / "bin/print_rules", binary, binary.call_sites(), are_calls=True)
        wrong = verdicts.percent("wrong") + verdicts.percent("unchecked")
        yield Row(f"{name}, right of {verdicts.counts['all']:,}", verdicts.percent("right"), None, "%", at_least=99)
        yield Row(f"{name}, wrong in 10,000", 100 * wrong, None, "", at_most=10)
