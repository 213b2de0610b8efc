"""How a file is read and written, whatever the steps."""

from dataclasses import dataclass

from poolconv.errors import UsageError, choose

MAX_PIXELS = 500_000_000
CHOICES = {
    "compression": ("fast", "small"),
    "range": ("clip", "signed", "normalize"),
    "alpha": ("coverage", "channel"),
    "layout": ("hwc", "chw"),
    "dtype": (
        *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
        *("float32", "float64"),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of the same name."""

    format: str | None = None
    quality: int | None = None
    compression: str = "fast"
    dtype: str | None = None
    range: str | None = None
    alpha: str = "coverage"
    gray: bool = False
    frame: int | None = None
    layout: str | None = None
    max_pixels: int = MAX_PIXELS
    strict: bool = False
    dry_run: bool = False
    jobs: int | None = None

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, choose(name, value, known))
        for name, least in ("quality", 1), ("frame", 0), ("max_pixels", 1), ("jobs", 1):
            if (value := getattr(self, name)) is not None and value < least:
                raise UsageError(f"{name.replace('_', '-')} must be at least {least}, not {value}")
        if self.quality is not None and self.quality > 100:
            raise UsageError(f"quality must be at most 100, not {self.quality}")
