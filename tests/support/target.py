"""A small target on this machine's kernel, with real servers: OpenSSH's sshd and Android's adbd.

It has its own processes, a network with nothing but loopback, and a read-only root with busybox, dash and the host's
libraries. The workstation's programs join only its network. All of it needs root.
"""

import contextlib
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from lab import host
from support.wisprof import TIMEOUT, environment

PASSWORD = "let me in"
SHELL_UID = 2000
SERIAL = "127.0.0.1:6000"
WRITABLE = ("/tmp", "/run", "/data", "/sbin")
LIBRARIES = ("lib", "lib64", "usr/lib", "usr/lib64")

SSHD_SETTINGS = """ListenAddress 127.0.0.1
HostKey /etc/key
AuthorizedKeysFile /etc/key.pub
PermitRootLogin yes
StrictModes no
PidFile none
SetEnv PATH=/sbin:/bin
"""
SSH_SETTINGS = """HostName 127.0.0.1
IdentityFile {key}
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile /dev/null
StrictHostKeyChecking no
"""
ADBD_PACKAGES = ("adbd", "android-libbase", "android-libboringssl", "android-libcutils", "android-liblog")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def make_key(path):
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path


def _make_root(root):
    for name in ("bin", "dev", "etc", "proc", "sys", *WRITABLE):
        (root / name.lstrip("/")).mkdir(parents=True)
    busybox = shutil.copy(next(host.debian_package("amd64", "busybox-static").glob("**/bin/busybox")), root / "bin")
    for name in host.run(busybox, "--list").decode().split():
        if name not in ("busybox", "sh"):
            (root / "bin" / name).symlink_to("busybox")
    shutil.copy(host.tool("dash"), root / "bin/sh")  # Busybox's would prefer its own tools to a test's.
    digest = host.run(busybox, "mkpasswd", "-m", "sha256", PASSWORD).decode().strip()
    users = {"root": 0, "sshd": 100, "shell": SHELL_UID}
    (root / "etc/passwd").write_text("".join(f"{name}:{digest}:{id}:{id}::/:/bin/sh\n" for name, id in users.items()))
    (root / "etc/sshd_config").write_text(SSHD_SETTINGS)
    make_key(root / "etc/key")


def _unpack_servers():
    return {
        "sshd": host.debian_package("amd64", "openssh-server", "libwrap0", "libprotobuf32"),
        "adbd": host.debian_package("amd64", *ADBD_PACKAGES, suite="bookworm-backports"),
    }


def _mounts(root):
    shared = {name: Path("/", name) for name in LIBRARIES if Path("/", name).exists()}
    shared |= {f"opt/{name}": folder for name, folder in _unpack_servers().items()}
    for name in shared:
        (root / name).mkdir(parents=True, exist_ok=True)
    return [
        f"mount --bind -o ro {root} {root}; cd {root}",
        *(f"mount --bind -o ro {folder} {name}" for name, folder in shared.items()),
        *(f"mount -t tmpfs none .{name}" for name in (*WRITABLE, "/dev")),
        "mount -t proc none proc; mount -t sysfs -o ro none sys",
        "for name in null zero random urandom tty; do cp -a /dev/$name dev; done",
        "mkdir dev/pts; mount -t devpts -o newinstance,ptmxmode=666 none dev/pts; ln -s pts/ptmx dev/ptmx",
        "mount -o remount,ro dev; mkdir run/sshd; chmod 755 run; mkdir -p -m 777 data/local/tmp",
    ]


class Target:
    """`client` are the options for Wisprof.run with which the workstation reaches it."""

    def __init__(self, folder):
        if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True).returncode:
            pytest.skip("needs the right to make namespaces")
        self.folder, self.root = folder, folder / "root"
        self._stack = contextlib.ExitStack()
        _make_root(self.root)
        # The first process reaps orphans, and its end ends all the others. processes() skips the first two.
        script = [*_mounts(self.root), "ip link set lo up", "exec chroot . /bin/sh -c 'sleep 99999 & echo; wait'"]
        namespaces = ("--net", "--mount", "--pid", "--fork", "--kill-child")
        first = self._spawn("unshare", *namespaces, "sh", "-ec", "\n".join(script), stdout=subprocess.PIPE)
        assert first.stdout.readline(), "the target did not start"
        self._pid = Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().strip()
        self.in_network = ["nsenter", "--target", self._pid, "--net"]
        self._inside = [*self.in_network, "--mount", "--pid", "--root", "--wd", "/bin/env", "-i", "PATH=/sbin:/bin"]
        (folder / "ssh_config").write_text(SSH_SETTINGS.format(key=self.root / "etc/key"))
        self.ssh = ["ssh", "-F", str(folder / "ssh_config")]
        self.variables = dict(
            WISPROF_SSH=shlex.join(self.ssh),
            WISPROF_LEAN_DIR=str(host.lean_build("x86_64").parents[1]),
            HOME=str(folder),
        )

    def close(self):
        self._stack.close()

    def _spawn(self, *command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, **options))
        self._stack.callback(process.kill)
        return process

    def client(self, **variables):
        dropped = ("ANDROID_", "ADB_", "XDG_CACHE_HOME")
        own = {name: value for name, value in environment().items() if not name.startswith(dropped)}
        return dict(prefix=self.in_network, env={**own, **self.variables, **variables})

    def run(self, script, **options):
        return host.run(*self._inside, "sh", "-ec", script, **options).decode()

    def put(self, source, path):
        self.run(f"cat >{path}; chmod 755 {path}", input=source if isinstance(source, bytes) else source.read_bytes())

    def _serve(self, command, port):
        libraries = "/usr/lib/x86_64-linux-gnu"
        folders = f"/opt/sshd{libraries}:/opt/adbd{libraries}/android"
        self.run(f"LD_LIBRARY_PATH={folders} {command} >>/run/log 2>&1 </dev/null &")
        wait_until(lambda: f":{port} " in self.run("netstat -ltn 2>/dev/null"))

    def start_sshd(self):
        host.tool("ssh")
        self._serve("/opt/sshd/usr/sbin/sshd -D -e -f /etc/sshd_config", 22)

    def start_adbd(self, no_vsock):
        """It runs as Android's user `shell`."""
        self.put(no_vsock, "/run/no_vsock")
        port = SERIAL.split(":")[1]
        adbd = "/opt/adbd/usr/lib/android-sdk/platform-tools/adbd"
        self._serve(f"ADBD_PORT={port} su -p shell -c 'exec /run/no_vsock {adbd}'", port)
        env = self.client()["env"]
        self._spawn(*self.in_network, host.tool("adb"), "server", "nodaemon", env=env, stderr=subprocess.DEVNULL)
        wait_until(lambda: ":5037 " in self.run("netstat -ltn 2>/dev/null"))
        host.run(*self.in_network, "adb", "connect", SERIAL, env=env)
        host.run(*self.in_network, "adb", "wait-for-device", env=env, timeout=TIMEOUT)

    def logins(self):
        return self.run("cat /run/log").count("Accepted ")

    def files(self):
        return set(self.run(f"find {' '.join(WRITABLE)}").split("\n"))

    def processes(self):
        """The names of those that live, without the servers and what looks at them."""
        lines = [line.split(None, 1) for line in self.run("exec ps -o stat,comm").splitlines()[3:]]
        return [name for state, name in lines if "Z" not in state and name not in ("ps", "sshd", "adbd", "main")]
