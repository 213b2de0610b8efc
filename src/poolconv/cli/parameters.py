"""The options that commands share, each declared once."""

from typing import Any

import click

from poolconv.choices import CHOICES, LAYOUTS
from poolconv.cli.parsing import completing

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

READING = [
    _flag("--gray", help="Convert to grey first."),
    _valued("--frame", metavar="N", type=int, help="Take one frame or page, counting from 0."),
    _valued(
        "--nodata", metavar="V|none", help="The value of missing samples. Default: the file's."
    ),
    _choice("palette", "How to read a palette picture. Default: indices for mode and flips."),
    _valued(
        "--layout",
        metavar="AXES",
        help="Axes of NPY arrays, in and out: hwc, chw, or letters from tzcyx, such as zyx.",
        shell_complete=completing(LAYOUTS),
    ),
    _choice("alpha", "Whether alpha weighs the colours (default) or is a plain channel."),
    _valued(
        "--max-pixels",
        metavar="N",
        type=_pixels,
        help="Refuse larger inputs. Default: 5e8 if held whole, 1e11 if streamed.",
    ),
]

JOBS = _valued("-j", "--jobs", metavar="N", type=int, help="Threads. Default: one for each CPU.")

RUNNING = [
    click.Argument(["inputs"], nargs=-1, type=PATH, metavar="INPUT..."),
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
        help="png, jpeg, tiff, npy, txt, ... Default: from the output's suffix, else the input's.",
    ),
    _choice("dtype", "The output's type: uint8, int16, float32, ...", "TYPE"),
    _choice("range", "How values map into that type. signed: zero is mid-grey."),
    _valued(
        "--quality",
        metavar="1-100",
        type=int,
        help="For JPEG (default 95), WebP and AVIF (default lossless).",
    ),
    _choice("compression", "Default: fast."),
    *READING,
    _flag("-r", "--recursive", help="Search subfolders too, and mirror them."),
    _valued("--files-from", metavar="FILE|-", type=PATH, help="Read input names, one a line."),
    _flag("-0", "--null", help="Those names end in NUL, as from find -print0."),
    JOBS,
    _valued("--shard", metavar="K/N", help="Do only the K-th of N stable parts of a batch."),
    _flag("--overwrite", help="Let names that poolconv chose replace other files."),
    _flag("--skip-existing", help="Leave outputs that exist: resume a batch."),
    _flag("--dry-run", help="Report sizes and drops from headers; write nothing."),
    STRICT,
    JSON,
    _flag("-q", "--quiet", help="Print only errors."),
    _flag("--show", help="Show the input beside the output in the terminal."),
    _figure("every step, still or animated,"),
    _valued("--save-steps", metavar="FOLDER", type=PATH, help="Write each step's values as NPY."),
]

PLANNING = [click.Argument(["source"], type=PATH, metavar="WxH[xC]|IMAGE"), *READING, STRICT, JSON]

EXPLAINING = [
    click.Argument(["source"], type=PATH, metavar="INPUT"),
    _valued("--row", metavar="R", type=int, required=True, help="The output cell's row, from 0."),
    _valued("--col", metavar="C", type=int, required=True, help="Its column, from 0."),
    _valued("--channel", metavar="K", type=int, default=0, help="Its channel. Default: 0."),
    *READING,
    JOBS,
    JSON,
    _figure("the cell and its arithmetic"),
]

CHECKING = [
    click.Argument(["source"], type=PATH, metavar="INPUT"),
    _valued(
        "--expect",
        metavar="FILE|ROWS|FOLDER",
        type=PATH,
        required=True,
        help='Their result: a file, rows as "1,2;3,4", or a folder of each step\'s.',
    ),
    _valued(
        "--tolerance",
        metavar="T",
        type=float,
        help="The largest error to accept. Default: what their type or digits allow.",
    ),
    *READING,
    JOBS,
    JSON,
    _figure("ours, theirs and their difference"),
]
