"""Writing GIF, BMP, WebP and AVIF, as exactly as each allows."""

from abc import abstractmethod
from typing import Any

import numpy as np
from PIL import Image

from poolconv.formats.registry import FORMATS
from poolconv.formats.writer import Writable, Writer, whole_frames
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header
from poolconv.runtime.files import rewritable

_BMP_RESOLUTION = slice(38, 46)
_AVIF_THREADS = 2  # Fixed, because the encoder's bytes depend on it.


class PillowWriter(Writer):
    """These libraries take a file's frames only all at once."""

    def write_series(self, series: Writable) -> None:
        header, frames, self._durations = series.header, [], []
        as_rgb = header.colours == 1 and FORMATS[header.format].writes_grey_as_rgb(header.alpha)
        for duration, frame in whole_frames(series):
            frames.append(frame.take([0, 0, 0, 1][: 3 + header.alpha], 2) if as_rgb else frame)
            self._durations.append(round(duration or 0))
        if as_rgb:
            self.notes.append("grey written as RGB")
        with rewritable(self.stream) as self._file:  # Pillow may write past a stream's buffer.
            self._write_frames(header, frames)
        if self.options.quality and header.format in ("webp", "avif"):
            self.notes.append(f"quality {self.options.quality} is lossy")

    @abstractmethod
    def _write_frames(self, header: Header, frames: list[Array]) -> None: ...

    def _save(self, header: Header, images: list[Image.Image], **arguments: Any) -> None:
        if len(images) > 1:
            arguments |= {
                "save_all": True,
                "append_images": images[1:],
                "duration": self._durations,
            }
        images[0].save(self._file, header.format, icc_profile=header.icc, **arguments)


class WebpWriter(PillowWriter):
    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        import PIL.WebPImagePlugin  # noqa: F401  (Registers itself, so that Pillow loads no others.)

        lossless, small = self.options.quality is None, self.options.compression == "small"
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
    def _write_frames(self, header: Header, frames: list[Array]) -> None:
        quality, speed = self.options.quality, 6 if self.options.compression == "small" else 9
        if quality is None and len(frames) == 1 and not header.icc:
            from imagecodecs import avif_encode  # Pillow always passes through YUV, which rounds.

            samples = frames[0][:, :, 0] if frames[0].shape[2] == 1 else frames[0]
            self._file.write(avif_encode(samples, 100, speed=speed, numthreads=_AVIF_THREADS))
            return
        import PIL.AvifImagePlugin  # noqa: F401

        self._save(
            header,
            [_image(frame) for frame in frames],
            quality=quality or 100,
            subsampling="4:4:4" if (quality or 100) >= 90 else "4:2:0",
            speed=speed,
            max_threads=_AVIF_THREADS,
        )
        if quality is None:
            self.notes.append(
                "AVIF with a profile or frames passes through YUV, which shifts colours slightly"
            )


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
            arguments["loop"] = min(max((header.plays or 0) - 1, 0), 0xFFFF)
        self._save(header, images, optimize=False, interlace=False, **arguments)
        self.notes += sorted(notes)


def _image(frame: Array, palette: Array | None = None) -> Image.Image:
    image = Image.fromarray(frame[:, :, 0] if frame.shape[2] == 1 else frame)
    if palette is not None:
        image.putpalette(palette[:, :3].tobytes())
    return image


def _indexed(frame: Array, alpha: bool, notes: set[str]) -> tuple[Array, Array]:
    """Indices and a palette: exact if the colours fit. With alpha, index 0 is transparent."""
    rgb = np.broadcast_to(frame[:, :, : frame.shape[2] - alpha], (*frame.shape[:2], 3))
    hidden = frame[:, :, -1] < 128 if alpha else np.zeros(frame.shape[:2], bool)
    if alpha and (frame[:, :, -1] != 255 * ~hidden).any():
        notes.add("partial transparency rounded to all or none, as GIF needs")
    some_visible = rgb[np.unravel_index(hidden.argmin(), hidden.shape)]
    image = Image.fromarray(np.where(hidden[:, :, None], some_visible, rgb))
    if counted := image.getcolors(256 - alpha):
        colours = np.array(sorted(colour for _, colour in counted), UINT8)
        places = np.array([1 << 16, 1 << 8, 1], np.int32)
        indices = np.searchsorted(colours @ places, np.asarray(image) @ places).astype(UINT8)
    else:
        notes.add("colours reduced to the 256 that GIF holds")
        reduced = image.quantize(256 - alpha, Image.Quantize.FASTOCTREE)
        indices, colours = np.array(reduced), np.array(reduced.getpalette(), UINT8).reshape(-1, 3)
    if alpha:
        indices = (indices + 1) * ~hidden
        colours = np.pad(
            np.pad(colours[:255], ((0, 0), (0, 1)), constant_values=255), ((1, 0), (0, 0))
        )
    return indices[:, :, None], colours
