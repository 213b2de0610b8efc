"""What Pillow would pass over in silence: a cut file, lost depth, or a second picture."""

import re
import struct

from poolconv.formats.reader import TRAILING_DATA, check_no_second, corrupt, unsupported
from poolconv.formats.source import Source

_AVIF_HEADER_BYTES = 4 << 20
_AVIF_DEEP, _AVIF_12_BITS = 0x40, 0x20
_WEBP_LONGEST_SIDE = 1 << 14
_BMP_OLD_HEADER, _BMP_V5_HEADER = 12, 124
_BMP_COLOUR_SPACE = slice(70, 74)  # "MBED" or "LINK", backwards, if there is a profile.
_BMP_UNCOMPRESSED = (0, 3, 6)


def check(format: str, source: Source) -> set[str]:
    """Returns the names of what it found that is not carried."""
    return _CHECKS[format](source, source.spool())


def check_end(source: Source, end: int, magic: bytes, title: str) -> set[str]:
    check_no_second(source, end, magic, title)
    return {TRAILING_DATA} if end and source.peek(1) else set()


def _check_bmp(source: Source, size: int) -> set[str]:
    head = source.peek(_BMP_V5_HEADER).ljust(_BMP_V5_HEADER, b"\0")
    length, start, header_bytes = struct.unpack_from("<I4xII", head, 2)
    if header_bytes == _BMP_OLD_HEADER:
        width, height, bits, compression = *struct.unpack_from("<HH2xH", head, 18), 0
    else:
        width, height, bits, compression = struct.unpack_from("<ii2xHI", head, 18)
    row_bytes = -(-width * bits // 32) * 4
    if compression in _BMP_UNCOMPRESSED and start + row_bytes * (abs(height) - 1) > size:
        raise EOFError
    has_profile = header_bytes >= _BMP_V5_HEADER and head[_BMP_COLOUR_SPACE] in (b"DEBM", b"KNIL")
    check_no_second(source, length, rb"BM....\0\0\0\0", "BMP")
    return {"a colour profile"} if has_profile else set()


def _check_webp(source: Source, size: int) -> set[str]:
    head = source.peek(30)
    length = 8 + int.from_bytes(head[4:8], "little")
    canvas = [1 + int.from_bytes(head[at : at + 3], "little") for at in (24, 27)]
    if head[12:16] == b"VP8X" and max(canvas) > _WEBP_LONGEST_SIDE:
        raise corrupt("WebP", "its {}x{} canvas is larger than any frame can be".format(*canvas))
    return check_end(source, length, rb"RIFF....WEBP", "WebP")


def _check_avif(source: Source, size: int) -> set[str]:
    boxes = source.read(_AVIF_HEADER_BYTES).partition(b"mdat")[0]
    for flags in re.findall(rb"\0\0\0.av1C\x81.(.)", boxes, re.DOTALL):
        if flags[0] & _AVIF_DEEP:
            bits = 12 if flags[0] & _AVIF_12_BITS else 10
            raise unsupported(f"{bits}-bit AVIF", "convert it to a 16-bit PNG or TIFF")
    at = 0
    while at + 8 <= size:
        source.seek(at)
        length = int.from_bytes(source.take(4))
        if length < 8:  # To the end of the file, or larger than any picture.
            break
        check_no_second(source, at := at + length, rb"....ftyp", "AVIF")
    return set()


_CHECKS = {"bmp": _check_bmp, "webp": _check_webp, "avif": _check_avif}
