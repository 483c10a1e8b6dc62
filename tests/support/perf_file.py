"""Writes perf.data files in any byte order, mode and packing, and walks the records of real ones."""

import ctypes
import struct
from dataclasses import dataclass

MMAP, LOST, COMM, FORK, SAMPLE, MMAP2, DEFERRED_CHAIN = 1, 2, 3, 7, 9, 10, 22
ATTRIBUTES, ROUND, TRACE, FEATURE, COMPRESSED, COMPRESSED_2 = 64, 68, 71, 80, 81, 83
OLD_FILE, OLD_SYMBOL, JOINED_CHAIN = 32770, 32771, 32775
BUILD_IDS, HOST, ARCH, SIMPLEPERF_FILES, SIMPLEPERF_FACTS = 2, 3, 6, 128, 129
IP, TID, TIME, CALLCHAIN, PERIOD, REGISTERS, STACK, IDENTIFIER = 1, 2, 4, 32, 256, 1 << 12, 1 << 13, 1 << 16
KERNEL_MODE, USER_MODE = 1, 2
USER_MARK, DEFERRED_MARK = 2**64 - 512, 2**64 - 640

HEADER_SIZE, PIPE_HEADER_SIZE, ATTRIBUTES_SIZE, DATA_AT = 104, 16, 96, 40
SAMPLE_ID_ALL_FLAG = 18
PID = 77


@dataclass(frozen=True)
class Event:
    """A software event: 0 is cpu-clock, and 2 page-faults. Its id is its place in the file, from 1."""

    config: int = 0
    fields: int = 0
    register_mask: int = 0


class Writer:
    def __init__(self, *events, order="<", word_size=8, arch="x86_64"):
        self.events = events or (Event(),)
        self.order = order
        self.word_size = word_size
        self.records = []
        self.features = {HOST: self.text("elsewhere"), ARCH: self.text(arch)}
        self.time = 1000

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def text(self, value):
        return self.pack("I", len(padded(value))) + padded(value)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def add_timed(self, kind, body, misc=0, time=None):
        self.time += 1000
        self.add(kind, body + self.pack("IIQQ", PID, PID, time or self.time, 1), misc)

    def name(self, name):
        self.add_timed(COMM, self.pack("II", PID, PID) + padded(name))

    def map(self, path, start, size, offset=0, time=None):
        self.add_timed(MMAP, self.pack("IIQQQ", PID, PID, start, size, offset) + padded(path), USER_MODE, time)

    def sample(self, ip, *callers, event=1, period=1000, time=None, tail=b""):
        self.time += 1000
        body = self.pack("QQIIQQ", event, ip, PID, PID, time or self.time, period)
        if self.events[event - 1].fields & CALLCHAIN:
            body += self.pack(f"{len(callers) + 3}Q", len(callers) + 2, USER_MARK, ip, *callers)
        self.add(SAMPLE, body + tail, USER_MODE)

    def build_id(self, path, digits):
        body = self.pack("i", -1) + bytes.fromhex(digits).ljust(24, b"\0") + padded(path)
        self.features[BUILD_IDS] = self.features.get(BUILD_IDS, b"") + self.record(0, body, USER_MODE)

    def symbols(self, path, *symbols):
        """simpleperf's list of (address, size, name), for a file whose addresses are its offsets."""
        entry = path.encode() + b"\0" + self.pack("IQI", 2, 0, len(symbols))
        entry += b"".join(self.pack("QI", start, size) + name.encode() + b"\0" for start, size, name in symbols)
        entry += self.pack("Q", 0)
        self.features[SIMPLEPERF_FILES] = self.features.get(SIMPLEPERF_FILES, b"") + self.pack("I", len(entry)) + entry

    def compress(self, kind=COMPRESSED, piece_size=100):
        """One zstd stream, in pieces so small that records straddle them."""
        packed = zstd(b"".join(self.records))
        self.records = []
        for start in range(0, len(packed), piece_size):
            piece = packed[start : start + piece_size]
            self.add(kind, piece if kind == COMPRESSED else self.pack("Q", len(piece)) + piece + bytes(-len(piece) % 8))

    def _attributes(self, event):
        byte, bit = divmod(SAMPLE_ID_ALL_FLAG, 8)
        flags = bytes(byte) + bytes([1 << (bit if self.order == "<" else 7 - bit)])
        fields = IDENTIFIER | IP | TID | TIME | PERIOD | event.fields
        start = self.pack("IIQQQQ", 1, ATTRIBUTES_SIZE, event.config, 1000, fields, 0) + flags
        return start.ljust(80, b"\0") + self.pack("QQ", event.register_mask, 0)

    def _magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def piped(self):
        parts = [self._magic(), self.pack("Q", PIPE_HEADER_SIZE)]
        for number, event in enumerate(self.events, 1):
            parts.append(self.record(ATTRIBUTES, self._attributes(event) + self.pack("Q", number)))
        parts += [self.record(FEATURE, self.pack("Q", bit) + body) for bit, body in self.features.items()]
        return b"".join(parts + self.records)

    def file(self):
        ids = b"".join(self.pack("Q", number + 1) for number in range(len(self.events)))
        events = b"".join(
            self._attributes(event) + self.pack("QQ", HEADER_SIZE + 8 * place, 8)
            for place, event in enumerate(self.events)
        )
        data = b"".join(self.records)
        events_at = HEADER_SIZE + len(ids)
        data_at = events_at + len(events)
        table, features = b"", b""
        for _, body in sorted(self.features.items()):
            table += self.pack("QQ", data_at + len(data) + 16 * len(self.features) + len(features), len(body))
            features += body
        bits, width = sum(1 << bit for bit in self.features), 8 * self.word_size
        bitmap = b"".join(self.pack("IQ"[width // 64], bits >> at & (2**width - 1)) for at in range(0, 256, width))
        sections = (events_at, len(events), data_at, len(data), 0, 0)
        header = self._magic() + self.pack("8Q", HEADER_SIZE, ATTRIBUTES_SIZE + 16, *sections) + bitmap
        return header + ids + events + data + table + features


def padded(text):
    data = text.encode()
    return data + bytes(8 - len(data) % 8)


def zstd(data):
    library = ctypes.CDLL("libzstd.so.1")
    room = ctypes.create_string_buffer(2 * len(data) + 64)
    size = library.ZSTD_compress(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), 1)
    return room.raw[:size]


def records(data):
    """Yields (type, offset, end) of each whole record of a little-endian file that has no traces."""
    at, size = PIPE_HEADER_SIZE, len(data)
    if struct.unpack_from("<Q", data, 8) != (PIPE_HEADER_SIZE,):
        at, size = struct.unpack_from("<QQ", data, DATA_AT)
    end = min(len(data), at + (size or len(data)))
    while at + 8 <= end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if size < 8 or at + size > end:
            return
        yield kind, at, at + size
        at += size


def count_samples(data):
    return sum(kind == SAMPLE for kind, _, _ in records(data))


def total_samples(report):
    return sum(event["samples"] for event in report["events"])
