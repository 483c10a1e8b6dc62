"""`top` in the lean build: the whole system, and a screen on a terminal of the guest's own."""

import re

import pytest

pyte = pytest.importorskip("pyte")

# It answers the question for the size as a terminal of 100 by 30 would, and saves once the program is on the screen.
KEYS = (
    r"seen() { until grep -q $1 screen; do sleep 0.2; done; }; seen 6n; printf '\033[30;100R'; "
    "seen parse; printf w; seen saved; printf q"
)


def test_whole_system_as_snapshots_and_on_a_console_of_unknown_size(board):
    station = board("armhf-virt")
    station.install("stages.c")
    station.install("console.c")
    pid = int(station.run("./stages 10000 >/dev/null 2>&1 & echo $!").stdout)
    try:
        snapshots = station.run("wisprof top -F 200 -n 1").stdout
        station.run(f": >screen; {{ {KEYS}; }} | ./console wisprof top -a -F 200 >>screen")
    finally:
        station.run(f"kill {pid}")
    assert "all CPUs" in snapshots and re.search(r"%  render +stages$", snapshots, re.M)

    sent = station.run("cat screen", text=False).stdout
    screen = pyte.Screen(100, 30)
    pyte.ByteStream(screen).feed(sent[: sent.index(b"saved the run") + len("saved the run")])
    assert screen.display[-1].startswith("saved the run") and screen.display[3].index("image") == 80
    assert any(re.search(r"%  parse +stages", line) for line in screen.display)
    assert station.recording("profile.wisp").total("parse") > 0
