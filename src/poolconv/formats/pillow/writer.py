"""Writing GIF, BMP, WebP and AVIF, as exactly as each allows."""

import io
from abc import abstractmethod
from typing import Any

import numpy as np
import PIL.Image

from poolconv.errors import PoolconvError
from poolconv.formats.pillow import avif_boxes
from poolconv.formats.pillow.reader import open_image
from poolconv.formats.registry import Format
from poolconv.formats.writer import DEFAULT_DURATION, Writer
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.options import Options
from poolconv.runtime.threads import interruptibly

_BMP_RESOLUTION = slice(38, 46)
_HIDDEN_COLOURS = "the colours of transparent pixels are not kept"
_AVIF_THREADS = 2  # Fixed, because the encoder's bytes depend on it.


class PillowWriter(Writer):
    """These libraries take a file's frames only all at once."""

    tick = 1  # The milliseconds in which it counts time.
    most_ticks = most_plays = (1 << 31) - 1
    has_quality = False  # Whether it can be lossy. Such an encoder also drops opaque alpha.

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        header = super().foresee(header, format, options)
        if options.quality and cls.has_quality:
            header = header.noting(f"quality {options.quality} is lossy")
        if header.is_animation and (header.plays or 0) > cls.most_plays:
            note = f"{format.title} plays at most {cls.most_plays} times"
            header = header.noting(note, plays=cls.most_plays)
        return header

    def write_image(self, image: Image) -> None:
        header, frames, durations = self.foresee(image.header, self.format, self.options), [], []
        as_rgb = header.shape != image.header.shape
        for duration, bands in image.bands(lambda band: band, self.threads):
            frame = np.concatenate(list(bands))
            frames.append(frame.take([0, 0, 0, 1][: 3 + header.alpha], 2) if as_rgb else frame)
            durations.append(DEFAULT_DURATION if duration is None else duration)
        self._durations = self._in_ticks(durations) if len(frames) > 1 else []
        self._file = io.BytesIO()  # Given a real file, Pillow can miss that the disk is full.
        try:
            interruptibly(lambda: self._write_frames(header, frames))
        except (PoolconvError, MemoryError):
            raise
        except Exception as error:  # The encoders have many ways to say that memory ran out.
            raise PoolconvError(
                f"the {self.format.title} encoder failed, perhaps for lack of memory "
                f"({' '.join(str(error).split())}); write PNG or TIFF"
            ) from error
        if len(frames) > 1 or (header.alpha and self.has_quality):
            self._look_back(header, len(frames))
        self.stream.write(self._file.getvalue())

    def _in_ticks(self, durations: list[float]) -> list[int]:
        """It is each frame's end that is rounded, so that errors do not add up."""
        ends = np.rint(np.cumsum(durations) / self.tick)
        held = np.diff(ends, prepend=0).clip(max=self.most_ticks) * self.tick
        if max(durations) > (longest := self.most_ticks * self.tick):
            self.notes.append(f"frame times cut to {longest} ms")
        elif not np.allclose(held, durations):
            self.notes.append(f"frame times rounded to {self.tick} ms, keeping the total")
        return [int(duration) for duration in held]

    def _look_back(self, header: Header, frames: int) -> None:
        """The encoders merge equal frames and leave out opaque alpha, and do not say so."""
        self._file.seek(0)
        written = open_image(self._file, self.format)
        self.revised = header._replace(frames=written.n_frames)
        if written.n_frames < frames:
            self.notes.append(f"equal neighbours merged: {frames} frames became {written.n_frames}")
        if header.alpha and written.mode == "RGB":
            self.notes.append("alpha left out, since all is opaque")
            self.revised = self.revised._replace(shape=header.shape._replace(channels=3))

    @abstractmethod
    def _write_frames(self, header: Header, frames: list[Array]) -> None: ...

    def _save(self, header: Header, images: list[PIL.Image.Image], **arguments: Any) -> None:
        if len(images) > 1:
            arguments |= {
                "save_all": True,
                "append_images": images[1:],
                "duration": self._durations,
            }
        images[0].save(self._file, self.format.name, icc_profile=header.icc, **arguments)


class WebpWriter(PillowWriter):
    most_ticks, most_plays, has_quality = 0xFFFFFF, 0xFFFF, True

    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        import PIL.WebPImagePlugin  # noqa: F401  (Registers itself, so that Pillow loads no others.)

        lossless, small = self.options.quality is None, self.options.compression == "small"
        if header.alpha and len(frames) > 1 and any(map(_hides_colours, frames)):
            self.notes.append(_HIDDEN_COLOURS)
        effort = 80 if small else 25  # What `quality` means when lossless.
        self._save(
            header,
            [_image(frame) for frame in frames],
            lossless=lossless,
            exact=True,
            loop=header.plays or 0,
            quality=self.options.quality or effort,
            method=1 if lossless and not small else 4,
        )


