"""Writing GIF, BMP, WebP and AVIF, as exactly as each allows."""

from collections.abc import Callable
from typing import IO, Any

import numpy as np
from PIL import Image

from poolconv.formats.picture import UINT8, Array, Picture, Pixels
from poolconv.formats.registry import FORMATS
from poolconv.options import Options

_BMP_RESOLUTION = slice(38, 46)
_AVIF_THREADS = 2  # Fixed, because the encoder's bytes depend on it.


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> list[str]:
    """Returns notes on what the format could not keep."""
    frames, notes = pixels.array(), []
    if picture.colours == 1 and FORMATS[picture.format].writes_grey_as_rgb(picture.alpha):
        frames = np.ascontiguousarray(frames[..., [0, 0, 0, 1][: 3 + picture.alpha]])
        notes.append("grey written as RGB")
    notes += _WRITERS[picture.format](stream, picture, frames, options)
    if options.quality and picture.format in ("webp", "avif"):
        notes.append(f"quality {options.quality} is lossy")
    return notes


def _image(frame: Array, palette: Array | None = None) -> Image.Image:
    image = Image.fromarray(frame[:, :, 0] if frame.shape[2] == 1 else frame)
    if palette is not None:
        image.putpalette(palette[:, :3].tobytes())
    return image


def _save(stream: IO[bytes], picture: Picture, images: list[Image.Image], **arguments: Any) -> None:
    if len(images) > 1:
        durations = [round(duration) for duration in picture.durations]
        arguments |= {"save_all": True, "append_images": images[1:], "duration": durations}
    images[0].save(stream, picture.format, icc_profile=picture.icc, **arguments)


def _webp(stream: IO[bytes], picture: Picture, frames: Array, options: Options) -> list[str]:
    import PIL.WebPImagePlugin  # noqa: F401  (Registers itself, so that Pillow loads no others.)

    lossless, small = options.quality is None, options.compression == "small"
    effort = 80 if small else 25  # What `quality` means when lossless.
    arguments = {"quality": options.quality or effort, "method": 1 if lossless and not small else 4}
    images = [_image(frame) for frame in frames]
    _save(
        stream, picture, images, lossless=lossless, exact=True, loop=picture.plays or 0, **arguments
    )
    return []


def _avif(stream: IO[bytes], picture: Picture, frames: Array, options: Options) -> list[str]:
    speed = 6 if options.compression == "small" else 9
    if options.quality is None and len(frames) == 1 and not picture.icc:
        from imagecodecs import avif_encode  # Pillow always passes through YUV, which rounds.

        samples = frames[0, :, :, 0] if frames.shape[3] == 1 else frames[0]
        stream.write(avif_encode(samples, 100, speed=speed, numthreads=_AVIF_THREADS))
        return []
    import PIL.AvifImagePlugin  # noqa: F401

    quality = options.quality or 100
    sampling = "4:4:4" if quality >= 90 else "4:2:0"
    images = [_image(frame) for frame in frames]
    _save(
        stream,
        picture,
        images,
        quality=quality,
        subsampling=sampling,
        speed=speed,
        max_threads=_AVIF_THREADS,
    )
    rounded = "AVIF with a profile or frames passes through YUV, which shifts colours slightly"
    return [rounded] * (options.quality is None)


def _bmp(stream: IO[bytes], picture: Picture, frames: Array, options: Options) -> list[str]:
    dpi = (picture.resolution and picture.resolution.dpi) or (0, 0)
    if picture.alpha:
        from imagecodecs import bmp_encode  # Pillow's header does not declare the alpha.

        data = bytearray(bmp_encode(frames[0]))
        data[_BMP_RESOLUTION] = np.rint(np.divide(dpi, 0.0254)).astype("<i4").tobytes()
        stream.write(data)
    else:
        _save(stream, picture, [_image(frames[0], picture.palette)], dpi=dpi)
    return []


def _gif(stream: IO[bytes], picture: Picture, frames: Array, options: Options) -> list[str]:
    notes: set[str] = set()
    images = []
    for frame in frames:
        indices, palette = (frame, picture.palette)
        if palette is None:
            indices, palette = _indexed(frame, picture.alpha, notes)
        images.append(_image(indices, palette))
        if palette.shape[1] == 4 and not palette[:, 3].all():
            images[-1].info["transparency"] = int(palette[:, 3].argmin())
    arguments = {"disposal": 2} if picture.alpha else {}
    if len(frames) > 1 and picture.plays != 1:
        arguments["loop"] = min(max((picture.plays or 0) - 1, 0), 0xFFFF)
    _save(stream, picture, images, optimize=False, interlace=False, **arguments)
    return sorted(notes)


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


_WRITERS: dict[str, Callable[[IO[bytes], Picture, Array, Options], list[str]]] = {
    "webp": _webp,
    "avif": _avif,
    "bmp": _bmp,
    "gif": _gif,
}
