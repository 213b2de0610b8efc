"""Decoding one JPEG. libjpeg warns of quirks and of damage alike, and only of the first that it
meets. So a picture that draws a warning has its quirks mended, and must then draw none.

Only simplejpeg passes the warnings on. Where it is not installed, the pixels show whether rows are
missing, and other damage goes unseen.
"""

from contextlib import suppress

import numpy as np

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import FrameHeader, Segment, Splitter
from poolconv.image.arrays import Array

try:
    import simplejpeg
except ImportError:
    simplejpeg = None

_SPARE_BYTES = "spare bytes in the JPEG were passed over"
_SEQUENTIAL_FIELDS = b"\x00\x3f\x00"  # All 64 coefficients, with all their bits.
_PLAIN_JFIF = Segment(segments.JFIF, segments.JFIF_TAG + b"\1\1\0\0\1\0\1\0\0")
_LUMA, _MID_GREY = (0.299, 0.587, 0.114), 128
_FILLER = bytes(range(1, 255))


def decode(frame: FrameHeader, picture: Splitter, notes: list[str]) -> Array:
    samples = _stored_samples(frame, picture, notes)
    return ~samples if samples.shape[2] == 4 else samples  # JPEG stores ink inverted.


def _stored_samples(frame: FrameHeader, picture: Splitter, notes: list[str]) -> Array:
    if picture.has_end:
        with suppress(ValueError):
            return (_strictly if simplejpeg else _if_rows_are_whole)(frame, picture.data)
    found = Splitter.of(bytes(picture.data) + (b"" if picture.has_end else segments.END)).parts()
    if not (picture.has_end or frame.is_huffman) or not _is_complete(frame, found):
        raise EOFError  # Arithmetic codes give pixels wherever they are cut.
    if any(part.coded.strip(b"\xff") for part in found if part.marker != segments.SCAN):
        notes.append(_SPARE_BYTES)
    parts = [mended for part in found if (mended := _mended(frame, part))]
    data = _joined(parts)
    if simplejpeg:
        with suppress(ValueError):
            return _strictly(frame, data)
    if frame.is_huffman:
        from poolconv.formats.jpeg.scans import trimmed

        whole, data = data, _joined(list(trimmed(frame, parts)))
        if len(data) < len(whole):
            notes.append(_SPARE_BYTES)
    return (_strictly if _has_strict_decoder(data) else _leniently)(frame, data)


def _strictly(frame: FrameHeader, data: bytes | bytearray) -> Array:
    """Raises `ValueError` if libjpeg warns."""
    colour_space = segments.COLOUR_SPACES[len(frame.sampling)]
    samples: Array = simplejpeg.decode_jpeg(data, colour_space, strict=True)
    return samples


def _has_strict_decoder(data: bytes) -> bool:
    """simplejpeg knows only the usual ways to subsample."""
    with suppress(ValueError, KeyError):
        return bool(simplejpeg and simplejpeg.decode_jpeg_header(data))
    return False


def _leniently(frame: FrameHeader, data: bytes | bytearray) -> Array:
    from imagecodecs import jpeg8_decode

    colour_space = segments.COLOUR_SPACES[len(frame.sampling)]
    return np.atleast_3d(jpeg8_decode(data, outcolorspace=colour_space))


def _if_rows_are_whole(frame: FrameHeader, data: bytes | bytearray) -> Array:
    """Raises `ValueError` if some rows may be missing.

    libjpeg makes such rows mid-grey. A progressive picture has them from its earlier scans instead,
    and gives itself away by changing when more bytes are added to its last scan.
    """
    samples = _leniently(frame, data)
    last_block = samples[(frame.height - 1) // 8 * 8 :, (frame.width - 1) // 8 * 8 :, :3]
    luma = last_block @ _LUMA if last_block.shape[2] == 3 else last_block.astype(float)
    if (abs(luma - _MID_GREY) < 1).all() or data.endswith(bytes(4) + segments.END):
        raise ValueError("it ends in a grey block, or in zeros")
    if frame.is_progressive:
        longer = data[: -len(segments.END)] + _FILLER + segments.END
        if not np.array_equal(samples, _leniently(frame, longer)):
            raise ValueError("its last scan is short")
    return samples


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
