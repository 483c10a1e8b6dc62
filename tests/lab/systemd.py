"""A guest that boots as a distribution does: an initramfs, then switch_root to Debian's systemd on a read-only disk."""

import contextlib
import dataclasses
import shutil
from pathlib import Path

from lab import guest, host
from lab.boards import BOARDS

BOARD = BOARDS["armhf-virt"]
SYSTEMD = "/lib/systemd/systemd"
DISK = ("-drive", "if=none,id=disk,format=raw,file=disk.img", "-device", "virtio-blk-device,drive=disk")
DISK_MODULES = ("virtio_blk", "crc32c_generic", "ext4")

EARLY_INIT = """#!/bin/busybox sh
/bin/busybox mount -t devtmpfs dev /dev
while read -r module; do /bin/busybox insmod "/modules/$module"; done </modules/order
/bin/busybox mkdir /new
/bin/busybox mount -t ext4 -o ro /dev/vda /new
exec /bin/busybox switch_root /new {init}
"""

# The lab's shell is a service here. What it mounts must not hide systemd's mounts.
CONSOLE_SERVICE = """[Service]
ExecStart=/bin/busybox sh /lab-init
StandardInput=tty
TTYPath=/dev/console
PrivateMounts=yes
"""

TEXT_FILES = {
    "/etc/fstab": "/dev/vda / ext4 rw 0 0\n",
    "/etc/passwd": "root:x:0:0::/:/bin/sh\n",
    "/etc/group": "root:x:0:\n",
    "/etc/os-release": "ID=debian\n",
    "/etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "/etc/systemd/system/lab.service": CONSOLE_SERVICE,
    "/modules/order": "",
}


def debian_tree():
    return host.debian_package(BOARD.architecture, "systemd", with_dependencies=True)


def _write_disk(folder, files):
    root = shutil.copytree(debian_tree(), folder / "disk", symlinks=True)
    for name in ("dev", "proc", "sys", "run", "tmp", "modules", "var/log"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for name, text in TEXT_FILES.items():
        (root / name.lstrip("/")).write_text(text)
    own = {
        "/bin/busybox": next(host.debian_package(BOARD.architecture, "busybox-static").glob("**/bin/busybox")),
        "/lab-init": Path(__file__).with_name("init.sh"),
        "/usr/bin/wisprof": host.lean_build(BOARD.target),
    }
    for name, source in {**own, **files}.items():
        shutil.copy(source, root / name.lstrip("/"))
    (root / "bin/wisprof").symlink_to("/usr/bin/wisprof")
    host.run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk.img", "128M")


@contextlib.contextmanager
def boot(folder, kernel_arguments="", init=SYSTEMD, files=None):
    """Yields a Guest. The initramfs hands over to `init`. `files` go on the disk, beside the lean build."""
    _write_disk(folder, files or {})
    (folder / "early-init").write_text(EARLY_INIT.format(init=init))
    early = {"/init": folder / "early-init", "/bin/wisprof": host.lean_build(BOARD.target)}
    arguments = f"systemd.unit=lab.service systemd.show_status=no {kernel_arguments}"
    board = dataclasses.replace(BOARD, kernel_arguments=arguments)
    with guest.boot(board, folder, files=early, modules=DISK_MODULES, devices=DISK) as running:
        yield running
