"""A program as OpenWrt ships it: no section headers, and no build id."""

import pytest

from support import elf_files as elf
from support import folded


@pytest.mark.parametrize("tables", ["-funwind-tables", "-fno-asynchronous-unwind-tables"])
def test_whole_stacks_and_later_names(virt, tables):
    folder = virt.workstation.folder
    flags = ("-rdynamic", "-static-libgcc", "-Wl,--build-id=none", tables)
    unstripped = elf.copy(virt.install("layers.c", *flags), folder / "build/any")
    virt.put(elf.sstrip(unstripped, folder / "app"))
    recording = virt.record("-e cycles:u -- ./app")

    def share(chain, *flags):
        return folded.share(recording.stacks(*flags), lambda stack: stack[0] == "_start" and chain in ";".join(stack))

    assert share("main;app+0x") > 0.9, folded.describe(recording.stacks())
    assert share("main;outer;middle;inner", "--sysroot", "build") > 0.9
