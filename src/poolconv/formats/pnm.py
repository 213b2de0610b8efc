"""The Netpbm family. netpbmfile keeps the stored values, which Pillow rescales."""

import io
import math
from typing import IO

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.formats.picture import (
    UINT8,
    Array,
    Opened,
    Picture,
    Pixels,
    Source,
    corrupt,
    unsupported,
)
from poolconv.geometry import Shape
from poolconv.options import Options

_HEADER_BYTES = 4096
_TUPLE_TYPES = {2: "GRAYSCALE_ALPHA", 4: "RGB_ALPHA", 1: "GRAYSCALE", 3: "RGB"}


def read(source: Source, format: str, options: Options) -> list[Opened]:
    """A file may hold several pictures, one after another."""
    parts, start = [], 0
    while source.data[start : start + _HEADER_BYTES].strip():
        part, start = _one_picture(source, format, start)
        parts.append(part)
    if len(parts) == 1 or len({(p.shape, p.dtype, p.maxval, p.alpha) for p, _ in parts}) > 1:
        return parts

    def decode(frames: range, threads: int) -> Array:
        return np.concatenate([parts[number].decode(range(1), threads) for number in frames])

    return [Opened(parts[0].picture._replace(frames=len(parts)), decode)]


def _one_picture(source: Source, format: str, start: int) -> tuple[Opened, int]:
    from netpbmfile import NetpbmFile

    data, title = source.data, format.upper()
    header = NetpbmFile(io.BytesIO(data[start : start + _HEADER_BYTES]))
    shape, magic = Shape(header.height, header.width, header.depth), header.magicnumber
    bilevel, plain, real = magic in ("P1", "P4"), magic in ("P1", "P2", "P3"), magic in ("Pf", "PF")
    if not real and not 0 < header.maxval < 1 << 16:
        raise corrupt(title, f"its maxval is {header.maxval}")
    if magic == "P7" and header.tupltype.startswith("CMYK"):
        raise unsupported("CMYK PAM", "convert it to RGB")
    dtype = UINT8 if bilevel else header.dtype
    picture = Picture(
        format, shape, dtype.newbyteorder("="), alpha=header.tupltype.endswith("_ALPHA")
    )
    if not (bilevel or real) and header.maxval != picture.white:
        picture = picture._replace(maxval=header.maxval)

    first = start + header.dataoffset
    stored = (
        shape.height * -(-shape.width // 8) if magic == "P4" else math.prod(shape) * dtype.itemsize
    )
    if not plain and data[first - 1 : first + 1] == b"\r\n" and len(data) == first + stored + 1:
        first += 1  # A header written as Windows text.
    if first + (math.prod(shape) if plain else stored) > len(data):
        raise corrupt(title, "it is cut short")
    end = len(data) if plain else first + stored

    def decode(frames: range, threads: int) -> Array:
        if plain or bilevel:
            samples = NetpbmFile(
                io.BytesIO(data[start : start + header.dataoffset] + data[first:end])
            ).asarray()
        else:
            samples = np.frombuffer(data, dtype, math.prod(shape), first)
        samples = samples.reshape(1, *shape)
        if picture.maxval and samples.max() > picture.maxval:
            raise corrupt(title, f"it has values above its maxval of {picture.maxval}")
        return ~samples * np.uint8(255) if bilevel else samples[:, ::-1] if real else samples

    return Opened(
        picture.noting("1-bit samples read as 0 and 255") if bilevel else picture, decode
    ), end


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> list[str]:
    height, width, channels = picture.shape
    if picture.format == "pbm":
        stream.write(f"P4\n{width} {height}\n".encode())
        stream.writelines(pixels.bands(_bits))
        return []
    if picture.format == "pfm":
        stream.write(f"{'PF' if channels == 3 else 'Pf'}\n{width} {height}\n-1.0\n".encode())
        stream.writelines(row.astype("<f4").data for row in pixels.array()[0, ::-1])
        return []
    repeats = 3 if picture.format == "ppm" and channels == 1 else 1
    if picture.alpha or picture.format == "pam":
        fields = f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {picture.white}"
        stream.write(f"P7\n{fields}\nTUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n".encode())
    else:
        stream.write(
            f"P{5 if channels * repeats == 1 else 6}\n{width} {height}\n{picture.white}\n".encode()
        )

    def encode(band: Array) -> memoryview:
        band = band.repeat(repeats, axis=2) if repeats > 1 else band
        return band.astype(band.dtype.newbyteorder(">"), copy=False).data

    stream.writelines(pixels.bands(encode))
    return ["grey written as RGB"] if repeats > 1 else []


def _bits(band: Array) -> memoryview:
    black = band[:, :, 0] == 0
    if not (black | (band[:, :, 0] == 255)).all():
        raise PoolconvError("PBM holds only black and white, but the result has greys; write PGM")
    return np.packbits(black, axis=1).data
