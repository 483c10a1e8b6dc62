"""The manual pages and the shells' completion agree with the commands' help."""

import hashlib
import os
import re
import subprocess
import sys

import pytest

from lab import host
from support.wisprof import REPOSITORY, binary

PAGES = REPOSITORY / "docs/man"
COMPLETION = REPOSITORY / "packaging/completion"
WITH_WISPROF = {**os.environ, "PATH": f"{binary().parent}:{os.environ['PATH']}"}

IN_BASH = """
source "$0/wisprof.bash"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_wisprof "$1" "${@: -1}" "${@: -2:1}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
# A terminal of its own, where it types the line and a tab, and then has the line printed.
IN_ZSH = """
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath+=(${(q)0}); autoload compinit; compinit -uD"
zpty -w shell "f() { print -r '<<'\\$BUFFER'>>'; }; zle -N f; bindkey '^X' f"
zpty -w -n shell "$1"$'\\t\\x18'
zpty -r shell line '*<<wisprof*>>*'
print -r -- $line
"""
COMPLETED = [
    ("wisprof reco", "record"),
    ("wisprof oparc", "oparchive"),
    ("wisprof record --trigger-w", "--trigger-wait"),
    ("wisprof record --freq", "--frequency"),
    ("wisprof report --by dev", "device"),
    ("wisprof diff --judge sh", "share"),
    ("wisprof help mer", "merge"),
    ("wisprof record -- wispro", "wisprof"),
]


def test_the_pages_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, REPOSITORY / "scripts/man_pages.py", binary(), tmp_path], check=True)
    made, kept = ({page.name: page.read_text() for page in folder.iterdir()} for folder in (tmp_path, PAGES))
    assert made == kept, "run ./dev man"


def test_the_pages_are_sound_roff():
    result = subprocess.run([host.tool("groff"), "-man", "-ww", "-z", *PAGES.iterdir()], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("line, word", COMPLETED)
def test_bash_completes(line, word):
    assert host.run("bash", "-c", IN_BASH, COMPLETION, *line.split(), env=WITH_WISPROF).decode().split() == [word]


@pytest.mark.parametrize("line, word", COMPLETED)
def test_zsh_completes(line, word):
    shown = host.run("zsh", "-f", "-c", IN_ZSH, COMPLETION, line, env=WITH_WISPROF, timeout=60).decode()
    assert re.findall(r"<<(wisprof.*)>>", shown)[0].split() == [*line.split()[:-1], word]


def test_a_value_after_an_equals_sign_is_completed():
    assert host.run("bash", "-c", IN_BASH, COMPLETION, "wisprof", "report", "--by", "=", "dev") == b"device\n"
    line = "wisprof report --by=dev"
    assert b"--by=device" in host.run("zsh", "-f", "-c", IN_ZSH, COMPLETION, line, env=WITH_WISPROF, timeout=60)


def test_both_shells_offer_the_values_that_the_commands_take():
    offered = [
        re.findall(r'"(\w*) (--[\w-]+)"\) (?:echo|compadd) (.*) ;;', (COMPLETION / name).read_text())
        for name in ("wisprof.bash", "_wisprof")
    ]
    assert offered[0] == offered[1] != []
    usual = {
        "--stacks": "record",
        "--source": "record",
        "--format": "export",
        "--judge": "diff",
        "--device-from": "merge",
    }
    for command, option, values in offered[0]:
        command = command or usual.get(option, "report")
        refusal = subprocess.run([binary(), command, option, "?"], capture_output=True, text=True).stderr
        assert set(values.split()) <= set(re.findall(r"[\w-]+", refusal))


def test_the_recipes_have_the_checksum_of_the_licence():
    licence, packaging = (REPOSITORY / "LICENSE").read_bytes(), REPOSITORY / "packaging"
    assert hashlib.sha256(licence).hexdigest() in next(packaging.rglob("*.hash")).read_text()
    assert hashlib.md5(licence).hexdigest() in next(packaging.rglob("*.bb")).read_text()
