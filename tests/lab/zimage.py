"""Unpacks a 32-bit ARM kernel on the host. Its own decompressor would take half of each emulated boot."""

import functools
import lzma
import struct
import zlib

TABLE_POINTER_AT = 0x38
SIZES_TAG = b"KLSZ"
XZ_MAGIC = b"\xfd7zXZ\0"

U_BOOT_MAGIC = 0x27051956
LINUX, ARM, KERNEL, UNCOMPRESSED = 5, 2, 2, 0


@functools.lru_cache(maxsize=None)
def as_u_boot_image(path, memory_start):
    """U-Boot's format is the one in which QEMU is told where to put a kernel."""
    packed = path.read_bytes()
    (table,) = struct.unpack_from("<I", packed, TABLE_POINTER_AT)
    tag, text_offset = struct.unpack_from("<4x4s8xI", packed, table)
    assert tag == SIZES_TAG, f"{path} does not say where it runs"
    # The first magic is the decompressor's own constant.
    start = packed.index(XZ_MAGIC, packed.index(XZ_MAGIC) + 1)
    image = lzma.LZMADecompressor().decompress(packed[start:])
    address = memory_start + text_offset

    def header(checksum):
        fields = (U_BOOT_MAGIC, checksum, 0, len(image), address, address, zlib.crc32(image))
        return struct.pack(">7I4B32x", *fields, LINUX, ARM, KERNEL, UNCOMPRESSED)

    return header(zlib.crc32(header(0))) + image
