"""Drawings as PNG and GIF, through Pillow."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby
from typing import IO

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from poolconv.views.figure.drawing import Box, Drawing, Group, Moment, Polyline, Raster, Rect, Text
from poolconv.views.figure.lettering import font, in_ascii
from poolconv.views.figure.marks import INKS, PAPER

_GIF_WIDTH = 1280
_FINER = 4  # Pillow's curves are jagged, so they are drawn this much larger, then reduced.
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_PICTURE_COLOURS = 200
_INK_LEVELS = 6
_NEAR_WHITE = 248


def write_png(drawing: Drawing, stream: IO[bytes]) -> None:
    _render(drawing, drawing.width).save(stream, "png", compress_level=3)


def write_gif(moments: Sequence[Moment], stream: IO[bytes]) -> None:
    scenes = (list(same) for _, same in groupby(moments, lambda moment: id(moment.backdrop)))
    frames = chain.from_iterable(map(_frames, scenes))
    durations = [moment.milliseconds for moment in moments]
    next(frames).save(
        stream, "gif", save_all=True, append_images=frames, duration=durations, loop=0
    )


def _frames(scene: Sequence[Moment]) -> Iterator[Image.Image]:
    """They share a backdrop and a palette, so that each need hold only what has changed."""
    drawing = scene[0].backdrop
    backdrop = _render(drawing, _GIF_WIDTH)

    def frame(moment: Moment) -> Image.Image:
        _Canvas(image := backdrop.copy(), _GIF_WIDTH / drawing.width).draw(moment.marks)
        return image

    palette = _palette([frame(scene[0]), frame(scene[-1])])
    for moment in scene:
        yield frame(moment).quantize(palette=palette, dither=Image.Dither.NONE)


def stretched(raster: Raster, size: tuple[int, int]) -> Image.Image:
    """Pixels that are large enough to be seen stay square."""
    image = Image.fromarray(raster.pixels)
    is_crisp = size[0] >= 2 * image.width
    return image.resize(size, Image.Resampling.NEAREST if is_crisp else Image.Resampling.HAMMING)


def _render(drawing: Drawing, width: int) -> Image.Image:
    zoom = width / drawing.width
    image = Image.new("RGB", (width, round(drawing.height * zoom)), PAPER)
    _Canvas(image, zoom).draw(drawing.content)
    return image


def _palette(images: Sequence[Image.Image]) -> Image.Image:
    """The pictures' colours, and each ink fading to white, for the edges of letters and marks."""
    pixels = np.concatenate([np.asarray(image)[::3, ::3] for image in images]).reshape(-1, 3)
    packed = np.pad(pixels[pixels.min(axis=1) < _NEAR_WHITE], ((0, 0), (0, 1))).view(np.uint32)
    distinct, counts = np.unique(packed, return_counts=True)
    # By the root of its area, or a large flat picture would leave no colours for a small scale.
    weighted = np.repeat(distinct, np.sqrt(counts).astype(int))
    shown = Image.fromarray(weighted.view(np.uint8).reshape(1, -1, 4)[:, :, :3])
    colours = np.reshape(shown.quantize(_PICTURE_COLOURS).getpalette() or [], (-1, 3))
    fades = [np.linspace(ImageColor.getrgb(ink), 255, _INK_LEVELS) for ink in INKS]
    entries = np.rint(np.concatenate([colours, *fades])).astype(np.uint8)
    entries[entries.min(axis=1) >= _NEAR_WHITE] = 255  # Else the paper could turn one of these.
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(entries, axis=0).tobytes())
    return palette


class _Canvas:
    def __init__(self, image: Image.Image, zoom: float) -> None:
        self._image, self._pen, self._zoom = image, ImageDraw.Draw(image), zoom

    def draw(self, group: Group) -> None:
        for item in group.walk():
            match item:
                case Rect():
                    self._rect(item)
                case Polyline():
                    self._line(item)
                case Text():
                    at = item.at[0] * self._zoom, round(item.baseline * self._zoom)
                    face = font(max(round(item.size * self._zoom), 1))
                    self._pen.text(at, in_ascii(item.text), item.fill, face, _ANCHORS[item.anchor])
                case Raster():
                    left, top, right, bottom = self._edges(item.box)
                    image = stretched(item, (right - left, bottom - top))
                    self._image.paste(image, (left, top), image if image.mode == "RGBA" else None)

    def _edges(self, box: Box) -> tuple[int, int, int, int]:
        sides = box.left, box.top, box.right, box.bottom
        left, top, right, bottom = (math.floor(side * self._zoom + 0.5) for side in sides)
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def _rect(self, rect: Rect) -> None:
        if rect.fill and rect.radius:
            self._rounded(rect.box, rect.radius, rect.fill, None)
        elif rect.fill:
            self._image.paste(rect.fill, self._edges(rect.box))
        if not rect.stroke:
            return
        outer = rect.box.inset(-rect.width / 2)
        if rect.radius:
            self._rounded(outer, rect.radius + rect.width / 2, rect.stroke, rect.width)
            return
        left, top, right, bottom = self._edges(outer)
        width = max(round(rect.width * self._zoom), 1)
        dash = max(round(rect.dash * self._zoom), 1) if rect.dash else right - left + bottom - top
        for x in range(left, right, 2 * dash):
            for y in top, bottom - width:
                self._image.paste(rect.stroke, (x, y, min(x + dash, right), y + width))
        for y in range(top, bottom, 2 * dash):
            for x in left, right - width:
                self._image.paste(rect.stroke, (x, y, x + width, min(y + dash, bottom)))

    def _rounded(self, box: Box, radius: float, colour: str, stroke: float | None) -> None:
        fine = self._zoom * _FINER

        def shape(pen: ImageDraw.ImageDraw, size: tuple[int, int]) -> None:
            edges, width = (0, 0, size[0] - 1, size[1] - 1), round((stroke or 0) * fine)
            pen.rounded_rectangle(edges, radius * fine, None if stroke else 255, 255, width)

        self._smooth(box, colour, shape)

    def _line(self, line: Polyline) -> None:
        xs, ys = zip(*line.points, strict=True)
        box = Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)).inset(-line.width)
        fine = self._zoom * _FINER
        points = [((x - box.left) * fine, (y - box.top) * fine) for x, y in line.points]
        width = round(line.width * fine)
        self._smooth(box, line.stroke, lambda pen, _: pen.line(points, 255, width, "curve"))

    def _smooth(
        self, box: Box, colour: str, shape: Callable[[ImageDraw.ImageDraw, tuple[int, int]], None]
    ) -> None:
        left, top, right, bottom = edges = self._edges(box)
        mask = Image.new("L", ((right - left) * _FINER, (bottom - top) * _FINER))
        shape(ImageDraw.Draw(mask), mask.size)
        self._image.paste(colour, edges, mask.reduce(_FINER))
