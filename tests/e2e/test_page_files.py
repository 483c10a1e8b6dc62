"""The page and the SVG as files: odd names stay text, the SVG agrees with `report`, and `view` opens a browser."""

import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from support.programs import SOURCES
from support.wisprof import environment

pytestmark = pytest.mark.sanitize

SVG = "{http://www.w3.org/2000/svg}"

# Each symbol, and how it is to be shown.
ODD_NAMES = {
    b"rising": (b"</script></pre></noscript><img src=x onerror=alert(1)><!--", None),
    b"falling": (b"]]>&amp;\x1b[2J\xff\xc0\xaf\xe2\x80\xae\"'\\", r"]]>&amp;\x1b[2J\xff\xc0\xaf\xe2\x80\xae" + "\"'\\"),
    b"steady": ("<!--data-->größe\uffff".encode(), None),
}
SHOWN_NAMES = [shown or name.decode() for name, shown in ODD_NAMES.values()]
ODD_FILE, SHOWN_FILE = b"<b>\x1b[1m\xfe&", r"<b>\x1b[1m\xfe&"
ODD_COMMENT, SHOWN_COMMENT = b"// </script><i>\x1b\xff", r"// </script><i>\x1b\xff"


@pytest.fixture(scope="module")
def odd(module_wisprof):
    """Its source file, its program and so its thread have odd names too. Its lines end in CRLF."""
    binary = module_wisprof.folder / os.fsdecode(ODD_FILE)
    source = binary.with_suffix(".c")
    text = (SOURCES / "sway.c").read_bytes().replace(b"    steady();", b"\tsteady(); " + ODD_COMMENT)
    source.write_bytes(text.replace(b"\n", b"\r\n"))
    subprocess.run(["gcc", "-O2", "-g", f"-I{SOURCES}", source, "-o", binary], check=True)
    edits = [b"--redefine-sym=" + old + b"=" + new for old, (new, _) in ODD_NAMES.items()]
    subprocess.run(["objcopy", *edits, binary], check=True)
    return module_wisprof.record("--", binary, 0.05, 0.1)


def boxes_of(svg):
    """The title, the left edge and the width of each."""
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [
        (g.find(f"{SVG}title").text, *(float(g.find(f"{SVG}rect").get(key)) for key in ("x", "width"))) for g in groups
    ]


@pytest.mark.parametrize(
    "command", ["export --format html -o", "diff profile.wisp profile.wisp --html"], ids=["one", "diff"]
)
def test_odd_names_are_text_in_the_page(odd, page, command):
    odd.wisprof.run(*command.split(), "odd.html")
    path = odd.wisprof.folder / "odd.html"
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", path.read_text(encoding="utf-8"))
    page.open(path)
    for name in SHOWN_NAMES:
        page.choose(name)
        assert page.text("#chosen-name") == name
        assert page.text("#chosen-image") == SHOWN_FILE
    page.choose("main")
    assert page.text(".path").endswith(f"/{SHOWN_FILE}.c")
    assert f"    steady(); {SHOWN_COMMENT}" in page.each(".code", "e.textContent")
    assert SHOWN_FILE in page.text("header")
    assert page.each("img, .name b, h1 *, .code *, #data ~ :not(script)", "e.outerHTML") == []
    if command.startswith("export"):
        assert page.text("#lanes .name") == SHOWN_FILE


def test_odd_names_are_text_in_the_svg(odd, page):
    odd.wisprof.run("export", "--format", "svg", "-o", "odd.svg")
    svg = (odd.wisprof.folder / "odd.svg").read_bytes()
    titles = [title for title, _, _ in boxes_of(svg)]
    for name in SHOWN_NAMES:
        pattern = re.escape(name.replace("\uffff", "\ufffd")) + r" \(.*\) in " + re.escape(SHOWN_FILE)
        assert any(re.fullmatch(pattern, title) for title in titles), titles
    page.open(odd.wisprof.folder / "odd.svg")
    assert set(page.each("*", "e.localName")) == {"svg", "style", "rect", "text", "g", "title"}


def test_the_svg_is_the_call_tree(wisprof, program):
    recording = wisprof.record("--", program("phases.c"), 60)
    report = recording.json("--tree")
    (_, left, width), *boxes = boxes_of(wisprof.run("export", "--format", "svg").stdout)
    assert len(boxes) == len(report["tree"])
    starts = {0: left}
    for node, (title, x, shown_width) in zip(report["tree"], boxes):
        pixels = (width + 1) * node["total_weight"] / report["weight"]
        assert title.startswith(f"{node['function']} ({node['total']:,} sample")
        assert (x, shown_width) == (pytest.approx(starts[node["depth"]], abs=0.01), pytest.approx(pixels, abs=1.01))
        starts[node["depth"] + 1] = starts[node["depth"]]
        starts[node["depth"]] += pixels


def without_desktop(**extra):
    dropped = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return {**{name: value for name, value in environment().items() if name not in dropped}, **extra}


@pytest.mark.parametrize("browsers", ["{}", "missing:{} --new-tab %s", None], ids=["plain", "list", "desktop"])
def test_view_writes_the_page_and_opens_it(odd, wisprof, browsers):
    """The browser tells its last argument through a FIFO, and so outlives wisprof."""
    opener, told = wisprof.folder / "xdg-open", wisprof.folder / "told"
    os.mkfifo(told)
    opener.write_text(f'#!/bin/sh\nfor last; do :; done; printf %s "$last" > "{told}"\n')
    opener.chmod(0o755)
    chosen = dict(BROWSER=browsers.format(opener)) if browsers else dict(DISPLAY=":9", PATH=str(wisprof.folder))
    name = "a $b; c.html" if browsers else "profile.wisp.html"
    result = wisprof.run("view", odd.path, *(["-o", name] if browsers else []), env=without_desktop(**chosen))
    assert f"wrote {name}" in result.stderr and "BROWSER" not in result.stderr
    assert wisprof.finish(wisprof.spawn("cat", told)).stdout == str((wisprof.folder / name).resolve())
    assert (wisprof.folder / name).read_text() == wisprof.run("export", "--format", "html", odd.path).stdout


def test_view_without_a_display_says_where_the_page_is(odd, wisprof):
    result = wisprof.run("view", odd.path, env=without_desktop())
    assert "wrote profile.wisp.html" in result.stderr and "no display" in result.stderr


def test_failures_leave_no_page(odd, wisprof):
    assert "no-match" in wisprof.run("view", odd.path, "--thread", "nobody", status=1).stderr
    assert "recording itself" in wisprof.run("view", odd.path, "-o", odd.path, status=1).stderr
    assert "No space" in wisprof.run("export", "--format", "html", odd.path, "-o", "/dev/full", status=1).stderr
    assert list(wisprof.folder.iterdir()) == []
