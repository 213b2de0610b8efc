"""Animated PNG. Each frame is decoded as a plain PNG and laid on the canvas here, because both
Pillow and imagecodecs thin out the alpha of a frame that is blended over another."""

import struct

import numpy as np
from imagecodecs import png_decode

from poolconv.formats.picture import Array, Opened, Picture, corrupt
from poolconv.formats.png_chunks import FRAME, Chunk, plain_png

_CLEAR, _RESTORE = 1, 2


def animation(picture: Picture, chunks: list[Chunk]) -> Opened:
    tables = [chunk for chunk in chunks if chunk.kind in (b"PLTE", b"tRNS")]
    controls: list[tuple[int, ...]] = []
    bodies: list[list[memoryview]] = []
    for chunk in chunks:
        if chunk.kind == b"acTL":
            count, plays = struct.unpack(">II", chunk.body)
        elif chunk.kind == b"fcTL":
            controls.append(FRAME.unpack(chunk.body)[1:])
            bodies.append([])
        elif chunk.kind in (b"IDAT", b"fdAT") and bodies:  # Before that is a still for old viewers.
            chunk.check()
            bodies[-1].append(chunk.body[4:] if chunk.kind == b"fdAT" else chunk.body)
    if count != len(controls):
        raise corrupt("PNG", f"it promises {count} frames and has {len(controls)}")
    durations = [1000 * delay / (unit or 100) for *_, delay, unit, _, _ in controls]
    picture = picture._replace(frames=count, plays=plays, durations=durations)

    def decode(frames: range, threads: int) -> Array:
        result = np.empty((len(frames), *picture.shape), picture.dtype)
        canvas = np.zeros(picture.shape, picture.dtype)
        for number in range(frames.stop):
            width, height, left, top, _, _, dispose, blend = controls[number]
            region = canvas[top : top + height, left : left + width]
            if region.shape[:2] != (height, width):
                raise corrupt("PNG", f"frame {number} lies outside the picture")
            still = plain_png(chunks[0], width, height, b"".join(bodies[number]), *tables)
            frame = np.atleast_3d(png_decode(still))
            before = region.copy()
            region[...] = _over(frame, region, picture.white) if blend and picture.alpha else frame
            if number in frames:
                result[number - frames.start] = canvas
            if dispose in (_CLEAR, _RESTORE):
                region[...] = before if dispose == _RESTORE else 0
        return result

    return Opened(picture, decode)


def _over(front: Array, back: Array, opaque: float) -> Array:
    near = front[:, :, -1:] / opaque
    far = back[:, :, -1:] / opaque * (1 - near)
    cover = near + far
    colours = (front[:, :, :-1] * near + back[:, :, :-1] * far) / np.where(cover > 0, cover, 1)
    blended: Array = np.rint(np.concatenate([colours, cover * opaque], axis=2))
    return blended
