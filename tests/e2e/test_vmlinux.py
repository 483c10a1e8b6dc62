"""A kernel without kallsyms: the recording hides where it lay, and its vmlinux names it all the same.

The reader's side is tested with made-up recordings, and a static C program in the place of the kernel.
"""

import functools
import random
import re
import subprocess
from collections import Counter

import pytest

from support import elf_files as elf
from support import folded, wisp_file
from support.wisprof import findings

pytestmark = pytest.mark.sanitize

REACH, ALIGNMENT = 64 << 20, 64 << 10
KERNELS = {
    "x86-64": ("x86_64-linux-gnu-", ["call"]),
    "arm64": ("aarch64-linux-gnu-", ["bl", "blr"]),
    "arm": ("arm-linux-gnueabihf-", ["bl", "blx"]),
}


class Kernel:
    def __init__(self, program, name):
        prefix, calls = KERNELS[name]
        build = functools.partial(program, "puppet.c", "-static", "-Wl,--build-id", compiler=f"{prefix}gcc")
        self.vmlinux, self.other_build = build(name="vmlinux"), build("-O0", name="vmlinux")
        self.is_fixed = name == "arm"
        self.image = elf.as_image(self.vmlinux, "[kernel]")._replace(kind=wisp_file.BARE_KERNEL, ranges=())

        # Aliases would leave the name open.
        symbols = [line.split() for line in elf.run(f"{prefix}nm", "--defined-only", self.vmlinux).splitlines()]
        places = Counter(address for address, *_ in symbols)
        unique = {name for address, kind, name in symbols if kind in "tT" and places[address] == 1}
        functions = re.findall(r"(\w+) +\d+ FUNC .* (\S+)$", elf.run("readelf", "-Ws", self.vmlinux), re.MULTILINE)
        thumb = {name for address, name in functions if self.is_fixed and int(address, 16) % 2}
        code = elf.instructions(self.vmlinux, prefix)
        self.returns = [
            (after[0], label, wisp_file.THUMB if label in thumb else 0)
            for (_, label, mnemonic), after in zip(code, code[1:])
            if mnemonic in calls and label in unique
        ]

    def record(self, path, count, has_id=True):
        """Writes a recording of so many stacks, and returns what they should read as."""
        chosen = random.Random(1).sample(self.returns, 2 * count)
        origin = 0 if self.is_fixed else chosen[0][0] // ALIGNMENT * ALIGNMENT - REACH
        image = self.image if has_id else self.image._replace(build_id=b"")
        pairs = list(zip(chosen[::2], chosen[1::2]))
        stacks = [
            [
                wisp_file.Frame(image, caller - origin, wisp_file.RETURN | state),
                wisp_file.Frame(image, leaf - 2 - origin),
            ]
            for (caller, _, state), (leaf, _, _) in pairs
        ]
        wisp_file.write(path, stacks)
        return {(caller, leaf) for (_, caller, _), (_, leaf, _) in pairs}


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request, program):
    return Kernel(program, request.param)


def unnamed_findings(recording, *flags):
    assert set(recording.stacks(*flags)) == {("[kernel]", "[kernel]")}
    return findings(recording.json(*flags))


@pytest.mark.parametrize("has_id", [True, False], ids=["build-id", "calls-alone"])
def test_names_from_the_vmlinux(wisprof, kernel, has_id):
    recording = wisprof.recording()
    expected = kernel.record(recording.path, 40, has_id)
    assert not unnamed_findings(recording)
    assert set(recording.stacks("--vmlinux", kernel.vmlinux)) == expected
    assert not findings(recording.json("--vmlinux", kernel.vmlinux))
    wisprof.run("import", recording.path, "--vmlinux", kernel.vmlinux, "-o", "named.wisp")
    assert set(wisprof.recording("named.wisp").stacks()) == expected


