"""What Pillow would pass over in silence: a cut file, lost depth, or a second picture."""

import re
import struct

from poolconv.formats.reader import check_no_second, unsupported
from poolconv.formats.source import Source

_GIF_HAS_COLOURS = 0x80
_AVIF_HEADER_BYTES = 4 << 20
_AVIF_DEEP, _AVIF_12_BITS = 0x40, 0x20
_BMP_OLD_HEADER = 12
_BMP_UNCOMPRESSED = (0, 3, 6)


def check(format: str, source: Source) -> None:
    size = source.spool()
    _CHECKS[format](source, size)


def _check_gif(source: Source, size: int) -> None:
    """Walk its blocks to the trailer."""

    def skip_colours(flags: int) -> None:
        source.take(3 * (2 << (flags & 7)) if flags & _GIF_HAS_COLOURS else 0)

    skip_colours(source.take(13)[10])
    while (kind := source.take(1)) != b";":
        if kind == b",":
            skip_colours(source.take(9)[8])
        if kind in b",!":
            source.take(1)
            while length := source.take(1)[0]:
                source.take(length)
    check_no_second(source, source.tell(), rb"GIF8[79]a", "GIF")


def _check_bmp(source: Source, size: int) -> None:
    head = source.peek(34).ljust(34, b"\0")
    length, start, header_bytes = struct.unpack_from("<I4xII", head, 2)
    if header_bytes == _BMP_OLD_HEADER:
        width, height, bits, compression = *struct.unpack_from("<HH2xH", head, 18), 0
    else:
        width, height, bits, compression = struct.unpack_from("<ii2xHI", head, 18)
    row_bytes = -(-width * bits // 32) * 4
    if compression in _BMP_UNCOMPRESSED and start + row_bytes * (abs(height) - 1) > size:
        raise EOFError
    check_no_second(source, length, rb"BM....\0\0\0\0", "BMP")


def _check_webp(source: Source, size: int) -> None:
    length = 8 + int.from_bytes(source.peek(8)[4:], "little")
    check_no_second(source, length, rb"RIFF....WEBP", "WebP")


def _check_avif(source: Source, size: int) -> None:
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
            return
        check_no_second(source, at := at + length, rb"....ftyp", "AVIF")


_CHECKS = {"gif": _check_gif, "bmp": _check_bmp, "webp": _check_webp, "avif": _check_avif}
