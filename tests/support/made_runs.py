"""Writes recordings whose samples a test chooses, function by function."""

import struct
import zlib

from support import wisp_file as wisp
from support.wisp_file import _checked, _fields, _image

MILLISECOND = 1_000_000
STACK_THREAD_WEIGHT_SOURCE_COUNT_TIMELESS = 0x61B


def write(path, samples, image="app", build=None, event="cpu-clock", target="./app", exit="0", lost=0, host=""):
    """`samples` maps a function to a count, or to (count, weight of each). A number for a name is an address.

    Each file is of a build of its own, unless `build` names one.
    """
    build = build or str(path).encode()
    properties = {"target": target, "host": host, **({} if exit is None else {"exit": exit})}
    payload = (
        _fields(wisp.EVENT, 1, _fields(_fields(event, int("clock" in event))))
        + _fields(wisp.SOURCE, 1, _fields(_fields(1, "clock", event, 0, 0, 999)))
        + _fields(wisp.THREAD, 1, _fields(_fields(7, 7, image, image)))
        + _fields(wisp.IMAGE, 1, _fields(_image(wisp.Image(wisp.FILE, f"/made/{image}", build))))
        + _fields(wisp.PROPERTY, 0, _fields(*(_fields(*both) for both in properties.items())))
        + _fields(wisp.LOSS, 0, _fields(_fields(0, 0, 0, lost, 0)))
    )
    for number, (name, amount) in enumerate(samples.items(), 1):
        count, weight = amount if isinstance(amount, tuple) else (amount, MILLISECOND)
        start, symbol = (name, "") if isinstance(name, int) else (16 * number, name)
        stack = wisp.FIRST_STACK + number - 1
        function = _fields(1, start, 16) + symbol.encode(errors="surrogateescape") + b"\0"
        sample = _fields(STACK_THREAD_WEIGHT_SOURCE_COUNT_TIMELESS, 2 * stack, 1, 2 * count * weight, 1, count)
        payload += _fields(wisp.FUNCTION, number, _fields(function), wisp.FRAME, number, _fields(number << 2, 0))
        payload += _fields(wisp.STACK, stack, _fields(1, number), wisp.SAMPLE, 0, sample)
    payload += _fields(wisp.END, 0, _fields(b""))

    path.parent.mkdir(exist_ok=True)
    chunk = _checked(wisp.SYNC + struct.pack("<IIII", len(payload), 0, 0, zlib.crc32(payload))) + payload
    path.write_bytes(_checked(wisp.MAGIC + struct.pack("<HH", 1, 1)) + chunk)
    return path
