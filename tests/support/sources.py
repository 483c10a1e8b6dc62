"""What tests of source lines share: tests/programs/inlined.c, and made-up recordings of any program's instructions."""

from support import elf_files as elf
from support import programs, wisp_file

SOURCE = programs.SOURCES / "inlined.c"
CHAIN = "main;crunch_numbers;mix;scramble"


def line_of(comment):
    (number,) = (number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"/* {comment} */" in text)
    return number


def hottest_line(report):
    row = report["rows"][0]
    return row["function"], row["file"], row["line"]


HOT = ("scramble", str(SOURCE), line_of("hot"))


def addresses(binary, prefix="", label=None):
    """Of its instructions, or of one function's."""
    code = elf.instructions(binary, prefix, "--section=.text")
    return [address for address, name, mnemonic in code if label in (None, name) and not mnemonic.startswith(".")]


def make_recording(wisprof, binary, sampled, path=None, flags=0):
    """One sample at each address, in the binary as if it had run from `path`."""
    image = elf.as_image(binary, str(path or binary))
    offset, start, _ = image.ranges[0]
    wisp_file.write(
        wisprof.folder / "profile.wisp", [[wisp_file.Frame(image, at - start + offset, flags)] for at in sampled]
    )
    return wisprof.recording()
