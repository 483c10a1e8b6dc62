"""Builds the project's kernel module against Debian's headers, as the manual says to."""

import re
import shutil

from lab import host, toolchains
from support.wisprof import REPOSITORY


def build(board, folder):
    headers = host.debian_package(board.architecture, f"linux-headers-{board.flavour}", suite=board.suite)
    kernel = next(headers.glob(f"usr/src/linux-headers-*-{board.flavour}"))
    common = next(headers.glob("usr/src/linux-headers-*-common"))
    tools = "linux-kbuild-" + re.search(r"\d+\.\d+", kernel.name)[0]
    own_architecture = host.run("dpkg", "--print-architecture").decode().strip()
    kbuild = host.debian_package(own_architecture, tools, suite=board.suite)

    # Debian's folders expect to be in /usr, beside the build tools, which must be those for this machine.
    for original in (kernel, common):
        copy = folder / "src" / original.name
        copy.mkdir(parents=True)
        for entry in original.iterdir():
            (copy / entry.name).symlink_to(entry.readlink() if entry.is_symlink() else entry)
    (folder / "lib").symlink_to(kbuild / "usr/lib")
    for makefile in (folder / "src" / original.name / "Makefile" for original in (kernel, common)):
        text = makefile.read_text().replace("include /usr/src/", f"include {folder}/src/")
        makefile.unlink()
        makefile.write_text(text)

    source = shutil.copytree(REPOSITORY / "module", folder / "module")
    prefix = toolchains.TRIPLETS[board.architecture] + "-"
    settings = [f"KDIR={folder / 'src' / kernel.name}", "ARCH=arm", f"CROSS_COMPILE={prefix}", f"CC={prefix}gcc"]
    host.run("make", "-C", source, *settings, "KCFLAGS=-Werror")
    return source / "wisprof_pmu.ko"
