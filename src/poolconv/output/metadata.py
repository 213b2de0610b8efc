"""What the output keeps of a picture besides its values: alpha, frames, colour, place, names."""

from collections.abc import Sequence

from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format
from poolconv.formats.writer import DEFAULT_DURATION
from poolconv.image.header import Header, Resolution, opaque_in_maps
from poolconv.limits import Limits
from poolconv.options import Options
from poolconv.output.sample_type import OutputType
from poolconv.planning import Plan
from poolconv.result import reads_indices
from poolconv.steps import Step

_PROFILE_SPACES = {1: b"GRAY", 3: b"RGB "}


def output_header(
    source: Header, plan: Plan, output: OutputType, format: Format, options: Options
) -> tuple[Header, OutputType]:
    """The header to write, with every change noted, or the reason why the format cannot."""
    mixed = plan.mixes_channels
    header = source._replace(
        shape=plan.output,
        dtype=output.rounding.dtype,
        alpha=source.alpha and not mixed,
        maxval=None if output.rounding.ceiling is None else int(output.white),
        rgb=_is_rgb(source, plan),
        resolution=source.resolution and _scaled(source.resolution, plan),
        notes=(),
    )
    if plan.in_depth:
        header = header.with_slices(plan.in_depth[-1].output)
    if mixed and any(layer.alpha for layer in plan.layers):
        header = header.noting("laid over black for the layer's weights")
    if source.ndim and not mixed and format.channels and plan.output.channels in (2, 4):
        header = header.noting("the last channel was taken as alpha", alpha=True)
    _check_fits(header, format)

    flatten = "alpha" not in format.holds
    is_coverage = options.alpha != "channel" or flatten
    if header.alpha and is_coverage and (options.range or not format.is_array):
        opaque = output.white
        if source.is_map and "nodata" in format.holds:
            is_stored = header.dtype == source.dtype
            opaque = source.opaque if is_stored else opaque_in_maps(header.dtype)
        output = output._replace(rounding=output.rounding._replace(opaque=opaque, flatten=flatten))
        if flatten:
            note = f"laid over white, since {format.title} has no alpha"
            shape = plan.output._replace(channels=header.colours)
            header = header.noting(note, shape=shape, alpha=False)
    if header.resolution and not _holds_resolution(format, header.resolution):
        is_pixel_size = "calibration" in format.holds and not header.resolution.dpi
        header = header if is_pixel_size else header.noting("resolution dropped")
        header = header._replace(resolution=None)
    if source.metadata or "store" in format.holds:
        from poolconv.output.annotations import carried

        keeps_values = not (options.stretches or output.rounding.scales)
        header = carried(header, source, plan, format, keeps_values, options.frame)
    return _with_colour_data(header, not mixed, format), output


def _is_rgb(source: Header, plan: Plan) -> bool:
    """Three channels are, unless a TIFF said that they are other bands."""
    if plan.mixes_channels:
        return plan.output.channels == 3
    return source.colours == 3 if source.rgb is None else source.rgb


def _holds_resolution(format: Format, resolution: Resolution) -> bool:
    if "dpi" not in format.holds:
        return False
    if resolution.dpi is None:  # Then it is only the pixels' shape.
        return "aspect" in format.holds or resolution.x == resolution.y
    return max(resolution.dpi) <= format.most_dpi


def _scaled(resolution: Resolution, plan: Plan) -> Resolution:
    rows, columns = plan.layers[-1].total_stride if plan.layers else (1, 1)
    scaled = Resolution(resolution.x / columns, resolution.y / rows, resolution.unit)
    return scaled.transposed() if plan.transposes else scaled


def _check_fits(header: Header, format: Format) -> None:
    channels = header.shape.channels if format.is_array else header.colours
    if format.channels and channels not in format.channels:
        gray = "use --gray, or " if header.colours == 3 and not header.alpha else ""
        raise PoolconvError(
            f"{format.title} cannot hold {channels} channels; {gray}write NPY or TIFF, "
            "and see them with --figure"
        )
    if max(header.shape[:2]) > format.longest_side:
        raise PoolconvError(
            f"{format.title} holds at most {format.longest_side} pixels a side, "
            f"and the result is {header.shape}; write PNG or TIFF"
        )


def with_frames(header: Header, format: Format, limits: Limits, end_to_end: bool) -> Header:
    """The header with its frames as the format holds them, or the reason why it cannot."""
    if header.metadata and header.nodata is not None:
        from poolconv.output.annotations import in_final_type

        header = in_final_type(header, format)
    check = limits.check_streamed if format.streams else limits.check_held
    check("the result", header.shape, header.frame_count)
    animates = "animation" in format.holds
    if header.frame_count == 1 or (header.is_animation and animates):
        return header
    if not end_to_end:
        check_holds_frames(format, f"these {header.frames} frames")
        if animates:
            return header.noting(f"each frame lasts {DEFAULT_DURATION} ms", plays=0)
    return header.noting(f"{format.title} has no frame timing") if header.is_animation else header


def check_holds_frames(format: Format, frames: str) -> None:
    if "frames" not in format.holds:
        piped = ", or `-o -` to lay them end to end" if "end to end" in format.holds else ""
        raise PoolconvError(
            f"{format.title} cannot hold {frames}; "
            f"choose one with --frame, or write TIFF or NPY{piped}"
        )


def _with_colour_data(header: Header, same_model: bool, format: Format) -> Header:
    if header.colour_chunks and not (same_model and "colour chunks" in format.holds):
        kinds = ", ".join(chunk[4:8].decode() for chunk in header.colour_chunks)
        header = header.noting(f"colour description dropped ({kinds})", colour_chunks=())
    if header.icc:
        as_rgb = header.palette is not None or format.writes_grey_as_rgb(header.alpha)
        space = _PROFILE_SPACES.get(3 if as_rgb else min(header.colours, 3))
        if not (same_model and "icc" in format.holds and header.icc[16:20] == space):
            header = header.noting("colour profile dropped", icc=None)
    return header


def keeps_palette(source: Header, steps: Sequence[Step], format: Format, options: Options) -> bool:
    """Whether a palette picture's indices go through the steps, as a label mask needs."""
    palette, holds = source.palette, format.holds
    if palette is None or "palette" not in holds or options.palette == "colours":
        return False
    seen_through = palette[palette[:, 3] < 255, 3].tolist() if palette.shape[1] == 4 else None
    has_one_index = seen_through == [0] and "transparent index" in holds
    holds_alpha = seen_through is None or "palette alpha" in holds or has_one_index
    holds_depth = palette.itemsize == source.dtype.itemsize == 1 or "16-bit palette" in holds
    by_index = "transparent index" in holds and not source.masked
    holds_missing = not source.has_missing or "mask" in holds or by_index
    as_indices = reads_indices(source, options)
    invents_nothing = all(one.keeps_labels or (one.picks_a_pixel and as_indices) for one in steps)
    converts = options.gray or options.dtype or options.range
    return holds_alpha and holds_depth and holds_missing and invents_nothing and not converts
