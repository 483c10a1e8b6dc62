"""A guest with the lean build on it, beside the workstation's wisprof, which reads what is recorded there."""

import shlex
from pathlib import Path

from lab import host, toolchains
from support import chains

# User code alone, since the kernel's work for a dying thread has no chain to judge.
SAMPLING = "-e cycles:u -F 999"

# A new process's big frames have untouched pages, which cut its stacks until the recorder has seen the first of them.
LEAST_SECONDS = {"big_frames": 0.8}
# An emulated board cannot unwind this at the full rate, so it goes last.
OVERLOADING_SHAPE = "deep"


def standard_files(board):
    return {"/bin/wisprof": host.lean_build(board.target), **toolchains.shared_libraries(board.architecture)}


class Station:
    """`compile(source, *flags, compiler=...)` builds a program of tests/programs, by default with the board's gcc."""

    def __init__(self, running, workstation, compile):
        self.run, self.put, self.get = running.run, running.put, running.get
        self.folder = running.folder
        self.workstation = workstation
        self._compile = compile

    def install(self, source, *flags):
        """Puts a program in the guest's folder, linked dynamically with glibc unless the flags say otherwise."""
        program = self._compile(source, *flags)
        self.put(program)
        return program

    def install_build(self, source, build):
        self.put(self._compile(source, *build.flags, compiler=build.command))

    def record(self, arguments, output="profile.wisp", **options):
        """Records in the guest. The Recording that it returns is a copy on this machine."""
        return self.recording(output, self.run(f"wisprof record -o {output} {arguments}", **options))

    def recording(self, name, result=None):
        copy = self.get(name, self.workstation.folder / Path(name).name)
        return self.workstation.recording(copy.name, result)

    def install_stripped_chains(self, build):
        """Returns a sysroot that holds the program with its symbols."""
        program = self._compile("chains.c", *build.flags, compiler=build.command)
        self.put(build.strip(program, self.workstation.folder / "stripped"), "chains")
        sysroot = self.workstation.folder / "sysroot"
        twin = sysroot / self.folder.lstrip("/") / "chains"
        twin.parent.mkdir(parents=True, exist_ok=True)
        twin.write_bytes(program.read_bytes())
        return sysroot

    def record_chains(self, shapes, seconds, flags=""):
        return self.record(f"{SAMPLING} {flags} -- {shlex.join(chains.command('./chains', shapes, seconds))}")

    def score_shapes(self, build, shapes, seconds, flags=""):
        """Records each shape in a process of its own, in one run, and returns their scores by name."""
        sysroot = self.install_stripped_chains(build)
        runs = [
            f"./{shape} {max(seconds, LEAST_SECONDS.get(shape, 0))} {shape}"
            for shape in sorted(shapes, key=lambda shape: shape == OVERLOADING_SHAPE)
        ]
        self.run(f"for shape in {' '.join(shapes)}; do ln -sf chains $shape; done")
        recording = self.record(f"{SAMPLING} {flags} -- sh -ec '{'; '.join(runs)}'")
        texts = {shape: recording.real_calls("--sysroot", sysroot, "--process", shape) for shape in shapes}
        return {shape: chains.score(build.with_entry_frame(text), [shape]) for shape, text in texts.items()}
