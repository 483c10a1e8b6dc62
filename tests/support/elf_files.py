"""Takes ELF files apart as distributions do, and asks binutils about them."""

import lzma
import re
import shutil
import struct
import subprocess
from pathlib import Path

from support import wisp_file

PT_LOAD, PF_X = 1, 1


def run(*command):
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


def _new(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def copy(source, output):
    return Path(shutil.copy(source, _new(output)))


def strip(source, output, *flags):
    run("strip", *flags, source, "-o", _new(output))
    return Path(output)


def debug_part(source, output):
    run("objcopy", "--only-keep-debug", source, _new(output))
    return Path(output)


def with_mini_debug_info(source, output):
    """A stripped copy that has its symbols in .gnu_debugdata."""
    packed = debug_part(source, output.with_name("mini"))
    run("objcopy", "--strip-debug", packed)
    packed.write_bytes(lzma.compress(packed.read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={packed}", strip(source, output))
    packed.unlink()
    return output


def add_debug_link(binary, debug):
    run("objcopy", f"--add-gnu-debuglink={debug}", binary)


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "--notes", path))
    return found[1] if found else ""


def _segments(data):
    """Yields (where its file size is stored, type, flags, offset, address, file size) for little-endian files."""
    is_64 = data[4] == 2
    (table,) = struct.unpack_from("<Q", data, 32) if is_64 else struct.unpack_from("<I", data, 28)
    size, count = struct.unpack_from("<HH", data, 54 if is_64 else 42)
    for at in range(table, table + size * count, size):
        if is_64:
            yield at + 32, *struct.unpack_from("<IIQQ8xQ", data, at)
        else:
            kind, offset, address, length, flags = struct.unpack_from("<III4xI4xI", data, at)
            yield at + 16, kind, flags, offset, address, length


def sstrip(source, output):
    """As OpenWrt's sstrip -z: no section headers, and nothing after the last loaded byte that is not zero."""
    data = bytearray(Path(source).read_bytes())
    segments = list(_segments(data))
    data = data[: max(offset + length for *_, offset, _, length in segments)].rstrip(b"\0")
    for place, _, _, offset, _, length in segments:
        struct.pack_into("<I", data, place, max(0, min(length, len(data) - offset)))
    for start, end in [(40, 48), (58, 64)] if data[4] == 2 else [(32, 36), (46, 52)]:
        data[start:end] = bytes(end - start)
    _new(output).write_bytes(data)
    Path(output).chmod(0o755)
    return Path(output)


def as_image(path, recorded_path):
    """The file's entry in a recording."""
    data = Path(path).read_bytes()
    ranges = tuple(tuple(code) for _, kind, flags, *code in _segments(data) if kind == PT_LOAD and flags & PF_X)
    identity = bytes.fromhex(build_id(path))
    return wisp_file.Image(wisp_file.FILE, recorded_path, identity, 0, 0, data[18], 4 * data[4], 0, ranges)


def instructions(path, prefix, *flags):
    """(address, objdump's label, mnemonic) for each instruction. `prefix` is that of the cross tools."""
    found = []
    label = None
    for line in run(f"{prefix}objdump", "--disassemble", "--no-show-raw-insn", *flags, path).splitlines():
        if match := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = match[1]
        elif match := re.match(r" *([0-9a-f]+):\t(\S+)", line):
            found.append((int(match[1], 16), label, match[2]))
    return found
