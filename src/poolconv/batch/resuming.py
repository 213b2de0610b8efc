"""Making sure that a batch is resumed as it was begun, by doing one finished file again."""

import os
from collections.abc import Callable, Iterator, Sequence
from filecmp import cmp
from itertools import zip_longest
from tempfile import TemporaryDirectory

import numpy as np

from poolconv.batch.discovery import Entry
from poolconv.errors import PoolconvError
from poolconv.formats.npy import count_axes
from poolconv.image.arrays import Array
from poolconv.image.layouts import layout_of_result
from poolconv.inputs import Input
from poolconv.options import Options
from poolconv.output.report import Report
from poolconv.runtime.names import is_finished

_WAY_OUT = "resume with the same command, name another folder with -o, or use --overwrite"
_FLOAT_NOISE = 1e-5  # Another machine or version may add the same terms in another order.


def spot_checks(entries: Sequence[Entry]) -> list[Entry]:
    """Finished entries to try: one of typical size, then larger ones, which are seldom blank."""
    finished = [entry for entry in entries if is_finished(entry.output)]
    finished.sort(key=lambda entry: os.path.getsize(entry.output))
    last = len(finished) - 1
    places = sorted({last // 2, last * 3 // 4, last}) if finished else []
    return [finished[place] for place in places]


def check_unchanged(
    entries: Sequence[Entry], redo: Callable[[Entry], Report], options: Options
) -> None:
    """Fail unless `redo` gives what these outputs hold. The first that is not blank decides."""
    errors = []
    for source, output in entries:
        with TemporaryDirectory(prefix="poolconv-") as folder:
            again = os.path.join(folder, os.path.basename(output))
            if error := redo(Entry(source, again)).error:
                errors.append(error)
                continue
            layout = layout_of_result(options.layout, count_axes(again))
            reading = Options(layout=layout, max_pixels=options.max_pixels)
            if not _hold_the_same(output, again, reading, bool(options.levels)):
                raise PoolconvError(
                    f"{output} is not what this command makes of {source}; {_WAY_OUT}"
                )
            if not _is_blank(again, reading):
                return
    if errors and len(errors) == len(entries):
        raise PoolconvError(
            f"no finished file can be done again, to check that the steps are the same: {errors[0]}"
        )


def _hold_the_same(old: str, new: str, options: Options, is_pyramid: bool) -> bool:
    """Samples count, not bytes, which change with the compression and the encoder's version."""
    if os.path.isdir(new):  # A store's metadata has its levels, and the last tells their method.
        if not cmp(os.path.join(old, "zarr.json"), os.path.join(new, "zarr.json"), shallow=False):
            return False
        last = max(filter(str.isdecimal, os.listdir(new)), key=int)
        old, new = os.path.join(old, last), os.path.join(new, last)
    elif cmp(old, new, shallow=False):
        return True
    elif is_pyramid:  # Its reduced levels cannot be read.
        return False
    try:
        pairs = zip_longest(_bands(old, options), _bands(new, options))
        return all(a is not None and b is not None and _agree(a, b) for a, b in pairs)
    except PoolconvError:
        return False


def _agree(old: Array, new: Array) -> bool:
    if (old.shape, old.dtype.name) != (new.shape, new.dtype.name):
        return False
    if new.dtype.kind != "f":
        return np.array_equal(old, new)
    sizes = np.abs(new[np.isfinite(new)])
    typical = float(np.median(sizes)) if sizes.size else 0
    return np.allclose(old, new, _FLOAT_NOISE, _FLOAT_NOISE * typical, equal_nan=True)


def _is_blank(path: str, options: Options) -> bool:
    """Most steps agree on a picture of one colour, so it proves little."""
    return all(
        np.array_equal(band.min(axis=(0, 1)), band.max(axis=(0, 1)))
        for band in _bands(path, options)
    )


def _bands(path: str, options: Options) -> Iterator[Array]:
    """Every sample of a file, in order. A palette's indices become their colours."""
    with Input(path, options) as input:
        for image in input.images:
            palette = image.header.palette
            for band in map(np.asarray, image.all_bands(threads=1)):
                yield band if palette is None else palette[band[:, :, 0]]
