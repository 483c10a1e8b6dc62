"""Compiles the programs in tests/programs, for this machine or another."""

import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "programs"


def build(source, output, compiler="gcc", flags=("-O2",)):
    """`source` is a file name in tests/programs. `compiler` may carry words of its own: "clang --target=..."."""
    command = [*compiler.split(), "-D_GNU_SOURCE", "-pthread", str(SOURCES / source), "-o", str(output), *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr}"
    return Path(output)
