"""A running guest. Commands travel over its serial console, which is the one device that every board has.

So do files, unless the board has virtio and can share a folder with the host.
"""

import base64
import contextlib
import gzip
import shlex
import shutil
import socket
import subprocess

from lab import boards, host, initramfs

# Only a hang takes this long.
TIMEOUT = 180

READY = b"@@ready"
DONE = b"@@done:"

SHARED = "/shared"
SHARING_MODULES = ("virtio_mmio", "9pnet_virtio", "9p")
SHARING_DEVICE = (
    *("-fsdev", "local,id=shared,path=shared,security_model=none"),
    *("-device", "virtio-9p-device,fsdev=shared,mount_tag=shared"),
)


@contextlib.contextmanager
def boot(board, folder, fault=None, files=None, modules=(), devices=()):
    """Yields a Guest, and ends it afterwards. `folder` gets the boot files and console.log."""
    boards.write_device_tree(board, fault, folder / "board.dtb")
    boards.write_kernel(board, folder / "kernel")
    if board.has_virtio:
        (folder / "shared").mkdir()
        modules = (*modules, *SHARING_MODULES)
    initramfs.write(board, files or {}, (*modules, *board.modules), folder / "initramfs.cpio")
    ours, theirs = socket.socketpair()
    command = [
        *(host.tool(board.qemu), *board.hardware, *(SHARING_DEVICE if board.has_virtio else ()), *devices),
        *("-chardev", f"socket,id=console,fd={theirs.fileno()},logfile=console.log", "-serial", "chardev:console"),
        *("-kernel", "kernel", "-dtb", "board.dtb", "-initrd", "initramfs.cpio"),
        *("-append", f"console={board.console} loglevel=1 panic=-1 cryptomgr.notests {board.kernel_arguments}"),
    ]
    with ours, subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            yield Guest(ours, folder / "shared" if board.has_virtio else None)
        finally:
            qemu.kill()  # Not every board can power itself off.


class Guest:
    """Runs shell scripts under busybox, in `self.folder`."""

    def __init__(self, console, shared):
        self.folder = "/tmp"
        self.shared = shared  # The host's folder that the guest has as SHARED, or None.
        self._console = console
        self._console.settimeout(TIMEOUT)
        self._lines = console.makefile("rb")
        self._await(READY)
        if shared:
            self.run(f"mkdir {SHARED}; mount -t 9p -o trans=virtio,version=9p2000.L,msize=262144 shared {SHARED}")

    def run(self, script, status=0, user=None, input=b"", text=True):
        """Runs `script` with `sh -e`, as root or `user`. Checks its exit status, unless `status` is None."""
        body = f"su {user} -c {shlex.quote('set -e; ' + script)}" if user else script
        request = f"cd {self.folder}\n{body}\n".replace("\\", "\\\\").replace("\n", "\\n").encode()
        self._console.sendall(b"%d %s\n" % (len(input), request) + input)
        code, output, errors = self._await(DONE).split(b":")
        output, errors = base64.b64decode(output), base64.b64decode(errors).decode(errors="replace")
        assert status in (None, int(code)), f"in the guest: {script}\nexited with {int(code)}:\n{errors}"
        return subprocess.CompletedProcess(script, int(code), output.decode() if text else output, errors)

    def put(self, source, name=None):
        """Copies a file into the guest, executable. The console takes about 30 KB a second."""
        name = shlex.quote(name or source.name)
        if self.shared:
            shutil.copyfile(source, self.shared / "parcel")
            self.run(f"cat {SHARED}/parcel >{name}; chmod 755 {name}")
        else:
            self.run(f"gunzip >{name}; chmod 755 {name}", input=gzip.compress(source.read_bytes()))

    def get(self, name, destination):
        """Copies a file out of the guest."""
        if self.shared:
            self.run(f"cat {shlex.quote(name)} >{SHARED}/parcel")
            return shutil.move(self.shared / "parcel", destination)
        destination.write_bytes(gzip.decompress(self.run(f"gzip <{shlex.quote(name)}", text=False).stdout))
        return destination

    def _await(self, mark):
        """Returns the rest of the next line that starts with `mark`."""
        noise = []
        with contextlib.suppress(socket.timeout):
            for line in self._lines:
                if line.startswith(mark):
                    return line[len(mark) :].strip()
                noise.append(line.decode(errors="replace"))
        raise RuntimeError(f"the guest hangs or has ended. Its console says:\n{''.join(noise)}")
