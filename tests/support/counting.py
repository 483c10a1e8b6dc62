"""Reads what `wisprof stat --json` and tests/programs/region.c print."""

import enum
import json

from support.wisprof import REPOSITORY, binary


class Status(enum.IntEnum):
    """The numbers are part of the library's ABI."""

    COUNTED = 0
    ESTIMATED = 1
    GATED = 2
    UNSUPPORTED = 3
    BUSY = 4
    FORBIDDEN = 5
    UNKNOWN_NAME = 6


def static_library_flags(folder=None):
    """`folder` has lib/libwisprof.a; by default, the build of the binary under test."""
    folder = folder or binary().parents[1]
    return (f"-I{REPOSITORY / 'include'}", str(folder / "lib/libwisprof.a"), "-Wl,-z,now")


def shown(output):
    """One item for each `show` step, or other line."""
    return [json.loads(line) for line in output.splitlines()]


def values(table):
    return {counter.get("event") or counter["name"]: counter["value"] for counter in table["counters"]}


def statuses(table):
    return [counter["status"] for counter in table["counters"]]
