"""What the output keeps of its input's annotations, and the note on what it loses."""

from poolconv.formats.registry import Format
from poolconv.image.annotations import Change, Metadata
from poolconv.image.header import Header
from poolconv.placement import Placement
from poolconv.planning import Plan


def carried(
    header: Header,
    source: Header,
    plan: Plan,
    format: Format,
    keeps_values: bool,
    frame: int | None,
) -> Header:
    """Annotations are in their format's dialect, so few other formats can carry them."""
    metadata = source.metadata or Metadata((), source.shape)
    held, converted = metadata.contents(), source.shape.channels != metadata.stored.channels
    keeps_channels = not (converted or plan.mixes_channels)
    keeps_values = keeps_values and not metadata.rescaled
    change = Change(
        plan.placement(metadata.upright),
        keeps_scale=keeps_values and keeps_channels and all(s.keeps_scale for s in plan.steps),
        keeps_channels=keeps_channels,
        frame=None if frame is None else frame - metadata.first_frame,
        shape=header.shape,
        dtype=header.dtype,
        holds=format.holds,
    )
    if plan.depth > 1:
        axis = source.frame_axes.axes[source.frame_axes.depth_axis]
        change = change._replace(depth=plan.depth, depth_axis=axis, slices=plan.in_depth[-1].output)
    if "calibration" in format.holds and "tags" not in format.holds:  # It holds nothing else.
        from poolconv.image.calibration import Calibration

        metadata = metadata._replace(annotations=(Calibration.of(source),))
    stack = source.stack if source.frame_count > 1 and "calibration" not in format.holds else None
    if stack and stack.axes != "Q":
        held.append(f"stack axes {stack.axes}")
    return _noting_lost(header, held, metadata.after(change))


def in_final_type(header: Header, format: Format) -> Header:
    """Making room for a no-data value may have widened the type, of which annotations speak."""
    assert header.metadata is not None
    same = Change(Placement(), True, True, None, header.shape, header.dtype, format.holds)
    kept = header.metadata.after(same)
    return _noting_lost(header, header.metadata.contents(), kept)


def _noting_lost(header: Header, held: list[str], kept: Metadata) -> Header:
    remaining = kept.contents()
    if lost := [name for name in dict.fromkeys(held) if name not in remaining]:
        header = header.noting(f"not carried to the output: {', '.join(lost)}")
    return header._replace(metadata=kept)
