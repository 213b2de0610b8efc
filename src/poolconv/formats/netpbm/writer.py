"""Writing Netpbm, in its raw forms."""

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.formats.writer import Writable, Writer, grey_as_rgb
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.runtime.files import rewritable

_TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


class NetpbmWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, options: Options) -> Header:
        return grey_as_rgb(header) if header.format == "ppm" and header.colours == 1 else header

    def write_series(self, series: Writable) -> None:
        header = series.header
        repeats = self.foresee(header, self.options).shape.channels // header.shape.channels

        def encode(band: Array) -> memoryview:
            band = band.repeat(repeats, axis=2) if repeats > 1 else band
            return band.astype(band.dtype.newbyteorder(">"), copy=False).data

        for _, bands in series.frames(_bits if header.format == "pbm" else encode):
            self.stream.write(_header_text(header, header.shape.channels * repeats).encode())
            self.stream.writelines(bands)
            self.stream.flush()


class PfmWriter(Writer):
    """Its rows go from the bottom up, so each band is put in its place."""

    def write_series(self, series: Writable) -> None:
        height, width, channels = series.header.shape
        for _, bands in series.frames(lambda band: band[::-1].astype("<f4")):
            with rewritable(self.stream) as file:
                file.write(f"{'PF' if channels == 3 else 'Pf'}\n{width} {height}\n-1.0\n".encode())
                at = end = file.tell() + height * series.header.row_bytes
                for band in bands:
                    file.seek(at := at - band.nbytes)
                    file.write(band.data)
                file.seek(end)
            self.stream.flush()


def _header_text(header: Header, channels: int) -> str:
    height, width, _ = header.shape
    if header.format == "pbm":
        return f"P4\n{width} {height}\n"
    if header.alpha or header.format == "pam":
        fields = f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {header.white}"
        return f"P7\n{fields}\nTUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n"
    return f"P{5 if channels == 1 else 6}\n{width} {height}\n{header.white}\n"


def _bits(band: Array) -> memoryview:
    black = band[:, :, 0] == 0
    if not (black | (band[:, :, 0] == 255)).all():
        raise PoolconvError("PBM holds only black and white, but the result has greys; write PGM")
    return np.packbits(black, axis=1).data
