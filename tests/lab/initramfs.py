"""Builds a guest's whole file system: busybox, init.sh, kernel modules and the caller's files."""

import lzma
import re
import shutil
from pathlib import Path

from lab import host

USER = "user"
USER_ID = 1000


def write(board, files, modules, path):
    """`files` maps paths in the guest to files here. `modules` are loaded at boot, with those they depend on."""
    root = path.with_suffix(".root")
    for folder in ("dev", "etc", "modules", "proc", "run", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    busybox = next(host.debian_package(board.architecture, "busybox-static").glob("**/bin/busybox"))
    for name, source in {"/init": Path(__file__).with_name("init.sh"), "/bin/busybox": busybox, **files}.items():
        copy = root / name.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    (root / "etc/passwd").write_text(f"root:x:0:0::/:/bin/sh\n{USER}:x:{USER_ID}:{USER_ID}::/tmp:/bin/sh\n")
    (root / "etc/group").write_text(f"root:x:0:\n{USER}:x:{USER_ID}:\n")
    _add_modules(board.kernel_package, modules, root / "modules")

    entries = [root, *sorted(root.rglob("*"))]
    for entry in entries:
        entry.chmod(0o755)
    names = "\n".join(str(entry.relative_to(root)) for entry in entries).encode()
    path.write_bytes(host.run("cpio", "--create", "--format=newc", "--owner=0:0", input=names, cwd=root))


def _add_modules(kernel_package, wanted, folder):
    available = {_module_name(file.name): file for file in kernel_package.rglob("*.ko*")} if wanted else {}
    order = []

    def add(name):
        if name in order:
            return
        file = available[name]
        code = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        for dependency in filter(None, re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(",")):
            add(_module_name(dependency))
        (folder / name).write_bytes(code)
        order.append(name)

    for name in wanted:
        add(_module_name(name))
    (folder / "order").write_text("".join(f"{name}\n" for name in order))


def _module_name(file_name):
    return file_name.split(".")[0].replace("-", "_")