class AvifWriter(PillowWriter):
    has_quality = True

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        header = super().foresee(header, format, options)
        if options.quality is None and (header.frame_count > 1 or header.icc):
            return header.noting(
                "AVIF with a profile or frames passes through YUV, which shifts colours slightly"
            )
        return header

    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        quality, speed = self.options.quality, 6 if self.options.compression == "small" else 9
        if quality is None and len(frames) == 1 and not header.icc:
            from imagecodecs import avif_encode  # Pillow always passes through YUV, which rounds.

            samples = frames[0][:, :, 0] if frames[0].shape[2] == 1 else frames[0]
            self._file.write(avif_encode(samples, 100, speed=speed, numthreads=_AVIF_THREADS))
            return
        import PIL.AvifImagePlugin  # noqa: F401

        chroma = "4:4:4" if (quality or 100) >= 90 else "4:2:0"
        self._save(
            header,
            [_image(frame) for frame in frames],
            quality=quality or 100,
            subsampling="4:0:0" if header.shape.channels == 1 else chroma,
            speed=speed,
            max_threads=_AVIF_THREADS,
        )
        if len(frames) > 1:
            self._file.seek(0)
            avif_boxes.settle(data := bytearray(self._file.read()), header.plays or 0)
            self._file.seek(0)
            self._file.write(data)


class BmpWriter(PillowWriter):
    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        dpi = (header.resolution and header.resolution.dpi) or (0, 0)
        if header.alpha:
            from imagecodecs import bmp_encode  # Pillow's header does not declare the alpha.

            data = bytearray(bmp_encode(frames[0]))
            data[_BMP_RESOLUTION] = np.rint(np.divide(dpi, 0.0254)).astype("<i4").tobytes()
            self._file.write(data)
        else:
            self._save(header, [_image(frames[0], header.palette)], dpi=dpi)


class GifWriter(PillowWriter):
    tick, most_ticks = 10, 0xFFFF
    most_plays = 1 + 0xFFFF  # It counts the repeats.

    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        notes: set[str] = set()
        images = []
        for frame in frames:
            indices, palette = frame, header.palette
            if palette is None:
                indices, palette = _indexed(frame, header.alpha, notes)
            images.append(_image(indices, palette))
            if palette.shape[1] == 4 and not palette[:, 3].all():
                images[-1].info["transparency"] = int(palette[:, 3].argmin())
        arguments = {"disposal": 2} if header.alpha else {}
        if len(frames) > 1 and header.plays != 1:
            arguments["loop"] = max((header.plays or 0) - 1, 0)
        try:
            self._save(header, images, optimize=False, interlace=False, **arguments)
        except OverflowError:
            raise PoolconvError(
                "equal frames merge into one that lasts longer than GIF allows; write WebP"
            ) from None
        self.notes += sorted(notes)


def _image(frame: Array, palette: Array | None = None) -> PIL.Image.Image:
    image = PIL.Image.fromarray(frame[:, :, 0] if frame.shape[2] == 1 else frame)
    if palette is not None:
        image.putpalette(palette[:, :3].tobytes())
    return image


def _hides_colours(frame: Array) -> bool:
    return bool(frame[frame[:, :, -1] == 0].any())


def _indexed(frame: Array, alpha: bool, notes: set[str]) -> tuple[Array, Array]:
    """Indices and a palette: exact if the colours fit. With alpha, index 0 is transparent."""
    rgb = np.broadcast_to(frame[:, :, : frame.shape[2] - alpha], (*frame.shape[:2], 3))
    hidden = frame[:, :, -1] < 128 if alpha else np.zeros(frame.shape[:2], bool)
    if alpha and (frame[:, :, -1] != 255 * ~hidden).any():
        notes.add("partial transparency rounded to all or none, as GIF needs")
    if alpha and _hides_colours(frame):
        notes.add(_HIDDEN_COLOURS)
    some_visible = rgb[np.unravel_index(hidden.argmin(), hidden.shape)]
    image = PIL.Image.fromarray(np.where(hidden[:, :, None], some_visible, rgb))
    if counted := image.getcolors(256 - alpha):
        colours = np.array(sorted(colour for _, colour in counted), UINT8)
        places = np.array([1 << 16, 1 << 8, 1], np.int32)
        indices = np.searchsorted(colours @ places, np.asarray(image) @ places).astype(UINT8)
    else:
        notes.add("colours reduced to the 256 that GIF holds")
        reduced = image.quantize(256 - alpha, PIL.Image.Quantize.FASTOCTREE)
        indices, colours = np.array(reduced), np.array(reduced.getpalette(), UINT8).reshape(-1, 3)
    if alpha:
        indices = (indices + 1) * ~hidden
        colours = np.pad(
            np.pad(colours[:255], ((0, 0), (0, 1)), constant_values=255), ((1, 0), (0, 0))
        )
    return indices[:, :, None], colours
