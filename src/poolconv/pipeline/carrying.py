"""What the output keeps of a picture besides its values: alpha, frames, profile, resolution."""

from collections.abc import Sequence

from poolconv.errors import PoolconvError
from poolconv.formats.picture import Picture, Resolution
from poolconv.formats.registry import Format
from poolconv.options import Options
from poolconv.pipeline.depth import Depth
from poolconv.planning import Plan, check_limit
from poolconv.steps import Flip, Pool, Step

_DEFAULT_DURATION = 100
_PROFILE_SPACES = {1: b"GRAY", 3: b"RGB "}


def keeps_palette(source: Picture, steps: Sequence[Step], format: Format, options: Options) -> bool:
    """Whether the indices go through the steps, as a label mask needs."""
    palette = source.palette
    if palette is None or "palette" not in format.holds:
        return False
    holds_alpha = palette.shape[1] == 3 or format.name in ("png", source.format)
    holds_depth = palette.itemsize == source.dtype.itemsize == 1 or format.name == "tiff"
    invents_nothing = all(
        isinstance(step, Flip) or (isinstance(step, Pool) and step.method == "mode")
        for step in steps
    )
    converts = options.gray or options.dtype or options.range
    return holds_alpha and holds_depth and invents_nothing and not converts


def output_picture(
    source: Picture, plan: Plan, depth: Depth, format: Format, options: Options
) -> tuple[Picture, Depth]:
    """The picture to write, with every change noted, or the reason why the format cannot."""
    mixed = plan.mixes_channels
    picture = source._replace(
        format=format.name,
        shape=plan.output,
        dtype=depth.storage.dtype,
        alpha=source.alpha and not mixed,
        maxval=None if depth.storage.ceiling is None else int(depth.white),
        rgb=source.rgb and not mixed,
        resolution=source.resolution and _scaled(source.resolution, plan),
        notes=(),
    )
    if mixed and any(layer.alpha for layer in plan.layers):
        picture = picture.noting("laid over black for the layer's weights")
    if source.format == "npy" and not mixed and format.channels and plan.output.channels in (2, 4):
        picture = picture.noting("the last channel was taken as alpha", alpha=True)
    _check_fits(picture, format, options)

    if picture.alpha and (options.range or not format.is_array):
        flatten = "alpha" not in format.holds
        depth = depth._replace(storage=depth.storage._replace(opaque=depth.white, flatten=flatten))
        if flatten:
            note = f"laid over white, since {format.title} has no alpha"
            picture = picture.noting(
                note, shape=plan.output._replace(channels=picture.colours), alpha=False
            )
    if picture.resolution and "resolution" not in format.holds and not format.is_array:
        picture = picture.noting("resolution dropped")
    picture = _with_frames(picture, format)
    return _with_colour_data(
        picture, source.colours == picture.colours and not mixed, format
    ), depth


def _scaled(resolution: Resolution, plan: Plan) -> Resolution:
    rows, columns = plan.layers[-1].total_stride if plan.layers else (1, 1)
    scaled = Resolution(resolution.x / columns, resolution.y / rows, resolution.unit)
    return scaled.transposed() if plan.transposes else scaled


def _check_fits(picture: Picture, format: Format, options: Options) -> None:
    channels = picture.shape.channels if format.is_array else picture.colours
    if format.channels and channels not in format.channels:
        gray = "use --gray, or " * (picture.colours == 3 and not picture.alpha)
        raise PoolconvError(
            f"{format.title} cannot hold {channels} channels; {gray}write NPY or TIFF, "
            "and see them with --figure"
        )
    if max(picture.shape[:2]) > format.longest_side:
        raise PoolconvError(
            f"{format.title} holds at most {format.longest_side} pixels a side, "
            f"and the result is {picture.shape}; write PNG or TIFF"
        )
    check_limit("the result", picture.shape, options.max_pixels, picture.frames)


def _with_frames(picture: Picture, format: Format) -> Picture:
    animated, animates = picture.plays is not None, "animation" in format.holds
    if picture.frames == 1 or (animated and animates):
        return picture
    if "frames" not in format.holds:
        raise PoolconvError(
            f"{format.title} cannot hold these {picture.frames} frames; "
            "choose one with --frame, or write TIFF or NPY"
        )
    if animates:
        durations = [_DEFAULT_DURATION] * picture.frames
        return picture.noting(
            f"each frame lasts {_DEFAULT_DURATION} ms", plays=0, durations=durations
        )
    return picture.noting(f"{format.title} has no frame timing") if animated else picture


def _with_colour_data(picture: Picture, same_model: bool, format: Format) -> Picture:
    if not same_model:
        picture = picture._replace(colour_chunks=())
    if picture.icc:
        as_rgb = picture.palette is not None or format.writes_grey_as_rgb(picture.alpha)
        space = _PROFILE_SPACES.get(3 if as_rgb else min(picture.colours, 3))
        if not (same_model and "icc" in format.holds and picture.icc[16:20] == space):
            picture = picture.noting("colour profile dropped", icc=None)
    return picture
