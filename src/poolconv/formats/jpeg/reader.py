"""Reading JPEG: one picture with its extras, or several end to end."""

from collections.abc import Sequence

from poolconv.formats import exif
from poolconv.formats.end_to_end import EndToEndReader, Picture
from poolconv.formats.gaps import pass_gap
from poolconv.formats.jpeg.decoding import decode
from poolconv.formats.jpeg.metadata import Metadata
from poolconv.formats.jpeg.segments import COLOUR_SPACES, START, Splitter
from poolconv.formats.reader import TRAILING_DATA, Reader, corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8
from poolconv.image.frames import Frame, Series, WholeFrame
from poolconv.image.header import Header

_DCT_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_PIXELS_IN_A_BYTE = 512  # With Huffman codes, a block of 64 takes a bit at least.
_READ_BYTES = 128 << 10
# The start marker turns up by chance in a video, so there a usual first segment must follow it.
_SURE_START = (
    rb"\xff\xd8\xff(?:[\xe0-\xef]..(?:JFIF|Exif|AVI1|Adob|http|ICC_|MPF\0)"
    rb"|[\xc0\xc4\xdb\xfe][\0\1])"
)


class JpegReader(EndToEndReader):
    _last: "_Picture"

    def read_headers(self) -> Sequence[Series]:
        all_series = list(super().read_headers())
        if TRAILING_DATA in self.dropped and not self.source.is_pipe:
            from poolconv.formats.maps.jpeg_mask import with_appended_mask

            if masked := with_appended_mask(all_series[0], self.source):
                all_series[0] = masked
                self.dropped.remove(TRAILING_DATA)
        if all(series.header.shape.channels != 4 for series in all_series):
            return all_series
        from poolconv.formats.colour_spaces import as_rgb

        return [as_rgb(s, "CMYK") if s.header.shape.channels == 4 else s for s in all_series]

    def read_picture(self) -> Picture:
        self._last = _Picture(self)
        return self._last

    def has_another(self) -> bool:
        """A picture's own extras, such as a gain map or a motion photo's video, are passed over."""
        main, offset, passed = self._last.metadata, len(self._last.splitter.data), 0
        while gap := pass_gap(self, START, _SURE_START, may_mix=main.has_directory):
            splitter, offset = _splitter(self.source), offset + gap.length
            if not main.owns(Metadata(splitter), offset, passed, gap.has_data):
                self.source.put_back(bytes(splitter.data))
                return True
            self.source.put_back(splitter.finish())
            self.notes.append("the main picture of a multi-picture JPEG was read")
            offset, passed = offset + len(splitter.data), passed + 1
        return False


class _Picture(Picture):
    seekable = keeps_its_bytes = True

    def __init__(self, reader: Reader) -> None:
        self._reader, self.splitter = reader, _splitter(reader.source)
        self.metadata = metadata = Metadata(self.splitter)
        marker, precision, height, width, _, sampling = metadata.frame
        channels = len(sampling)
        if precision != 8 or marker not in _DCT_FRAMES or channels not in COLOUR_SPACES:
            raise unsupported(f"kind of JPEG: lossless, or {channels} channels of {precision} bits")
        reader.dropped |= metadata.dropped
        self.held_rows = height
        self.header = Header(
            "jpeg",
            Shape(height, width, channels),
            UINT8,
            icc=metadata.icc,
            resolution=metadata.resolution,
        ).oriented(exif.orientation(metadata.exif))

    def skip(self) -> None:
        """Takes in the whole picture. If its end is lost, the decoder will say what else is."""
        splitter, shape = self.splitter, self.header.shape
        self._reader.source.put_back(splitter.finish())
        if shape.pixels > _PIXELS_IN_A_BYTE * len(splitter.data) and self.metadata.frame.is_huffman:
            raise corrupt("JPEG", f"far too little data for {shape.width}x{shape.height} pixels")

    def frame(self, threads: int) -> Frame:
        if not self.splitter.is_finished:
            self.skip()
        return WholeFrame(lambda: decode(self.metadata.frame, self.splitter, self._reader.notes))


def _splitter(source: Source) -> Splitter:
    return Splitter(lambda: source.some(_READ_BYTES))