def test_the_vmlinux_is_found_in_a_sysroot(wisprof, kernel):
    recording = wisprof.recording()
    expected = kernel.record(recording.path, 40)
    assert set(recording.stacks("--sysroot", kernel.vmlinux.parent)) == expected


def test_from_a_pipe(wisprof, kernel):
    expected = kernel.record(wisprof.folder / "made.wisp", 40)
    piped = dict(input=(wisprof.folder / "made.wisp").read_bytes(), encoding=None)
    exported = wisprof.run("export", "--format", "folded", "-", "--vmlinux", kernel.vmlinux, **piped)
    assert set(folded.parse(exported.stdout.decode())) == expected

    # import cannot wait for more frames, and says so.
    stderr = wisprof.run("import", "-", "--vmlinux", kernel.vmlinux, "-o", "profile.wisp", **piped).stderr
    unnamed = set(wisprof.recording().stacks()) - expected
    assert unnamed == (set() if kernel.is_fixed else {("[kernel]", "[kernel]")})
    assert (b"[kernel-hidden]" in stderr) == bool(unnamed)


@pytest.mark.parametrize("has_id", [True, False], ids=["build-id", "calls-alone"])
def test_another_build_is_refused(wisprof, kernel, has_id):
    recording = wisprof.recording()
    kernel.record(recording.path, 40, has_id)
    message = unnamed_findings(recording, "--vmlinux", kernel.other_build)["stale-binary"]["message"]
    assert not has_id or all(elf.build_id(path) in message for path in (kernel.vmlinux, kernel.other_build))


def test_too_few_frames_are_not_guessed_from(wisprof, kernel):
    recording = wisprof.recording()
    kernel.record(recording.path, 3, has_id=not kernel.is_fixed)
    assert "too few" in unnamed_findings(recording, "--vmlinux", kernel.vmlinux)["kernel-hidden"]["message"]


@pytest.mark.parametrize("name, cause", [("missing", "No such file"), ("zImage", "no ELF file")])
def test_a_file_that_is_no_vmlinux(wisprof, name, cause):
    wisp_file.write(wisprof.folder / "profile.wisp", [])
    (wisprof.folder / "zImage").write_bytes(bytes(1000))
    assert cause in wisprof.run("report", "--vmlinux", name, status=1).stderr


def test_a_wrong_vmlinux_is_refused_even_if_none_is_needed(wisprof, program, kernel_visible):
    recording = wisprof.record("--", program("layers.c"), "/dev/zero")
    report = recording.json("--vmlinux", program("layers.c"))
    assert report["rows"] == recording.summary["rows"]
    assert "stale-binary" in findings(report)


@pytest.mark.root
def test_the_recorder_keeps_distances_and_hides_the_place(wisprof, program, kernel_visible):
    """kallsyms is covered up, in a mount namespace of the recorder's own."""
    prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs the right to mount in a new namespace")
    bare = wisprof.record("--", program("layers.c"), "/dev/zero", prefix=prefix, output="bare.wisp")
    named = wisprof.record("--", program("layers.c"), "/dev/zero")
    assert "--vmlinux" in bare.findings["kernel-hidden"]["fix"]

    def commonest_callers(recording, kind):
        stacks = [sample["stack"][1:-1] for sample in wisp_file.Contents(recording.path).samples]
        chains = [[frame for frame in stack if frame.image.kind == kind][:3] for stack in stacks]
        return max(filter(None, chains), key=chains.count)

    pairs = list(zip(commonest_callers(bare, wisp_file.BARE_KERNEL), commonest_callers(named, wisp_file.KERNEL)))
    shifts = {hidden.offset - known.offset for hidden, known in pairs}
    assert len(pairs) == 3 and len(shifts) == 1 and shifts.pop() % ALIGNMENT == 0
    assert all(hidden.image.build_id == known.image.build_id for hidden, known in pairs)
    frames = wisp_file.Contents(bare.path).frames
    assert all(frame.offset < 2 * REACH for frame in frames if frame.image.path == "[kernel]")
