"""Writes the manual pages of the commands from their help: man_pages.py WISPROF FOLDER.

The pages are kept in docs/man, so that a build runs no program that it has built. A test holds them to the help.
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

OPROFILE_SUMMARIES = {
    "opcontrol": "start, stop and set up profiling of the whole system",
    "oprofiled": "sample the whole system in the background",
    "operf": "profile a command, a process or the whole system",
    "ocount": "count events",
    "ophelp": "list the events of a CPU",
    "opreport": "show the samples of a session by image, symbol or call",
    "opannotate": "show the samples of a session by source line or instruction",
    "opgprof": "write a gmon.out for gprof",
    "oparchive": "copy a session with its binaries",
    "opimport": "convert a sample file from another machine",
}
EXIT_STATUSES = {
    "0": "Success. record and stat pass on the status of their command, "
    "which is 128 more than a signal that killed it.",
    "1": "A failure, such as a report with no samples.",
    "2": "A wrong call.",
    "3": "diff --fail-over found a regression.",
    "125": "record or stat itself failed, or was called wrongly.",
    "126, 127": "Their command cannot be run, or was not found.",
}
ENVIRONMENT = {
    "BROWSER": "What view opens the page with.",
    "DEBUGINFOD_URLS": "Servers to ask for debug files. Without it, none is asked.",
    "NO_COLOR": "Always honoured: wisprof uses no colour on a terminal.",
    "OBJDUMP": "The disassembler for annotate.",
    "TMPDIR": "Where temporary files go.",
    "WISPROF_ADB, WISPROF_SSH": "The commands that --adb and --ssh run, with any options.",
    "WISPROF_LEAN_DIR": "The folder of the lean builds that --ssh and --adb send.",
    "WISPROF_LINK_TIMEOUT": "The seconds of silence after which a remote run counts as lost.",
}
OPTION = re.compile(r" {2,6}(-\S+(?:,? -\S+)*(?: [A-Z][A-Z|=.]+(?= ))?) *(.*)")


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("`", r"\(ga").replace("'", r"\(aq")
    return rf"\&{text}" if text.startswith(".") else text


def entries(title: str, meanings: Iterable[tuple[str, str]]) -> Iterator[str]:
    yield f".SH {title}"
    for term, meaning in meanings:
        yield from (".TP", rf"\fB{escaped(term)}\fR", *([escaped(meaning)] if meaning else []))


def verbatim(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield from (f".SH {title}", ".nf", *(escaped(line.strip()) for line in lines), ".fi")


def page(name: str, summary: str, *sections: Iterable[str]) -> str:
    heading = [f'.TH {name.upper()} 1 "" wisprof "User Commands"', ".SH NAME", rf"{escaped(name)} \- {summary}"]
    return "".join(f"{line}\n" for section in (heading, *sections) for line in section)


def command_page(name: str, summary: str, help_text: str) -> str:
    text, examples = help_text.split("\nexamples:\n")
    first, *lines = text.splitlines()
    usage = [first.split("sage:")[1].strip() or f"{name} OPTIONS"]
    while lines[0].strip().startswith("["):
        usage.append(lines.pop(0))
    options = [(found[1], found[2]) for found in map(OPTION.match, lines) if found]
    prose = [line for line in lines if line and not line.endswith(("options:", "kept:")) and not OPTION.match(line)]
    if name in OPROFILE_SUMMARIES:
        prose.insert(0, f"This is wisprof under the name and the options of OProfile's {name}.")
    return page(
        name,
        summary,
        [".SH SYNOPSIS", *(escaped(line.strip()) for line in usage)],
        [".SH DESCRIPTION", *map(escaped, prose)],
        entries("OPTIONS", options) if options else [],
        verbatim("EXAMPLES", examples.splitlines()),
        [".SH SEE ALSO", ".BR wisprof (1)"],
    )


def main_page(summaries: dict[str, str]) -> str:
    return page(
        "wisprof",
        "find out where a Linux system spends its time",
        verbatim("SYNOPSIS", ["wisprof COMMAND [OPTIONS]", "wisprof --version"]),
        [".SH DESCRIPTION", "wisprof samples whole call stacks, here or on a board or an Android device."],
        ["When a result is empty, partial or substituted, it gives the cause and the fix on standard error."],
        entries("COMMANDS", ((f"{name}(1)", summary) for name, summary in summaries.items())),
        entries("EXIT STATUS", EXIT_STATUSES.items()),
        entries("ENVIRONMENT", ENVIRONMENT.items()),
        verbatim("EXAMPLES", ["wisprof record -- ./your-program", "wisprof view"]),
        [".SH SEE ALSO", ".BR wisp_counters (3),", "and the manual in share/doc/wisprof."],
    )


def pages(wisprof: str) -> dict[str, str]:
    def help_of(*command: str) -> str:
        result = subprocess.run([wisprof, *command, "--help"], capture_output=True, text=True)
        return result.stdout + result.stderr

    own = re.findall(r"^  (?!op)(\w+) +(.*)$", help_of(), re.MULTILINE)
    summaries = {**{f"wisprof-{name}": summary for name, summary in own}, **OPROFILE_SUMMARIES}
    made = {name: command_page(name, text, help_of(name.removeprefix("wisprof-"))) for name, text in summaries.items()}
    return {"wisprof": main_page(summaries), **made}


if __name__ == "__main__":
    for page_name, roff in pages(sys.argv[1]).items():
        Path(sys.argv[2], f"{page_name}.1").write_text(roff)
