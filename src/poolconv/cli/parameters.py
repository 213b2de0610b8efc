"""The options that the commands share, each declared once, in the sections of the help."""

from dataclasses import fields
from typing import Any

import click

from poolconv.cli.parsing import Sections, completing
from poolconv.errors import UsageError
from poolconv.options import CHOICES, LAYOUTS, Options

PATH = click.Path(readable=False, allow_dash=True)  # Checked later, so one bad file stops no batch.


def _pixels(text: str) -> int:
    """A whole number, also as 1e9."""
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(text) if text.isdecimal() else int(float(text))


def _flag(*names: str, help: str) -> click.Option:
    return click.Option(names, is_flag=True, help=help)


def _valued(*names: str, metavar: str, help: str, **settings: Any) -> click.Option:
    return click.Option(names, metavar=metavar, help=help, **settings)


def _choice(name: str, help: str, metavar: str | None = None) -> click.Option:
    choices = CHOICES[name]
    return _valued(
        f"--{name}",
        metavar=metavar or "|".join(choices),
        help=help,
        shell_complete=completing(choices),
    )


def _figure(what: str) -> click.Option:
    help = f"Draw {what} in a .png, .svg or .gif file."
    return _valued("--figure", metavar="FILE", type=PATH, help=help)


JSON = _flag("--json", help="Print one line of JSON for each input, in place of the table.")
STRICT = _flag("--strict", help="Fail, before writing, if any pixel would be dropped.")
JOBS = _valued("-j", "--jobs", metavar="N", type=int, help="Threads. Default: one for each CPU.")
SOURCE = click.Argument(["source"], type=PATH, metavar="INPUT")

READING = [
    _flag("--gray", help="Convert to grey first."),
    _valued("--frame", metavar="N", type=int, help="Take one frame or page, counting from 0."),
    _valued(
        "--layout",
        metavar="AXES",
        help="Axes of NPY arrays, in and out: hwc, chw, or letters from tzcyx, such as zyx.",
        shell_complete=completing(LAYOUTS),
    ),
    _valued(
        "--nodata", metavar="V|none", help="The value of missing samples. Default: the file's."
    ),
    _choice("palette", "How to read a palette picture. Default: indices for mode and flips."),
    _choice("alpha", "Whether alpha weighs the colours (default) or is a plain channel."),
    _valued(
        "--max-pixels",
        metavar="N",
        type=_pixels,
        help="Refuse larger inputs. Default: 5e8 if held whole, 1e11 if streamed.",
    ),
]

RUNNING: Sections = {
    "Input": [click.Argument(["inputs"], nargs=-1, type=PATH, metavar="INPUT...")],
    "Output": [
        _valued(
            "-o",
            "--output",
            metavar="PATH",
            type=PATH,
            help="A file, a folder, or - for standard output. Default: NAME.COMMAND.EXT.",
        ),
        _valued(
            "--format",
            metavar="NAME",
            help="png, jpeg, tiff, zarr, npy, ... Default: by the output's suffix, or the input's.",
        ),
        _flag("--overwrite", help="Replace a Zarr store, or files whose names poolconv chose."),
        _choice("dtype", "The output's type: uint8, int16, float32, ...", "TYPE"),
        _choice("range", "How values map into that type. signed: zero is mid-grey."),
        _valued(
            "--quality",
            metavar="1-100",
            type=int,
            help="For JPEG (default 95), WebP and AVIF (default lossless).",
        ),
        _choice("compression", "Default: fast."),
        _valued(
            "--levels",
            metavar="N|auto",
            help="Write a pyramid: the input and N ever smaller pools.",
        ),
        _flag("--dry-run", help="Report sizes and drops from headers; write nothing."),
        STRICT,
    ],
    "Reading": READING,
    "Many files": [
        _flag("-r", "--recursive", help="Search subfolders too, and mirror them."),
        _flag("--skip-existing", help="Leave outputs that exist: resume a batch."),
        JOBS,
        _valued("--files-from", metavar="FILE|-", type=PATH, help="Read input names, one a line."),
        _flag("-0", "--null", help="Those names end in NUL, as from find -print0."),
        _valued("--shard", metavar="K/N", help="Do only the K-th of N stable parts of a batch."),
        _valued(
            "--scheduler", metavar="ADDRESS", help="Run a batch or a Zarr on this Dask cluster."
        ),
    ],
    "Showing": [
        _flag("--show", help="Show the input beside the output in the terminal."),
        _figure("every step, still or animated,"),
        _valued(
            "--save-steps", metavar="FOLDER", type=PATH, help="Write each step's values as NPY."
        ),
        JSON,
        _flag("-q", "--quiet", help="Print only errors."),
    ],
}

PLANNING: Sections = {
    "Input": [click.Argument(["source"], type=PATH, metavar="WxH[xC]|IMAGE")],
    "Showing": [_figure("how often each pixel is used,"), JSON, STRICT],
    "Reading": READING,
}

EXPLAINING: Sections = {
    "Input": [SOURCE],
    "The cell": [
        _valued(
            "--row", metavar="R", type=int, required=True, help="Its row in the output, from 0."
        ),
        _valued("--col", metavar="C", type=int, required=True, help="Its column, from 0."),
        _valued("--channel", metavar="K", type=int, default=0, help="Its channel. Default: 0."),
    ],
    "Reading": [*READING, JOBS],
    "Showing": [_figure("the cell and its arithmetic"), JSON],
}

CHECKING: Sections = {
    "Input": [SOURCE],
    "Their result": [
        _valued(
            "--expect",
            metavar="FILE|ROWS|FOLDER",
            type=PATH,
            required=True,
            help='A file, rows as "1,2;3,4", or a folder with a file for each step.',
        ),
        _valued(
            "--tolerance",
            metavar="T",
            type=float,
            help="The largest error to accept. Default: what their type or digits allow.",
        ),
    ],
    "Reading": [*READING, JOBS],
    "Showing": [_figure("ours, theirs and their difference"), JSON],
}

LISTING: Sections = {"Input": [click.Argument(["file"], required=False)]}


def take_options(values: dict[str, Any]) -> Options:
    """Move the values that belong to `Options` out of a command's parameters."""
    taken = {field.name: values.pop(field.name, None) for field in fields(Options)}
    return Options(**{name: value for name, value in taken.items() if value is not None})


def check_not_empty(*paths: str | None) -> None:
    if "" in paths:
        raise UsageError("a path is empty; is a shell variable unset?")
