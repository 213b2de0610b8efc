"""The words that options take. They stand apart from `Options`, which help need not load."""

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
