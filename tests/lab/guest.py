"""A running guest. Commands and files travel over its serial console, which is the one device that every board has."""

import base64
import contextlib
import gzip
import shlex
import socket
import subprocess

from lab import boards, host, initramfs

# Only a hang takes this long.
TIMEOUT = 180

READY = b"@@ready"
DONE = b"@@done:"


@contextlib.contextmanager
def boot(board, folder, fault=None, files=None, modules=()):
    """Yields a Guest, and ends it afterwards. `folder` gets the boot files and console.log."""
    boards.write_device_tree(board, fault, folder / "board.dtb")
    initramfs.write(board, files or {}, modules, folder / "initramfs.cpio")
    ours, theirs = socket.socketpair()
    command = [
        *(host.tool(board.qemu), *board.hardware),
        *("-chardev", f"socket,id=console,fd={theirs.fileno()},logfile=console.log", "-serial", "chardev:console"),
        *("-kernel", board.kernel, "-dtb", "board.dtb", "-initrd", "initramfs.cpio"),
        *("-append", f"console={board.console} loglevel=1 panic=-1 cryptomgr.notests {board.kernel_arguments}"),
    ]
    with ours, subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            yield Guest(ours)
        finally:
            qemu.kill()  # Not every board can power itself off.


class Guest:
    """Runs shell scripts under busybox, in `self.folder`."""

    def __init__(self, console):
        self.folder = "/tmp"
        self._console = console
        self._console.settimeout(TIMEOUT)
        self._lines = console.makefile("rb")
        self._await(READY)

    def run(self, script, status=0, user=None, input=b"", text=True):
        """Runs `script` with `sh -e`, as root or `user`. Checks its exit status, unless `status` is None."""
        body = f"su {user} -c {shlex.quote('set -e; ' + script)}" if user else script
        request = f"cd {self.folder}\n{body}\n".encode()
        self._console.sendall(b"%d %d\n" % (len(request), len(input)) + request + input)
        code, output, errors = self._await(DONE).split(b":")
        output, errors = base64.b64decode(output), base64.b64decode(errors).decode(errors="replace")
        assert status in (None, int(code)), f"in the guest: {script}\nexited with {int(code)}:\n{errors}"
        return subprocess.CompletedProcess(script, int(code), output.decode() if text else output, errors)

    def put(self, source, name=None):
        """Copies a file into the guest, executable. Large files are quicker as `files` at boot."""
        name = shlex.quote(name or source.name)
        self.run(f"gunzip >{name}; chmod 755 {name}", input=gzip.compress(source.read_bytes()))

    def get(self, name, destination):
        """Copies a file out of the guest."""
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
