"""A large C++ program with debug info: GoogleTest and GoogleMock with their own unit test, from Debian's sources."""

from pathlib import Path

from bench.measure import output
from bench.profilers import REPOSITORY

SOURCES = Path("/usr/src/googletest")
FILES = (
    "googletest/src/gtest-all.cc",
    "googlemock/src/gmock-all.cc",
    "googlemock/src/gmock_main.cc",
    "googletest/test/gtest_unittest.cc",
)
FOLDERS = ("googletest", "googletest/include", "googlemock", "googlemock/include")
COMPILERS = {
    "x86-64 gcc": ("g++",),
    "x86-64 clang": ("clang++",),
    "armhf gcc": ("arm-linux-gnueabihf-g++", "-Wno-psabi"),
    "armhf clang": ("clang++", "--target=arm-linux-gnueabihf"),
}


def build(way: str) -> Path:
    """It takes a minute or two, so the result is kept in the build folder."""
    program = REPOSITORY / "build/bench" / f"googletest-{way.replace(' ', '-')}"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        includes = [f"-I{SOURCES / folder}" for folder in FOLDERS]
        output([*COMPILERS[way], "-O2", "-g", "-pthread", *includes, *(SOURCES / f for f in FILES), "-o", program])
    return program
