"""What the output keeps of a picture besides its values: alpha, frames, colour, place, names."""

from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format, Holds
from poolconv.image.header import Header, Resolution, opaque_in_maps
from poolconv.image.legend import Change, Legend, Placement
from poolconv.options import Options
from poolconv.pipeline.output_type import OutputType
from poolconv.planning.limits import Limits
from poolconv.planning.placement import placement
from poolconv.planning.plan import Plan

DEFAULT_DURATION = 100  # Milliseconds.
_JPEG_MOST_DPI = 0xFFFF
_PROFILE_SPACES = {1: b"GRAY", 3: b"RGB "}


def output_header(
    source: Header, plan: Plan, output: OutputType, format: Format, options: Options
) -> tuple[Header, OutputType]:
    """The header to write, with every change noted, or the reason why the format cannot."""
    mixed = plan.mixes_channels
    header = source._replace(
        format=format.name,
        shape=plan.output,
        dtype=output.rounding.dtype,
        alpha=source.alpha and not mixed,
        maxval=None if output.rounding.ceiling is None else int(output.white),
        rgb=_is_rgb(source, plan),
        resolution=source.resolution and _scaled(source.resolution, plan),
        notes=(),
    )
    if mixed and any(layer.alpha for layer in plan.layers):
        header = header.noting("laid over black for the layer's weights")
    if source.format == "npy" and not mixed and format.channels and plan.output.channels in (2, 4):
        header = header.noting("the last channel was taken as alpha", alpha=True)
    _check_fits(header, format)

    flatten = Holds.ALPHA not in format.holds
    is_coverage = options.alpha != "channel" or flatten
    if header.alpha and is_coverage and (options.range or not format.is_array):
        opaque = output.white
        if source.is_map and Holds.NODATA in format.holds:
            is_stored = header.dtype == source.dtype
            opaque = source.opaque if is_stored else opaque_in_maps(header.dtype)
        output = output._replace(rounding=output.rounding._replace(opaque=opaque, flatten=flatten))
        if flatten:
            note = f"laid over white, since {format.title} has no alpha"
            header = header.noting(
                note, shape=plan.output._replace(channels=header.colours), alpha=False
            )
    if header.resolution and not _holds_resolution(format, header.resolution):
        header = header.noting("resolution dropped", resolution=None)
    keeps_values = options.range in (None, "clip") and not output.rounding.scales
    header = _with_legend(header, source, plan, keeps_values, options.frame)
    return _with_colour_data(header, not mixed, format), output


def _is_rgb(source: Header, plan: Plan) -> bool:
    """Three channels are, unless a TIFF said that they are other bands."""
    if plan.mixes_channels:
        return plan.output.channels == 3
    return source.rgb if source.format == "tiff" else source.colours == 3


def _with_legend(
    header: Header, source: Header, plan: Plan, keeps_values: bool, frame: int | None
) -> Header:
    """Annotations are in their format's dialect, so few other formats can carry them."""
    if (legend := source.legend) is None:
        return header
    held, converted = legend.contents(), source.shape.channels != legend.stored.channels
    keeps_channels = not (converted or plan.mixes_channels)
    keeps_values = keeps_values and not legend.rescaled
    change = Change(
        placement(plan, legend.upright),
        keeps_scale=keeps_values and keeps_channels and all(s.keeps_scale for s in plan.steps),
        keeps_channels=keeps_channels,
        frame=None if frame is None else frame - legend.first_frame,
        shape=header.shape,
        dtype=header.dtype,
        format=header.format,
    )
    stack = source.stack if source.frame_count > 1 and header.format != source.format else None
    if stack and stack.axes != "Q":
        held.append(f"stack axes {stack.axes}")
    return _noting_lost(header, held, legend.after(change))


def _in_final_type(header: Header) -> Header:
    """Making room for a no-data value may have widened the type, of which annotations speak."""
    if header.legend is None or header.nodata is None:
        return header
    same = Change(Placement(), True, True, None, header.shape, header.dtype, header.format)
    kept = header.legend.after(same)
    return _noting_lost(header, header.legend.contents(), kept)


def _noting_lost(header: Header, held: list[str], kept: Legend) -> Header:
    carried = kept.contents()
    if lost := [name for name in dict.fromkeys(held) if name not in carried]:
        header = header.noting(f"not carried to the output: {', '.join(lost)}")
    return header._replace(legend=kept)


def _holds_resolution(format: Format, resolution: Resolution) -> bool:
    if Holds.RESOLUTION not in format.holds:
        return False
    if resolution.dpi is None:  # Then it is only the pixels' shape.
        return format.name in ("png", "tiff") or resolution.x == resolution.y
    return format.name != "jpeg" or max(resolution.dpi) <= _JPEG_MOST_DPI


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
    header = _in_final_type(header)
    check = limits.check_streamed if format.streams else limits.check_held
    check("the result", header.shape, header.frame_count)
    animates = Holds.ANIMATION in format.holds
    if header.frame_count == 1 or (header.is_animation and animates):
        return header
    if not end_to_end:
        check_holds_frames(format, f"these {header.frames} frames")
        if animates:
            return header.noting(f"each frame lasts {DEFAULT_DURATION} ms", plays=0)
    return header.noting(f"{format.title} has no frame timing") if header.is_animation else header


def check_holds_frames(format: Format, frames: str) -> None:
    if Holds.FRAMES not in format.holds:
        piped = ", or `-o -` to lay them end to end" if Holds.END_TO_END in format.holds else ""
        raise PoolconvError(
            f"{format.title} cannot hold {frames}; "
            f"choose one with --frame, or write TIFF or NPY{piped}"
        )


def _with_colour_data(header: Header, same_model: bool, format: Format) -> Header:
    if header.colour_chunks and not (same_model and format.name == "png"):
        kinds = ", ".join(chunk[4:8].decode() for chunk in header.colour_chunks)
        header = header.noting(f"colour description dropped ({kinds})", colour_chunks=())
    if header.icc:
        as_rgb = header.palette is not None or format.writes_grey_as_rgb(header.alpha)
        space = _PROFILE_SPACES.get(3 if as_rgb else min(header.colours, 3))
        if not (same_model and Holds.ICC in format.holds and header.icc[16:20] == space):
            header = header.noting("colour profile dropped", icc=None)
    return header
