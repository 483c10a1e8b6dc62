"""A program on a real pseudo-terminal, whose screen a terminal emulator keeps."""

import fcntl
import os
import select
import struct
import termios
import time

import pytest

from support.wisprof import TIMEOUT, environment

pyte = pytest.importorskip("pyte")


class Terminal:
    """With `tells_size` off, the kernel knows no size, as on a serial line. With `answers` off, nor does anyone."""

    def __init__(self, columns=80, lines=24, tells_size=True, answers=True):
        self.ours, self.theirs = os.openpty()
        self.modes_before = self.modes
        self.received = b""
        self.screen = pyte.Screen(columns, lines)
        if answers:
            self.screen.write_process_input = self.type
        self._stream = pyte.ByteStream(self.screen)
        if tells_size:
            self.resize(columns, lines)

    def close(self):
        for fd in (self.ours, self.theirs):
            if fd is not None:
                os.close(fd)

    def hang_up(self):
        os.close(self.ours)
        self.ours = None

    def start(self, wisprof, *command, **variables):
        """Starts a session that the terminal controls."""
        return wisprof.spawn(
            *command,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs),
            env=environment(**{"TERM": "xterm", **variables}),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    @property
    def modes(self):
        return termios.tcgetattr(self.theirs)

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def is_restored(self):
        on_first_screen = self.received.rfind(b"\x1b[?1049l") > self.received.rfind(b"\x1b[?1049h")
        wraps = pyte.modes.DECAWM in self.screen.mode
        return on_first_screen and wraps and not self.screen.cursor.hidden and self.modes == self.modes_before

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def until(self, holds):
        """Follows the screen until `holds()` is true with no output on its way, and returns that value."""
        deadline = time.monotonic() + TIMEOUT / 4
        while time.monotonic() < deadline:
            if select.select([self.ours], [], [], 0.02)[0]:
                data = os.read(self.ours, 1 << 16)
                self.received += data
                self._stream.feed(data)
            elif value := holds():
                return value
        raise AssertionError(f"the screen stays at:\n{self.text}")
