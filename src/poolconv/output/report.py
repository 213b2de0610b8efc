"""What happened to one input."""

from typing import Any, Literal, NamedTuple

from poolconv.geometry import Shape
from poolconv.notebooks import mime_bundle
from poolconv.planning import Layer, Plan

Status = Literal["written", "skipped", "planned", "failed"]


class Report(NamedTuple):
    input: str
    output: str | None
    status: Status
    error: str | None = None
    plan: Plan | None = None
    frames: int = 1
    dtype: str | None = None  # Of the output.
    clipped_low: int = 0
    clipped_high: int = 0
    notes: tuple[str, ...] = ()
    missing: tuple[int, int] | None = None  # Samples in and out, if the input can have such.
    shape: Shape | None = None  # Of the output, which may have gained or lost channels.
    frames_known: bool = True  # A dry run cannot count the pictures in a pipe.
    levels: tuple[Plan, ...] = ()  # Those of a pyramid, from the full size down.

    def __repr__(self) -> str:
        size = f" ({self.shape}, {self.dtype})" if self.plan else ""
        return f"<Report: {self.input!r} to {self.output!r}{size}, {self.status}>"

    def _repr_mimebundle_(self, **wanted: object) -> dict[str, str]:
        return mime_bundle(self)

    def noting(self, note: str) -> "Report":
        return self._replace(notes=(*self.notes, note))

    def as_json(self) -> dict[str, Any]:
        """The record that `--json` prints."""
        record: dict[str, Any] = {
            "input": self.input,
            "output": self.output,
            "status": self.status,
            "error": self.error,
            "steps": [_layer(layer) for layer in self.plan.layers] if self.plan else [],
            "unread": _unread(self.plan) if self.plan else None,
            "clipped": {"low": self.clipped_low, "high": self.clipped_high},
            "frames": self.frames if self.frames_known else None,
            "dtype": self.dtype,
            "notes": list(self.notes),
        }
        if self.missing:
            record["missing"] = {"input": self.missing[0], "output": self.missing[1]}
        if self.levels:
            shapes = (level.output for level in self.levels)
            record["levels"] = [{"width": one.width, "height": one.height} for one in shapes]
        return record


def size_json(shape: Shape) -> dict[str, int]:
    return {"width": shape.width, "height": shape.height, "channels": shape.channels}


def _unread(plan: Plan) -> dict[str, Any]:
    slices = plan.unread_slices if plan.in_depth else None
    return plan.unread._asdict() | ({"slices": slices} if plan.depth > 1 else {})


def _layer(layer: Layer) -> dict[str, Any]:
    field, stride = layer.receptive_field, layer.total_stride
    slices = {"slices": layer.slices and layer.dropped_slices} if layer.step.depth > 1 else {}
    return {
        "step": str(layer.step),
        "input": size_json(layer.input),
        "output": size_json(layer.output),
        "padding": layer.padding._asdict(),
        "dropped": layer.dropped._asdict() | slices,
        "receptive_field": {"width": field.columns, "height": field.rows},
        "total_stride": {"width": stride.columns, "height": stride.rows},
    }
