"""wisprof's web page in a browser's tab, read as a user reads it."""

import re
from pathlib import Path

import pytest

from support.browser import Tab

ROW_HEIGHT = 20


def number(text):
    return int(text.replace(",", ""))


def samples_in(text):
    return number(re.search(r"([\d,]+) samples?", text)[1])


def percent_in(text):
    """It equals what rounds to it."""
    return pytest.approx(float(re.search(r"([\d.]+)%", text.replace("<0.1", "0"))[1]), abs=0.0501)


class Page(Tab):
    def open(self, path):
        self.url = Path(path).as_uri()
        self.load(self.url)
        self.settle()
        self.check()
        return self

    def check(self):
        assert self.errors == []
        assert self.requests == [self.url]

    @property
    def status(self):
        """The name, the samples and the percentage of the box that the flame graph describes."""
        figures = self.text("#flame-status .figures")
        return self.text("#flame-status .name"), samples_in(figures), percent_in(figures)

    def click_box(self, fraction, depth):
        graph = self.box("#flame-canvas")
        self.click_at(graph["x"] + fraction * graph["width"], graph["y"] + (depth + 0.5) * ROW_HEIGHT)

    def colour_at(self, fraction, depth):
        """The red, green, blue and alpha under a box's label."""
        y = (depth + 1) * ROW_HEIGHT - 4
        pixel = f"[...e.getContext('2d').getImageData({fraction} * e.width, {y}, 1, 1).data]"
        # A copy, since Chromium warns of a canvas that is read more than once.
        copy = "(copy => (copy.getContext('2d').drawImage(e, 0, 0), copy))(new OffscreenCanvas(e.width, e.height))"
        return tuple(self.each("#flame-canvas", f"(e => {pixel})({copy})")[0])

    def choose(self, function):
        """Clicks on its row of the table."""
        place = self.each("#rows .name", "e.textContent").index(function)
        self.click(f"#rows tr:nth-child({place + 1}) .name")

    def assert_table_is(self, report):
        while not self.each("#more-rows", "e.hidden")[0]:
            self.click("#more-rows")
        shown = [(*row[4:], number(row[3]), percent_in(row[0]), percent_in(row[1])) for row in self.cells("#rows tr")]
        assert len(shown) == len(report["rows"]), (shown, report["rows"])
        for row in report["rows"]:
            shares = (100 * row[key] / report["weight"] for key in ("self_weight", "total_weight"))
            assert (row["function"], row["image"], row["self"], *shares) in shown
        assert samples_in(self.text("#selected")) == report["samples"]
