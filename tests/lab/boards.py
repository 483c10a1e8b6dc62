"""The emulated boards, and the faults that can be built into their PMUs."""

from dataclasses import dataclass

from lab import host, zimage


@dataclass(frozen=True)
class Board:
    target: str  # The lean build that runs on it.
    architecture: str  # Debian's name.
    flavour: str  # Of Debian's kernel.
    machine: str
    cpu: str
    cpus: int = 1
    megabytes: int = 512
    memory_start: int = 0x40000000
    suite: str = "bookworm"
    console: str = "ttyAMA0"
    device_tree: str = ""  # A file of the kernel's package; without one, QEMU describes the board.
    pmu_node: str = "/pmu"
    pmu_model: str = ""  # What the node of a 32-bit virt board claims, if not its CPU.
    modules: tuple = ()
    kernel_arguments: str = ""
    # Time passes at 2 ** time_shift ns an instruction, so a busy host cannot starve the recorder or thin its samples.
    # That needs a single CPU: with two, QEMU runs each in turn and stops the other for 100 ms or more.
    time_shift: int | None = 2

    @property
    def qemu(self):
        return "qemu-system-aarch64" if self.architecture == "arm64" else "qemu-system-arm"

    @property
    def has_virtio(self):
        return self.machine == "virt"

    @property
    def hardware(self):
        """QEMU's arguments. A guest has no network."""
        return [
            *("-machine", self.machine, "-cpu", self.cpu, "-smp", str(self.cpus), "-m", str(self.megabytes)),
            *("-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot"),
            *(("-icount", f"shift={self.time_shift}") if self.time_shift is not None else ()),
        ]

    @property
    def kernel_package(self):
        return host.debian_package(self.architecture, f"linux-image-{self.flavour}", suite=self.suite)

    @property
    def kernel(self):
        return next(self.kernel_package.glob("boot/vmlinuz-*"))


# Linux 5.10, whose oprofile driver uses the counters only of cores that it can name.
WITH_OPROFILE = dict(suite="bullseye", pmu_model="cortex-a8", modules=("oprofile",))

BOARDS = {
    "arm64-virt": Board("arm64", "arm64", "arm64", "virt", "cortex-a53"),
    "arm64-smp": Board("arm64", "arm64", "arm64", "virt", "cortex-a53", cpus=2, time_shift=None),
    # Linux 6.12 with 16 KiB pages, and pointer authentication with QEMU's own hash, which is far quicker to emulate.
    "arm64-16k": Board(
        *("arm64", "arm64", "arm64-16k", "virt", "max,pauth-impdef=on,sve=off,sme=off"), suite="bookworm-backports"
    ),
    "armhf-virt": Board("armv7", "armhf", "armmp", "virt", "cortex-a15"),
    "armhf-smp": Board("armv7", "armhf", "armmp", "virt", "cortex-a15", cpus=2, time_shift=None),
    "armhf-oprofile": Board("armv7", "armhf", "armmp", "virt", "cortex-a15", **WITH_OPROFILE),
    "armhf-oprofile-smp": Board(
        *("armv7", "armhf", "armmp", "virt", "cortex-a15"), cpus=2, time_shift=None, **WITH_OPROFILE
    ),
    # Its PMU driver binds, and every counter stays at 0.
    "cortex-a8": Board(
        *("armv7", "armhf", "armmp", "cubieboard", "cortex-a8"),
        megabytes=1024,
        console="ttyS0",
        time_shift=3,
        device_tree="sun4i-a10-cubieboard.dtb",
    ),
    # Its counters give garbage and cannot sample. The power driver panics under QEMU.
    "armv6": Board(
        *("armv5", "armel", "rpi", "raspi0", "arm1176"),
        device_tree="bcm2835-rpi-zero.dtb",
        pmu_node="/arm-pmu",
        memory_start=0,
        time_shift=3,
        kernel_arguments="initcall_blacklist=bcm2835_pm_driver_init",
    ),
}

# On the virt boards the PMU raises private interrupt 7. The cells are: private, its number, level-triggered on 2 CPUs.
PMU_INTERRUPT = ("1", "7", "304")
UNWIRED_INTERRUPT = ("1", "6", "304")

# Each fault is an edit of the PMU's node in the device tree: fdtput's options, and its arguments after the node.
FAULTS = {
    "no-pmu-node": (["--remove"], []),  # Hardware events do not open.
    "no-irq": (["--delete"], ["interrupts"]),  # They count, and do not open for sampling.
    "wrong-irq": (["--type", "x"], ["interrupts", *UNWIRED_INTERRUPT]),  # They open and count, and give no samples.
}


def write_kernel(board, path):
    if board.architecture == "arm64":
        path.symlink_to(board.kernel)
    else:
        path.write_bytes(zimage.as_u_boot_image(board.kernel, board.memory_start))


def write_device_tree(board, fault, path):
    if board.device_tree:
        path.write_bytes(next(board.kernel_package.rglob(board.device_tree)).read_bytes())
    else:
        _describe_virt(board, path)
    if fault:
        options, arguments = FAULTS[fault]
        host.run("fdtput", *options, path, board.pmu_node, *arguments)


def _describe_virt(board, path):
    padded = path.with_suffix(".padded")
    host.run(board.qemu, *board.hardware, "-machine", f"dumpdtb={padded}")
    # QEMU pads its dump to 1 MiB, and a kernel that is given the padding hangs without a word.
    host.run("dtc", "--quiet", "-I", "dtb", "-O", "dtb", "-o", path, padded)
    if board.architecture != "arm64":  # QEMU wires the 32-bit PMU, but leaves its node out.
        host.run("fdtput", "--create", "--auto-path", path, board.pmu_node)
        host.run("fdtput", "--type", "s", path, board.pmu_node, "compatible", f"arm,{board.pmu_model or board.cpu}-pmu")
        host.run("fdtput", "--type", "x", path, board.pmu_node, "interrupts", *PMU_INTERRUPT)
