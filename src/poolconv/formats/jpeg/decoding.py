"""Decoding one JPEG. libjpeg warns of quirks and of damage alike, and only of the first that it
meets. So a picture that draws a warning has its quirks mended, and must then draw none."""

import io
from contextlib import suppress

import numpy as np
import simplejpeg

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import FrameHeader, Segment, Splitter
from poolconv.image.arrays import Array

_SPARE_BYTES = "spare bytes in the JPEG were passed over"
_SEQUENTIAL_FIELDS = b"\x00\x3f\x00"  # All 64 coefficients, with all their bits.
_PLAIN_JFIF = Segment(segments.JFIF, segments.JFIF_TAG + b"\1\1\0\0\1\0\1\0\0")


def decode(frame: FrameHeader, picture: Splitter, notes: list[str]) -> Array:
    with suppress(ValueError):
        return _strictly(frame, picture.data)
    found = Splitter.of(bytes(picture.data) + (b"" if picture.has_end else segments.END)).parts()
    if not (picture.has_end or frame.is_huffman) or not _is_complete(frame, found):
        raise EOFError  # Arithmetic codes give pixels wherever they are cut.
    if any(part.coded.strip(b"\xff") for part in found if part.marker != segments.SCAN):
        notes.append(_SPARE_BYTES)
    parts = [mended for part in found if (mended := _mended(frame, part))]
    data = _joined(parts)
    with suppress(ValueError):
        return _strictly(frame, data)
    if frame.is_huffman:
        from poolconv.formats.jpeg.scans import trimmed

        whole, data = data, _joined(list(trimmed(frame, parts)))
        if len(data) < len(whole):
            notes.append(_SPARE_BYTES)
    if _has_usual_sampling(data):
        return _strictly(frame, data)
    from PIL.JpegImagePlugin import JpegImageFile  # It sees no damage, but `trimmed` has looked.

    return np.atleast_3d(np.asarray(JpegImageFile(io.BytesIO(data))))


def _strictly(frame: FrameHeader, data: bytes | bytearray) -> Array:
    channels = len(frame.sampling)
    samples: Array = simplejpeg.decode_jpeg(data, segments.COLOUR_SPACES[channels], strict=True)
    return ~samples if channels == 4 else samples  # JPEG stores ink inverted.


def _has_usual_sampling(data: bytes) -> bool:
    """simplejpeg knows only the usual ways to subsample."""
    with suppress(ValueError, KeyError):
        return bool(simplejpeg.decode_jpeg_header(data))
    return False


def _is_complete(frame: FrameHeader, parts: list[Segment]) -> bool:
    """Whether the scans bring the last bit of each coefficient of each channel."""
    scans = [frame.scan(part.body) for part in parts if part.marker == segments.SCAN]
    done = {(c, k) for scan in scans if scan.is_last for c in scan.channels for k in scan.band}
    return len(done) == len(frame.sampling) * segments.COEFFICIENTS


def _mended(frame: FrameHeader, part: Segment) -> Segment | None:
    """The segment as the standard has it, or None if the pixels do not depend on it."""
    if part.marker == segments.SCAN:
        fields = part.body[-3:] if frame.is_progressive else _SEQUENTIAL_FIELDS
        return part._replace(body=part.body[:-3] + fields)
    if part.marker == segments.JFIF and part.body.startswith(segments.JFIF_TAG):
        return _PLAIN_JFIF  # Whatever its version, it says that the colours are YCbCr.
    if part.marker in segments.APPLICATIONS and part.marker != segments.ADOBE:
        return None
    return None if part.marker == segments.START[1] else part._replace(coded=b"")


def _joined(parts: list[Segment]) -> bytes:
    return b"".join([segments.START, *(part.pack() for part in parts), segments.END])
