"""How a file is read and written, whatever the steps."""

from dataclasses import dataclass

from poolconv.errors import UsageError, choose, excerpt

INTEGER_TYPES = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", ""))
ROUNDING_RULES = ("half-even", "half-up", "half-away", "floor", "trunc")
LAYOUTS = ("hwc", "chw", "zyx", "czyx", "tczyx")  # The usual ones.
CHOICES = {
    "compression": ("fast", "small"),
    "range": ("clip", "signed", "normalize"),
    "alpha": ("coverage", "channel"),
    "palette": ("indices", "colours"),
    "dtype": (*INTEGER_TYPES, "float32", "float64"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of the same name.

    Attributes:
        levels: Write a pyramid: the input, and this many reduced levels, or "auto".
        format: The output's format, such as "png". By default its suffix decides, else the input.
        quality: 1 to 100, for JPEG, WebP and AVIF.
        compression: "fast" or "small".
        dtype: The output's type, such as "uint16".
        range: How values map into that type: "clip", "signed" or "normalize".
        alpha: Whether alpha is "coverage", which weighs the colours, or a plain "channel".
        nodata: The value of missing samples, in place of the file's own; "none" if all are data.
        palette: Whether a palette picture is read as its "indices" or its "colours".
        gray: Convert RGB to grey first.
        frame: Take only this frame or page, counting from 0.
        layout: The axes of NPY arrays, in and out: "hwc", "chw", or letters from "tzcyx".
        max_pixels: Refuse larger inputs. By default, only what is held whole has a low limit.
        strict: Fail, before writing, if any pixel would be dropped.
        dry_run: Report from the headers, and write nothing.
        jobs: Threads. By default, one for each CPU.
        scheduler: The address of a Dask cluster that computes the chunks of a Zarr output.
    """

    levels: int | str | None = None
    format: str | None = None
    quality: int | None = None
    compression: str = "fast"
    dtype: str | None = None
    range: str | None = None
    alpha: str = "coverage"
    nodata: float | str | None = None
    palette: str | None = None
    gray: bool = False
    frame: int | None = None
    layout: str | None = None
    max_pixels: int | None = None
    strict: bool = False
    dry_run: bool = False
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, choose(name, value, known))
        for name, least in ("quality", 1), ("frame", 0), ("max_pixels", 1), ("jobs", 1):
            if (value := getattr(self, name)) is not None and value < least:
                raise UsageError(f"{name.replace('_', '-')} must be at least {least}, not {value}")
        if self.layout is not None:
            object.__setattr__(self, "layout", _parse_layout(self.layout))
        if isinstance(self.nodata, str):
            object.__setattr__(self, "nodata", _parse_nodata(self.nodata))
        if self.levels is not None:
            object.__setattr__(self, "levels", _parse_levels(str(self.levels)))
        if self.scheduler is not None and not self.scheduler.strip():
            raise UsageError("the scheduler's address is empty; is a shell variable unset?")
        if self.quality is not None and self.quality > 100:
            raise UsageError(f"quality must be at most 100, not {self.quality}")

    @property
    def stretches(self) -> bool:
        """Whether `range` maps the result's own extremes onto the type, so they must be found."""
        return self.range in ("signed", "normalize")


def _parse_layout(text: str) -> str:
    layout = str(text).strip().lower()
    letters = set(layout)
    if layout in ("hwc", "chw") or (
        len(letters) == len(layout) and {*"yx"} <= letters <= {*"tzcyx"}
    ):
        return layout
    raise UsageError(
        f"unknown layout {excerpt(str(text))}; give hwc or chw, or a letter from tzcyx for each "
        "axis, with y and x among them"
    )


def _parse_levels(text: str) -> int | str:
    if text.strip().lower() == "auto":
        return "auto"
    if not (text.strip().isdecimal() and len(text) < 9 and int(text)):
        raise UsageError(f"levels is auto or a whole number from 1, not {excerpt(text)}")
    return int(text)


def _parse_nodata(text: str) -> float | str:
    if text.strip().lower() == "none":
        return "none"
    try:
        return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise UsageError(f"nodata is a number, nan or none, not {excerpt(text)}") from None
