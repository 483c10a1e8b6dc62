"""Every instruction of a PLT stub gets the name that objdump gives it, with or without section headers."""

import shutil

import pytest

from support import elf_files as elf
from support import wisp_file

pytestmark = pytest.mark.sanitize

IBT = ["-fcf-protection", "-Wl,-z,ibtplt"]
X86_64, ARM, ARM64 = "x86_64-linux-gnu-", "arm-linux-gnueabihf-", "aarch64-linux-gnu-"
BUILDS = {
    "x86-64": (X86_64, ["-fcf-protection=none"]),
    "x86-64-now": (X86_64, ["-fcf-protection=none", "-Wl,-z,now", "-no-pie"]),
    "x86-64-ibt": (X86_64, IBT),
    "x86-64-gold": (X86_64, ["-fuse-ld=gold"]),
    "x86-64-lld": (X86_64, ["-fuse-ld=lld"]),
    "x86-64-lld-ibt": (X86_64, ["-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"]),
    "arm64": (ARM64, []),
    "arm64-bti": (ARM64, ["-no-pie", "-Wl,-z,force-bti"]),
    "arm64-bti-pac": (ARM64, ["-no-pie", "-Wl,-z,force-bti,-z,pac-plt"]),
    "arm64-pac": (ARM64, ["-Wl,-z,pac-plt"]),
    "arm64-gold": (ARM64, ["-fuse-ld=gold"]),
    "arm64-lld": (ARM64, ["-fuse-ld=lld"]),
    "arm": (ARM, ["-marm"]),
    "arm-long": (ARM, ["-marm", "-Wl,--long-plt"]),
    "thumb": (ARM, ["-mthumb"]),
    "thumb-gold": (ARM, ["-mthumb", "-fuse-ld=gold"]),
}


def build(program, folder, prefix, flags):
    if "-fuse-ld=gold" in flags and not shutil.which(f"{prefix}ld.gold"):
        pytest.skip(f"needs {prefix}ld.gold")
    if "-fuse-ld=lld" in flags:
        if not shutil.which("ld.lld"):
            pytest.skip("needs ld.lld")
        (folder / "ld.lld").symlink_to(shutil.which("ld.lld"))
        flags = [*flags, f"-B{folder}"]
    return program("puppet.c", "-ldl", "-Wl,--build-id", *flags, compiler=f"{prefix}gcc")


def assert_objdumps_names(wisprof, binary, prefix):
    image = elf.as_image(binary, "/bin/app")
    code = {
        address: label if label.endswith("@plt") else None
        for address, label, mnemonic in elf.instructions(binary, prefix, "-j.plt", "-j.plt.sec", "-j.plt.got")
        if mnemonic not in ("nop", ".word", "int3")
    }
    assert len(set(code.values())) > 10, "objdump knows too few stubs"
    offset, address, _ = image.ranges[0]
    wisp_file.write(wisprof.folder / "made.wisp", [[wisp_file.Frame(image, at - address + offset)] for at in code])

    for prepare in (elf.copy, elf.sstrip):
        prepare(binary, wisprof.folder / "root/bin/app")
        wisprof.run("import", "made.wisp", "--sysroot", "root", "-o", "named.wisp")
        frames = wisp_file.Contents(wisprof.folder / "named.wisp").frames
        assert {frame.offset - offset + address: frame.name for frame in frames} == code


@pytest.mark.parametrize("name", BUILDS)
def test_programs(wisprof, program, name):
    prefix, flags = BUILDS[name]
    assert_objdumps_names(wisprof, build(program, wisprof.folder, prefix, flags), prefix)


@pytest.mark.parametrize("prefix", [X86_64, ARM, ARM64])
def test_the_c_library(wisprof, prefix):
    """It has stubs for functions that are chosen at run time, which have no symbol."""
    if not shutil.which(f"{prefix}gcc"):
        pytest.skip(f"needs {prefix}gcc")
    assert_objdumps_names(wisprof, elf.run(f"{prefix}gcc", "-print-file-name=libc.so.6").strip(), prefix)
