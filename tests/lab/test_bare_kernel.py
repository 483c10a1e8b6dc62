"""`--vmlinux` on Debian's kernels, with kallsyms covered up.

Debian's own vmlinux is a download of many hundred megabytes. One is put together here instead, from the kernel's code,
its notes, and the symbols that kallsyms gave before.
"""

import re

import pytest

from lab import host, toolchains
from lab.boards import BOARDS
from support import folded, wisp_file
from support.marks import exhaustive
from support.wisprof import findings

READ_FOR_A_WHILE = "dd if=/dev/zero of=/dev/null bs=4k count=10000"
SYMBOLS = ("_stext", "_einittext", "_read", "read_zero")

# Any place that differs from the one where the kernel runs. 32-bit ARM runs where it was linked.
ARM64_LINK_ADDRESS = 0xFFFF800008000000


def make_vmlinux(station, board):
    folder = station.workstation.folder
    # Only the symbols that the test needs, each with the one that ends it, since the console is slow.
    symbols = station.run(f"grep -A1 -F {' '.join(f'-e {name}' for name in SYMBOLS)} /proc/kallsyms").stdout
    addresses = {name: int(address, 16) for address, name in re.findall(r"^(\w+) [tTW] (\S+)$", symbols, re.MULTILINE)}
    station.get("/sys/kernel/notes", folder / "notes")

    is_arm64 = board.architecture == "arm64"
    # arm64's boot file is the kernel as it lies in memory, with 64 KiB of header before the text.
    start = addresses["_stext"] - (0x10000 if is_arm64 else 0)
    size = addresses["_einittext"] - start
    code = f'.incbin "{board.kernel}", 0, {size}' if is_arm64 else f".space {size}"
    lines = ['.section .notes, "a", %note', '.incbin "notes"', ".text", ".Lstart:", code]
    for name, address in addresses.items():
        if 0 <= address - start < size:
            lines += [f'.type "{name}", %function', f'.set "{name}", .Lstart + {address - start}']
    (folder / "vmlinux.s").write_text("\n".join(lines) + "\n")
    place = ARM64_LINK_ADDRESS if is_arm64 else start
    triplet = toolchains.TRIPLETS[board.architecture]
    host.run(f"{triplet}-as", "vmlinux.s", "-o", "vmlinux.o", cwd=folder)
    host.run(f"{triplet}-ld", "vmlinux.o", "-o", "vmlinux", f"-Ttext={place:#x}", "-e0", cwd=folder)
    return folder / "vmlinux"


@pytest.mark.parametrize("name", ["arm64-virt", exhaustive("armhf-virt")])
def test_the_vmlinux_gives_the_names_that_kallsyms_would(board, name):
    station = board(name)
    vmlinux = make_vmlinux(station, BOARDS[name])
    named = station.record(f"-- {READ_FOR_A_WHILE}", output="named.wisp")
    station.run("mount --bind /dev/null /proc/kallsyms")
    try:
        bare = station.record(f"-- {READ_FOR_A_WHILE}")
    finally:
        station.run("umount /proc/kallsyms")
    assert "kernel-hidden" in bare.findings and bare.total("vfs_read") == 0

    def commonest_read(stacks):
        """Only the start is compared: on arm64 the kernel's walk can skip the caller of the sampled function."""
        stack = folded.through(stacks, "ksys_read").most_common(1)[0][0]
        return stack[stack.index("ksys_read") :][:2]

    assert commonest_read(bare.stacks("--vmlinux", vmlinux)) == commonest_read(named.stacks())
    assert not {"kernel-hidden", "stale-binary"} & set(findings(bare.json("--vmlinux", vmlinux)))
    if name == "arm64-virt":
        assert max(frame.offset for frame in wisp_file.Contents(bare.path).frames) < 1 << 27
