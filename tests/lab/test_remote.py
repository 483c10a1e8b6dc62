"""--ssh from this machine to dropbear on an ARM board. The guest has no network, so the link is a virtio port."""

from lab import guest, host, toolchains
from lab.boards import BOARDS
from support import chains
from support.target import SSH_SETTINGS, make_key
from support.wisprof import environment

PORT = (
    *("-chardev", "socket,id=port,path=port,server=on,wait=off"),
    *("-device", "virtio-serial-device", "-device", "virtserialport,chardev=port"),
)
DROPBEAR = ("dropbear-bin", "libtomcrypt1", "libtommath1", "libcrypt1", "libgmp10", "zlib1g")
# The first write waits until the workstation has opened the port.
SERVE = """mkdir /etc/dropbear; ip link set lo up
LD_LIBRARY_PATH=/dropbear /dropbear/dropbear -R -p 127.0.0.1:22
mount -t tmpfs -o noexec none /tmp
(exec <>$(echo /dev/vport*) >&0; echo; exec nc 127.0.0.1 22) 2>/dev/null &"""


def dropbear_files(key):
    root = host.debian_package("armhf", *DROPBEAR)
    files = [*root.glob("**/sbin/dropbear"), *root.glob("**/arm-linux-gnueabihf/lib*.so.*")]
    return {"/.ssh/authorized_keys": key.with_suffix(".pub"), **{f"/dropbear/{file.name}": file for file in files}}


def test_a_stripped_program_on_a_board_without_wisprof(wisprof, program):
    board, folder = BOARDS["armhf-virt"], wisprof.folder
    built = program("chains.c", *chains.NO_TABLES, compiler=toolchains.gcc("armhf"))
    host.run("arm-linux-gnueabihf-strip", "-o", folder / "stripped", built)
    key = make_key(folder / "key")
    files = {"/chains": folder / "stripped", **toolchains.shared_libraries("armhf"), **dropbear_files(key)}
    (folder / "ssh_config").write_text(
        SSH_SETTINGS.format(key=key) + f"ProxyCommand {host.tool('socat')} - UNIX:port\n"
    )
    variables = environment(
        WISPROF_SSH="ssh -F ssh_config", WISPROF_LEAN_DIR=str(host.lean_build(board.target).parents[1])
    )

    with guest.boot(board, folder, files=files, modules=["virtio_console"], devices=PORT) as running:
        running.run(SERVE)
        command = "/chains 0.5 recursion qsort; ls -A /tmp /run /dev | grep wisprof; exit 3"
        result = wisprof.run(
            "record", "--ssh", "root@board", "-e", "cycles:u", "sh", "-c", command, status=3, env=variables
        )
        assert result.stdout == "" and running.run("pidof wisprof", status=1)

    score = chains.score(wisprof.recording().real_calls("--sysroot", built.parent), ["recursion", "qsort"])
    assert score.right >= 0.95 and not score.share("false"), score
