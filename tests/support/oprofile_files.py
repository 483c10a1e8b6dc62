"""Writes OProfile's sample files in each of their layouts, sharing no code with wisprof."""

import os
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

CORTEX_A8 = {0x11: 51, 0x12: 51, 0x13: 40}
LEAF = "CPU_CYCLES.100000.0.all.all.all"


class Layout(NamedTuple):
    """`fields` is the header after its seven words: speed, mtime, the callee's kernel flag, and what is never read."""

    format: int
    fields: str
    order: str = "<"


# By format and ABI. ARM OABI has i386's.
LAYOUTS = {
    "0x11-arm": Layout(0x11, "4xdII40x"),
    "0x11-64": Layout(0x11, "4xdQI36x"),
    "0x11-i386": Layout(0x11, "dII32x"),
    "0x12-arm": Layout(0x12, "4xdQI36x"),
    "0x12-i386": Layout(0x12, "dQI32x"),
    "0x13-arm": Layout(0x13, "4xdQI20x"),
    "0x13-i386": Layout(0x13, "dQI16x"),
}


def encode(counts, layout=LAYOUTS["0x13-arm"], mtime=0, kernel=False, callee_kernel=False):
    capacity = max(128, 1 << len(counts).bit_length())
    words = layout.format, CORTEX_A8[layout.format], 0xFF, 0, 100000, kernel
    header = b"DAE\n" + struct.pack(f"{layout.order}6I{layout.fields}", *words, 800.0, mtime, callee_kernel)
    nodes = b"".join(struct.pack(f"{layout.order}QI4x", *node) for node in [(0, 0), *counts.items()])
    # Growing the table leaves old buckets in the unused nodes.
    return header + struct.pack(f"{layout.order}II24x", capacity, len(counts) + 1) + nodes.ljust(20 * capacity, b"\7")


def _tagged(image):
    image = str(image)
    return image if image.startswith("{") else "{root}" + image if "/" in image else "{kern}/" + image


def write(directory, image, counts, *, application=None, callee=None, leaf=LEAF, session="current", **header):
    """Arcs are keyed by (caller, callee). The header has the image's own mtime unless one is given."""
    parts = [_tagged(application or image), "{dep}", _tagged(image), *(["{cg}", _tagged(callee)] if callee else [])]
    path = Path(directory, "samples", session, *parts, leaf)
    path.parent.mkdir(parents=True, exist_ok=True)
    if callee:
        counts = {caller << 32 | called: count for (caller, called), count in counts.items()}
    header.setdefault("mtime", int(os.stat(image).st_mtime) if os.path.exists(image) else 0)
    path.write_bytes(encode(counts, **header))
    return path


def function_addresses(binary):
    listing = subprocess.run(["nm", "--defined-only", binary], check=True, capture_output=True, text=True).stdout
    return {name: int(value, 16) for value, kind, name in map(str.split, listing.splitlines()) if kind in "tT"}
