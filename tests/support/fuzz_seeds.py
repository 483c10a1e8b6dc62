"""Sound inputs for each fuzz target, with the leading bytes that tests/fuzz asks for.

`python3 -m support.fuzz_seeds FOLDER` writes them to FOLDER/TARGET.
"""

import io
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from support import oprofile_files, perf_file, programs

DATA = Path(__file__).resolve().parents[1] / "data"
VIEWS = 16
COMPILERS = ("arm-linux-gnueabihf-gcc", "aarch64-linux-gnu-gcc", "gcc")  # in the order of the targets' machines
SMALL = ("-O2", "-g", "-shared", "-fPIC", "-funwind-tables", "-Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro")


def _with_choices(count, *inputs):
    return [bytes([choice]) + each for choice in range(count) for each in inputs]


def perf_files():
    registers = perf_file.Event(fields=perf_file.REGISTERS | perf_file.STACK, register_mask=0x1C0)
    for order, word_size, arch in (("<", 8, "x86_64"), (">", 4, "armv7l")):
        made = perf_file.Writer(
            perf_file.Event(fields=perf_file.CALLCHAIN), registers, order=order, word_size=word_size, arch=arch
        )
        made.name("app")
        made.map("/made/app", 0x1000, 0x1000)
        made.build_id("/made/app", "ab" * 20)
        made.symbols("/made/app", (0x10, 0x10, "a"), (0x20, 0x10, "b"))
        made.sample(0x1010, 0x1024)
        made.sample(0x1020, event=2, tail=made.pack("9Q", 2, 0x7008, 0x7000, 0x1020, 24, 0, 0x7010, 0x1014, 24))
        made.add_timed(perf_file.FORK, made.pack("IIIIQ", 78, perf_file.PID, 78, perf_file.PID, 0))
        made.add_timed(perf_file.LOST, made.pack("QQ", 1, 5))
        yield from (made.file(), made.piped())
        made.compress()
        yield made.file()


def _sessions():
    image = "{root}/made/app/{dep}/{root}/made/app"
    for layout in oprofile_files.LAYOUTS.values():
        yield f"{image}/{oprofile_files.LEAF}\n".encode() + oprofile_files.encode({16: 3, 32: 4}, layout)
    yield f"{image}/{{cg}}/{{kern}}/vmlinux/{oprofile_files.LEAF}\n".encode() + oprofile_files.encode({16 << 32 | 8: 3})
    yield b"{root}/a/{dep}/{anon:anon}/7.0x1000.0x2000/TIMER.0.0.7.7.0\n" + oprofile_files.encode({16: 3})


def _streams():
    for wide, big_endian in ((0, 0), (1, 0), (0, 1)):
        escape = 2 ** (64 if wide else 32) - 1
        words = [escape, 2, 0, escape, 1, 7, 9, escape, 7, 7, escape, 3, 9, escape, 5, 16, 0, escape, 8, 16, 0, 32, 0]
        yield bytes([wide, big_endian, 0]) + struct.pack(f"{'<>'[big_endian]}{len(words)}{'IQ'[wide]}", *words)


def _texts():
    yield b"\0processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 7\nCPU part\t: 0xc08\n\nHardware\t: Board\n"
    yield b"\1SESSION_DIR=/a\nCHOSEN_EVENTS_0=CPU_CYCLES:100000:0:1:1\nNR_CHOSEN=1\nSEPARATE_LIB=1\nVMLINUX='none'\n"
    symbols = b"c0008000 T _stext\nc0008100 t a\nc0009000 T _etext\nbf000000 t b\t[made]\n"
    yield b"\2" + symbols + b"made 4096 0 - Live 0xbf000000\n".ljust(len(symbols), b"\n")
    yield b"\3" + b"1 20 first\n0x800 0x100 second one\n"
    for words in (b"cycles:u", b"r11", b"CPU_CYCLES:100000:0:1:1", b"0-3,8", b"1.5e3", b"*[a-c]?\\*abc*"):
        yield b"\4" + words
    yield b"\5noise\n\x1ehfirst\n\x1e0second\n"


def _section(path, name):
    """Without the help of a tool for the file's own machine."""
    dump = subprocess.run(["llvm-objcopy", f"--dump-section={name}=-", path, "/dev/null"], capture_output=True)
    assert dump.returncode == 0, dump.stderr
    return dump.stdout


def _archive(library):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(zipfile.ZipInfo("packed"), "a" * 99, zipfile.ZIP_DEFLATED)
        with archive.open(zipfile.ZipInfo("lib/a.so"), "w", force_zip64=len(library) % 2) as member:
            member.write(library)
    return data.getvalue()


def _image_seeds(folder):
    def library(name, compiler, *flags):
        return programs.build("split.c", folder / name, compiler, (*SMALL, f"-ffile-prefix-map={DATA.parent}=", *flags))

    files = [library(compiler, compiler) for compiler in COMPILERS]
    others = [library("packed", "gcc", "-gz", "-gdwarf-4"), library("arm", COMPILERS[0], "-marm", "-s")]

    def parts(name, between=b""):
        return [bytes([machine]) + between + _section(path, name) for machine, path in enumerate(files)]

    index = _section(files[0], ".ARM.exidx")
    return {
        "elf": [path.read_bytes() for path in files + others],
        "cfi": parts(".eh_frame", b"\4") + [bytes([1, form, 0x41, 0x0E, 16, 0x9E, 1]) for form in range(4)],
        "exidx": [bytes([len(index) // 8]) + index + bytes.fromhex("08b1018100b0b0a8")],
        "code": parts(".text") + [b"\0" + _section(others[1], ".text")],
        "lines": parts(".debug_line"),
        "zip": [_archive(others[1].read_bytes()[:size]) for size in (600, 601)],
    }


def seeds():
    """Maps each target to its inputs."""
    with tempfile.TemporaryDirectory() as folder:
        images = _image_seeds(Path(folder))
    return {
        "wisp": _with_choices(VIEWS, *(path.read_bytes() for path in sorted(DATA.glob("*.wisp")))),
        "perf": _with_choices(VIEWS, *perf_files()),
        "folded": _with_choices(VIEWS, b"# title\nmain;a;b 3\r\nmain;a_[k] 4\n\napp;[unknown];c d 1.5\n"),
        "session": _with_choices(7, *_sessions()),
        "stream": list(_streams()),
        "text": list(_texts()),
        **images,
    }


def write(folder):
    for target, inputs in seeds().items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, each in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(each)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
