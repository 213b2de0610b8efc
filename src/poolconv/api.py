"""The functions that Python users call."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from poolconv.actions import check_image, draw_image, explain_image, run_file
from poolconv.engine.rounding import Marking, Rounding
from poolconv.errors import PoolconvError
from poolconv.image.image import Image
from poolconv.image.in_memory import as_image, describe_array, is_data_array, lazy_samples
from poolconv.inputs import masked
from poolconv.limits import HELD_PIXELS
from poolconv.options import Options
from poolconv.output.paths import OutputPaths
from poolconv.output.report import Report
from poolconv.result import Result, precision_for
from poolconv.runtime.process import computing
from poolconv.runtime.threads import thread_count
from poolconv.steps import STEPS, Step, as_steps
from poolconv.steps.step import as_whole

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from poolconv.checking.verdict import Verdict
    from poolconv.explaining.cells import Explanation
    from poolconv.views.figure.figure import Figure

_WITHOUT_OPTIONS = {"alpha": "`alpha=False`", "gray": "a grey image"}


def apply(
    image: ArrayLike,
    steps: Step | Iterable[Step],
    *,
    dtype: DTypeLike | None = None,
    layout: str | None = None,
    alpha: bool | None = None,
    nodata: float | str | None = None,
    jobs: int | None = None,
    max_pixels: int | None = None,
) -> Any:
    """Take an array through the steps.

    Args:
        image: One axis is a row, two are a grid, a third is channels, and a fourth, leading one
            is frames. A masked array's hidden samples are missing. A Pillow image is read as its
            file would be, and an xarray `DataArray` by its dimensions and its `_FillValue`.
        steps: What is done, in order.
        dtype: Round half to even and clip into this type.
        layout: "hwc" if the channels come last, "chw" if they come before the rows, or a letter
            from "tzcyx" for each axis. It is needed where the shape leaves the axes in doubt.
        alpha: Whether the last channel is coverage, not colour. A Pillow image says so itself.
        nodata: The value of missing samples, or "none" if all are data.
        jobs: Threads. By default, one for each CPU.
        max_pixels: Refuse an input or output larger than this. By default that is 5e8, or 1e11
            for a Dask array.

    Returns:
        A new array. Without `dtype` it has the values themselves: signed, unrounded, and in a
        type that holds them. It is masked if samples can be missing. A `DataArray` gives a
        `DataArray`. A Dask array gives a Dask array, and nothing is read or computed yet.

    >>> from poolconv import Conv
    >>> apply(np.array([0, 0, 200, 200, 0, 0], np.uint8), Conv("-2,0,2"))
    array([ 400,  400, -400, -400], dtype=int16)
    """
    with _naming_keywords(apply), computing():
        lazy = lazy_samples(image)
        limit = HELD_PIXELS if max_pixels is None and lazy is None else max_pixels
        options = Options(
            layout=layout, dtype=_name_of(dtype), nodata=nodata, jobs=jobs, max_pixels=limit
        )
        if lazy is None:
            source, axes = as_image(image, options.layout, alpha)
        else:
            from poolconv.lazy import apply_lazily, stand_in

            if not all(isinstance(length, int) for length in lazy.shape):
                raise PoolconvError("its size is not known; call `compute_chunk_sizes()` first")
            header, axes = describe_array(image, lazy, options.layout, alpha)
            source = stand_in(lazy, header)
        result = _stored(masked(source, options), as_steps(steps), options)
        array: Any
        if lazy is None:
            array = axes.from_frames(result.array(thread_count(options.jobs)), result.header)
        else:
            array = apply_lazily(lazy, axes, result)
        if is_data_array(image):
            from poolconv.data_arrays import as_data_array

            return as_data_array(array, image, axes, result)
        if options.nodata in (None, "none") or result.header.masked:
            return array
        return np.ma.asarray(array) if lazy is None else array.map_blocks(np.ma.asarray)


def _stored(source: Image, steps: list[Step], options: Options) -> Result:
    """Return the result in the type that the options ask for, if they do."""
    if options.dtype is None:
        return Result(source, steps, options)
    dtype, marking = np.dtype(options.dtype), Marking(masked=True)
    rounding = Rounding(dtype, marking=marking if source.header.has_missing else None)
    precision = precision_for(dtype, at_once=True)
    return Result(source, steps, options, precision=precision, rounding=rounding)


def process(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    steps: Step | Iterable[Step],
    options: Options | None = None,
    *,
    figure: str | os.PathLike[str] | None = None,
    save_steps: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """Read a file, take it through the steps, and write the result, as `poolconv run -o` does.

    Args:
        source: The file to read.
        output: The file to write, or a folder to write it in.
        steps: What is done, in order.
        options: How to read and write.
        figure: A .png, .svg or .gif file in which to draw every step.
        save_steps: A folder for each step's unrounded values, as NPY.
        overwrite: Replace a Zarr store, or a file in a folder that was given as the output.
    """
    outputs = OutputPaths(
        os.fspath(output),
        overwrite=overwrite,
        figure=_path(figure),
        save_steps=_path(save_steps),
    )
    return run_file(os.fspath(source), as_steps(steps), options or Options(), outputs)[0]


def explain(
    image: ArrayLike | str | os.PathLike[str],
    steps: Step | Iterable[Step],
    row: int,
    col: int,
    options: Options | None = None,
    *,
    channel: int = 0,
    layout: str | None = None,
    alpha: bool | None = None,
    figure: str | os.PathLike[str] | None = None,
) -> Explanation:
    """Work out one cell of the result, as `poolconv explain` does.

    Args:
        image: An array, as `apply` takes it, or a file. Of several frames, `options` chooses one.
        steps: What is done, in order.
        row: The cell's row in the result, from 0.
        col: Its column.
        options: How to read the image.
        channel: Its channel.
        layout: As for `apply`.
        alpha: Whether an array's last channel is coverage, not colour.
        figure: A .png, .svg or .gif file in which to draw the explanation.

    Returns:
        The cell's `value`, with the arithmetic behind it and the pixels that it depends on.

    >>> from poolconv import Conv
    >>> explain([[1, 2, 4, 8]], Conv("-1,1"), 0, 2)
    <Explanation: 4 at row 0, column 2, channel 0>
    """
    with _naming_keywords(explain):
        cell = as_whole("row", row, 0), as_whole("col", col, 0), as_whole("channel", channel, 0)
        options = _with_layout(options, layout)
        return explain_image(image, as_steps(steps), options, cell, _path(figure), alpha)


def figure(
    image: ArrayLike | str | os.PathLike[str],
    steps: Step | Iterable[Step],
    options: Options | None = None,
    *,
    layout: str | None = None,
    alpha: bool | None = None,
) -> Figure:
    """Draw the image and each step's result, as `--figure` does.

    Args:
        image: An array, as `apply` takes it, or a file. Of several frames the first is drawn,
            unless `options` chooses another.
        steps: What is done, in order.
        options: How to read the image.
        layout: As for `apply`.
        alpha: Whether an array's last channel is coverage, not colour.

    Returns:
        A figure, which shows itself in a notebook. Its `save(path)` writes a PNG, an SVG or an
        animated GIF.

    >>> from poolconv import Pool
    >>> figure([[1, 3, 2, 0], [4, 6, 1, 1]], Pool("max"))
    <Figure: Max pooling, 2x2 window, stride 2>
    """
    with _naming_keywords(figure):
        return draw_image(image, as_steps(steps), _with_layout(options, layout), alpha)


def check(
    image: ArrayLike | str | os.PathLike[str],
    steps: Step | Iterable[Step],
    expected: ArrayLike | str | os.PathLike[str],
    options: Options | None = None,
    *,
    tolerance: float | None = None,
    layout: str | None = None,
    alpha: bool | None = None,
    figure: str | os.PathLike[str] | None = None,
) -> Verdict:
    """Compare the steps' result with someone else's, and look for the cause of a difference.

    Args:
        image: An array, as `apply` takes it, or a file.
        steps: What is done, in order.
        expected: Their result: an array, a file, rows such as "1,2;3,4", or a folder with the
            results of the steps, numbered as `save_steps` numbers them.
        options: How to read the image.
        tolerance: The largest error that is no difference. By default, their type decides.
        layout: As for `apply`. It holds for the image and for their result.
        alpha: Whether an array's last channel is coverage, not colour.
        figure: A .png, .svg or .gif file in which to draw both results, and where they differ.

    Returns:
        A verdict, which is true if every value agrees.

    >>> from poolconv import Conv
    >>> check([[1, 2, 4, 8]], Conv("-1,1"), [[-1, -2, -4]])
    <check: 3 of 3 values differ at step 1; largest error 8 at row 0, column 2; cause: flip-kernel>
    """
    with _naming_keywords(check):
        steps, options = as_steps(steps), _with_layout(options, layout)
        return check_image(image, steps, expected, options, tolerance, _path(figure), alpha)


def _path(path: str | os.PathLike[str] | None) -> str | None:
    return None if path is None else os.fspath(path)


def _with_layout(options: Options | None, layout: str | None) -> Options:
    options = options or Options()
    return replace(options, layout=layout or options.layout)


def _name_of(dtype: DTypeLike | None) -> str | None:
    try:
        return None if dtype is None else np.dtype(dtype).name
    except TypeError:
        return str(dtype)  # `Options` then names the types that there are.


@contextmanager
def _naming_keywords(function: Callable[..., object]) -> Iterator[None]:
    """Messages name the way out by its option. Here that is spelled as the function takes it."""

    def spell(name: str, value: str) -> str:
        from inspect import signature

        keyword, keywords = name.replace("-", "_"), signature(function).parameters
        if name in STEPS:
            return f"`{STEPS[name].__name__}({repr(value) if value else '...'})`"
        if "options" in keywords and (keyword not in keywords or name == "alpha"):
            setting = "True" if isinstance(getattr(Options, keyword), bool) else "..."
            return f"`Options({keyword}={repr(value) if value else setting})`"
        if name in _WITHOUT_OPTIONS:
            return _WITHOUT_OPTIONS[name]
        return f"`{keyword}={value!r}`" if value else f"`{keyword}`"

    try:
        yield
    except PoolconvError as error:
        raise type(error)(error.spelled(spell)) from None
