"""Reads and writes the .wisp format as docs/format.md has it, sharing no code with wisprof. For sound files only."""

import struct
import zlib
from collections import defaultdict, namedtuple

MAGIC = b"\x89WISP\r\n\x1a"
SYNC = b"\xf7wsp"
FIRST_STACK = 16

EVENT, SOURCE, THREAD, LABELS, IMAGE, FUNCTION, FRAME, STACK, PROPERTY, FINDING = range(1, 11)
MAPPING, JOIN, LOSS, MARKER, ARC, PROGRESS, SAMPLE, END = range(11, 19)
FILE, KERNEL, MODULE, BUILTIN, ANONYMOUS, UNKNOWN, BARE_KERNEL = range(7)
RETURN, THUMB = 1, 2

Image = namedtuple("Image", "kind path build_id size checksum machine word_size pid ranges contents")
Image.__new__.__defaults__ = (b"", 0, 0, 0, 0, 0, (), b"")
Frame = namedtuple("Frame", "image offset flags name", defaults=(0, None))


class _Cursor:
    def __init__(self, data):
        self.data = data
        self.at = 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def numbers(self, count):
        return tuple(self.number() for _ in range(count))

    def difference(self):
        value = self.number()
        return value >> 1 ^ -(value & 1)

    def blob(self):
        return self.take(self.number())

    def text(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(errors="surrogateescape")


def _blocks(data):
    """Yields (segment number, kind, first id, cursor)."""
    at, last = 16, None
    while at < len(data):
        size, segment, place = struct.unpack_from("<III", data, at + 4)
        payload = _Cursor(data[at + 24 : at + 24 + size])
        at += 24 + size
        while payload and (segment, place) != last:
            yield segment, payload.number(), payload.number(), _Cursor(payload.blob())
        last = segment, place


class Contents:
    """All that a recording says, with every id replaced by what it stands for. A stack is (ending, frames...)."""

    def __init__(self, path):
        self.properties, self.findings, self.samples = {}, {}, []
        self.entries = defaultdict(list)
        self.segments = 0
        current = None
        for segment, kind, first, block in _blocks(path.read_bytes()):
            if segment != current:
                current = segment
                self.segments += 1
                self._start_segment()
            special = {FRAME: self._frames, STACK: self._stacks, SAMPLE: self._samples}
            special.get(kind, lambda *both: self._sized(kind, *both))(first, block)
        self._start_segment()

    def _start_segment(self):
        for sample in self.samples:
            if isinstance(sample["join"], int):
                sample["join"] = self._tables[JOIN].get(sample["join"])
        self._tables = defaultdict(lambda: {0: None})
        self._tables[STACK] = {ending: (ending,) for ending in range(FIRST_STACK)}

    def _sized(self, kind, number, block):
        while block:
            entry = self._entry(kind, _Cursor(block.blob()))
            if kind < FRAME:
                self._tables[kind][number] = entry
            self.entries[kind].append(entry)
            number += 1

    def _entry(self, kind, entry):
        def an(table):
            return self._tables[table][entry.number()]

        if kind == PROPERTY:
            key = entry.text()
            self.properties[key] = entry.text()
        elif kind == FINDING:
            key = entry.text(), entry.number()
            self.findings[key] = entry.take(len(entry.data))
        elif kind == JOIN:
            join, outer = entry.numbers(2)
            self._tables[JOIN][join] = self._tables[STACK][outer] if outer else None
        elif kind == IMAGE:
            head = entry.number(), entry.text(), entry.blob(), *entry.numbers(5)
            return Image(*head, tuple(entry.numbers(3) for _ in range(entry.number())), entry.blob())
        references = {
            SOURCE: lambda: (an(EVENT),),
            FUNCTION: lambda: (an(IMAGE), *entry.numbers(2), entry.text()),
            MAPPING: lambda: (entry.number(), an(IMAGE)),
            LOSS: lambda: (entry.number(), an(SOURCE)),
            MARKER: lambda: (entry.number(), an(THREAD)),
            ARC: lambda: (an(SOURCE), an(THREAD), entry.number(), an(FRAME), an(FRAME)),
        }
        return (*references.get(kind, tuple)(), entry.take(len(entry.data) - entry.at))

    def _frames(self, number, block):
        while block:
            head = block.number()
            image, start, _, name, _ = self._tables[FUNCTION][head >> 2] or (
                self._tables[IMAGE][block.number()],
                0,
                0,
                None,
                b"",
            )
            self._tables[FRAME][number] = Frame(image, start + block.number(), head & 3, name)
            number += 1

    def _stacks(self, number, block):
        stacks, highest = self._tables[STACK], 0
        while block:
            head = block.number()
            parent = head >> 2
            for _ in range(head & 3 or block.number()):
                frame = block.number() or highest + 1
                highest = max(highest, frame)
                stacks[number] = (*stacks[parent], self._tables[FRAME][frame])
                parent, number = number, number + 1

    def _samples(self, step, block):
        plain = {0x2: "thread", 0x4: "cpu", 0x8: "weight", 0x10: "source", 0x20: "join", 0x80: "state"}
        plain.update({0x100: "labels", 0x200: "count"})
        fields = {**dict.fromkeys(plain.values(), 0), "stack": 0, "count": 1}
        time = interval = highest = 0
        while block:
            flags = block.number()
            if not flags & 0x400:
                interval += block.difference()
                time += interval * max(step, 1)
            if flags & 0x41:
                fields["stack"] = highest + (block.difference() if flags & 1 else 1)
                highest = max(highest, fields["stack"])
            for flag, name in plain.items():
                if flags & flag:
                    fields[name] = fields[name] + block.difference() if name == "weight" else block.number()
            sample = dict(fields, time=None if flags & 0x400 else time, waker=None)
            for name, table in dict(thread=THREAD, source=SOURCE, labels=LABELS, stack=STACK).items():
                sample[name] = self._tables[table][fields[name]]
            if flags & 0x800:
                thread, stack = _Cursor(block.blob()).numbers(2)
                sample["waker"] = self._tables[THREAD][thread], self._tables[STACK][stack]
            sample["snapshot"] = block.blob() if flags & 0x1000 else None
            self.samples.append(sample)

    @property
    def frames(self):
        return {frame for sample in self.samples for frame in sample["stack"][1:]}


def _number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _fields(*values):
    """Numbers, texts (str) and blobs (bytes)."""
    encoders = {int: _number, str: lambda text: text.encode() + b"\0", bytes: lambda blob: _number(len(blob)) + blob}
    return b"".join(encoders[type(value)](value) for value in values)


def _checked(data):
    return data + struct.pack("<I", zlib.crc32(data))


def _image(image):
    ranges = [value for code in image.ranges for value in code]
    return _fields(*image[:8], len(image.ranges), *ranges, image.contents)


def write(path, stacks):
    """Writes one sample for each stack, a list of unnamed frames with the root first. Each has a chunk of its own."""
    images = list(dict.fromkeys(frame.image for stack in stacks for frame in stack))
    payloads = [
        _fields(EVENT, 1, _fields(_fields("cpu-clock", 1)))
        + _fields(SOURCE, 1, _fields(_fields(1, "clock", "cpu-clock", 0, 0, 999)))
        + _fields(THREAD, 1, _fields(_fields(7, 7, "made", "made")))
        + _fields(IMAGE, 1, _fields(*map(_image, images)))
    ]
    used = 0
    for stack in stacks:
        frames = b"".join(_fields(frame.flags, images.index(frame.image) + 1, frame.offset) for frame in stack)
        run = _fields(0, len(stack), *range(used + 1, used + len(stack) + 1))
        sample = _fields(0x1B, 0, 2 * (FIRST_STACK + used + len(stack) - 1), 1, 2000, 1)
        payloads.append(_fields(FRAME, used + 1, frames, STACK, FIRST_STACK + used, run, SAMPLE, 0, sample))
        used += len(stack)
    payloads.append(_fields(END, 0, _fields(b"")))
    _write_chunks(path, payloads)


def _write_chunks(path, payloads):
    with open(path, "wb") as out:
        out.write(_checked(MAGIC + struct.pack("<HH", 1, 1)))
        for place, payload in enumerate(payloads):
            out.write(_checked(SYNC + struct.pack("<IIII", len(payload), 0, place, zlib.crc32(payload))) + payload)


def scribbled(data, chance):
    """A recording with a few bytes changed in many of its chunks, and good checksums. `chance` is a random.Random."""
    at, parts = 16, [data[:16]]
    while at < len(data):
        size, segment, place = struct.unpack_from("<III", data, at + 4)
        payload = bytearray(data[at + 24 : at + 24 + size])
        at += 24 + size
        for _ in range(chance.choice([0, 1, 3])):
            payload[chance.randrange(min(size, chance.choice([200, size])))] = chance.randrange(256)
        parts += [_checked(SYNC + struct.pack("<IIII", size, segment, place, zlib.crc32(payload))), payload]
    return b"".join(parts)


def write_many(path, image, functions, stacks):
    """Writes one sample for each stack, a tuple of (index in `functions`, offset in it) with the root first.

    A function is (start, size, name).
    """
    frames, nodes, samples, highest = {}, {}, [], 0
    for stack in stacks:
        node = 0
        for depth, (function, offset) in enumerate(stack, 1):
            frame = frames.setdefault((function + 1 << 2 | (depth < len(stack)), offset), len(frames) + 1)
            node = nodes.setdefault((node, frame), FIRST_STACK + len(nodes))
        samples.append(_fields(0x401, 2 * (node - highest) if node >= highest else 2 * (highest - node) - 1))
        highest = max(highest, node)
    samples[0] = _fields(0x41B) + samples[0][len(_fields(0x401)) :] + _fields(1, 2000, 1)
    payloads = [
        _fields(EVENT, 1, _fields(_fields("cpu-clock", 1)))
        + _fields(SOURCE, 1, _fields(_fields(1, "clock", "cpu-clock", 0, 1000, 0)))
        + _fields(THREAD, 1, _fields(_fields(7, 7, "made", "made")))
        + _fields(IMAGE, 1, _fields(_image(image)))
        + _fields(FUNCTION, 1, _fields(*(_fields(1, *function) for function in functions))),
        _fields(FRAME, 1, b"".join(_fields(*frame) for frame in frames)),
        _fields(STACK, FIRST_STACK, b"".join(_fields(parent << 2 | 1, frame) for parent, frame in nodes)),
        _fields(SAMPLE, 0, b"".join(samples)),
        _fields(END, 0, _fields(b"")),
    ]
    _write_chunks(path, payloads)
