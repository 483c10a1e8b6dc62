"""The ways to build a test program for a board: instruction set, compiler, C library, optimisation and tables."""

import re
from dataclasses import dataclass
from pathlib import Path

from lab import host
from support import chains

# By Debian's name for the architecture: the GNU triplet, musl's, and glibc's loader.
TRIPLETS = {"armel": "arm-linux-gnueabi", "armhf": "arm-linux-gnueabihf", "arm64": "aarch64-linux-gnu"}
MUSL_TRIPLETS = {"armel": "arm-linux-musleabi", "armhf": "arm-linux-musleabihf", "arm64": "aarch64-linux-musl"}
LOADERS = {"armel": "ld-linux.so.3", "armhf": "ld-linux-armhf.so.3", "arm64": "ld-linux-aarch64.so.1"}

# The programs that a kernel of each architecture runs.
RUNNABLE = {"armel": ["armel"], "armhf": ["armhf", "armel"], "arm64": ["arm64", "armhf"]}

INSTRUCTION_SETS = {
    "arm": ("armhf", "-marm"),
    "thumb": ("armhf", "-mthumb"),
    "armv5": ("armel", "-march=armv5te", "-marm"),
    "arm64": ("arm64",),
}
COMPILERS = ("gcc", "clang")
LIBRARIES = ("glibc", "static", "musl")  # The second is glibc too. musl is linked statically.
LEVELS = ("O0", "O1", "O2", "O3", "Os")
TABLES = {
    "bare": chains.NO_TABLES,
    "tables": ("-funwind-tables", "-fomit-frame-pointer", "-static-libgcc"),  # EXIDX, or on arm64 .eh_frame.
    "debug": ("-g", *chains.NO_TABLES),  # .debug_frame.
}


def gcc(architecture):
    return f"{TRIPLETS[architecture]}-gcc"


def shared_libraries(kernel_architecture):
    """glibc as Debian ships it, for each kind of program that the kernel runs: paths in a guest to files here."""
    files = {}
    for architecture in RUNNABLE[kernel_architecture]:
        for path in (f"/lib/{LOADERS[architecture]}", f"/lib/{TRIPLETS[architecture]}/libc.so.6"):
            files[path] = host.run(gcc(architecture), f"-print-file-name={Path(path).name}").decode().strip()
    return files


@dataclass(frozen=True)
class Build:
    instructions: str
    compiler: str = "gcc"
    library: str = "glibc"
    level: str = "O2"
    tables: str = "bare"

    def __str__(self):
        return "-".join(vars(self).values())

    @property
    def architecture(self):
        return INSTRUCTION_SETS[self.instructions][0]

    @property
    def command(self):
        return gcc(self.architecture) if self.compiler == "gcc" else f"clang --target={TRIPLETS[self.architecture]}"

    @property
    def flags(self):
        linking = {"glibc": list, "static": lambda: ["-static"], "musl": self._musl_flags}[self.library]()
        return (*INSTRUCTION_SETS[self.instructions][1:], f"-{self.level}", *TABLES[self.tables], *linking)

    def _musl_flags(self):
        root = host.debian_package(self.architecture, "musl-dev", "linux-libc-dev")
        headers, libraries = (root / "usr" / kind / MUSL_TRIPLETS[self.architecture] for kind in ("include", "lib"))
        return ["-static", "-nostdinc", f"-isystem{headers}", f"-B{libraries}", f"-L{libraries}"]

    def strip(self, program, output):
        """What goes to the board. Of the debug information, only .debug_frame stays."""
        host.run(f"{TRIPLETS[self.architecture]}-strip", "--keep-section=.debug_frame", program, "-o", output)
        return output

    def right_verdicts(self, shape):
        """In a function that never returns, clang need not save lr, and then nothing tells who called it."""
        may_lose_caller = self.compiler == "clang" and shape == "no_return"
        return ("exact", "truncated") if may_lose_caller else ("exact",)

    def with_entry_frame(self, folded_text):
        """On arm64 musl's _start leaves by tail calls, so a whole stack begins below it."""
        if (self.library, self.architecture) != ("musl", "arm64"):
            return folded_text
        return re.sub(r"^(?=libc_start_main_stage2;)", "_start;", folded_text, flags=re.MULTILINE)
