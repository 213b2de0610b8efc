"""What commands take: the options that they share, each declared once, and the steps, in their
order and their two spellings."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from itertools import chain, pairwise
from typing import Any

import click

from poolconv.cli.printing import ClosedPipeError
from poolconv.errors import UsageError, check_built, context, nearest
from poolconv.options import CHOICES, LAYOUTS, Options
from poolconv.steps import STEPS, Step
from poolconv.steps.syntax import Key

PATH = click.Path(readable=False, allow_dash=True)  # Checked later, so one bad file stops no batch.
_WIDEST_OPTION = 26


Sections = Mapping[str, Sequence[click.Parameter]]  # By their headings in the help.


class Command(click.Command):
    def __init__(self, name: str, sections: Sections, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params, self._sections = [*chain(*sections.values())], sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, parameters in self._sections.items():
            options = (one for one in parameters if isinstance(one, click.Option))
            if records := [record for one in options if (record := one.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=_WIDEST_OPTION)

    def _with_rows_marked(self, args: list[str]) -> list[str]:
        """Rows that begin with a negative number are no option. A space in front tells Click so."""
        options = (one for one in self.params if isinstance(one, click.Option) and not one.is_flag)
        valued = {"--", *(name for option in options for name in option.opts)}
        return [
            f" {given}" if re.match(r"-[\d.]+[\s,;/]", given) and before not in valued else given
            for before, given in pairwise(["", *args])
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, self._with_rows_marked(args))
        except click.NoSuchOption as error:  # Click's own suggestions can be far-fetched.
            name = error.option_name.removeprefix("--")
            check_built(f"{self.name} key", name)
            owners = [
                kind for kind, step in STEPS.items() if name in (k.name for k in step.keys[1:])
            ]
            if owners and isinstance(self, ManyStepsCommand):
                example = f"--{owners[0]} {STEPS[owners[0]].keys[0].name.upper()},{name}=..."
                raise UsageError(f"here {name} goes inside its step, as in {example}") from None
            known = [o[2:] for p in self.get_params(ctx) for o in p.opts if o.startswith("--")]
            meant = nearest(name, known)
            hints = [f"--{meant}"] if meant else None
            raise click.NoSuchOption(error.option_name, possibilities=hints, ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise ClosedPipeError from None


class OneStepCommand(Command):
    """`conv`, `pool` and `flip`: the step's keys are options. The callback gets `steps`."""

    def __init__(self, name: str, sections: Sections, **settings: Any) -> None:
        own = [_as_click_option(option) for option in STEPS[name].keys]
        super().__init__(name, {"The step": own, **sections}, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        kind = str(self.name)
        values = {o.name: ctx.params.pop(o.argument) for o in STEPS[kind].keys}
        given = {name: str(value) for name, value in values.items() if value not in (None, False)}
        with context(kind):
            ctx.params["steps"] = [STEPS[kind].parse(given.pop(next(iter(values)), ""), given)]
        return super().invoke(ctx)


class ManyStepsCommand(Command):
    """Steps are options, in command-line order. The callback gets `steps`."""

    def __init__(self, name: str, sections: Sections, **settings: Any) -> None:
        super().__init__(name, {"Steps": [*map(_step_option, STEPS)], **sections}, **settings)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = self._with_rows_marked(args)
        rest = super().parse_args(ctx, args)
        # The values keep the order within one option. Only the parser knows it among them all.
        *_, order = self.make_parser(ctx).parse_args(args)
        ctx.meta["order"] = [parameter.name for parameter in order if parameter.name in STEPS]
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        values = {kind: iter(ctx.params.pop(kind)) for kind in STEPS}
        steps: list[Step] = []
        for number, kind in enumerate(ctx.meta["order"], 1):
            with context(f"step {number} (--{kind})"):
                steps.append(STEPS[kind].parse(next(values[kind])))
        if not steps:
            raise UsageError("no steps; add some, such as --conv sobel-x --pool max,size=2")
        ctx.params["steps"] = steps
        return super().invoke(ctx)


def completing(names: Sequence[str]) -> Callable[..., list[str]]:
    return lambda context, parameter, typed: [name for name in names if name.startswith(typed)]


def _completer(option: Key) -> Callable[..., list[Any]]:
    if option.name != "kernel":
        return completing(option.choices)

    def kernels(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
        from poolconv.steps.kernels import NAMED

        names = completing(list(NAMED))(context, parameter, typed)
        return names or click.Path().shell_complete(context, parameter, typed)

    return kernels


def _as_click_option(option: Key) -> click.Option:
    if option.metavar is None:
        return click.Option([f"--{option.name}"], is_flag=True, help=option.help)
    return click.Option(
        [f"--{option.name}"],
        metavar=option.metavar,
        help=option.help,
        shell_complete=_completer(option),
    )


def _step_option(kind: str) -> click.Option:
    first, *others = STEPS[kind].keys
    keys = f" Then ,KEY=VALUE for {', '.join(key.name for key in others)}." if others else ""
    return click.Option(
        [f"--{kind}"],
        multiple=True,
        metavar=first.name.upper() + ("[,...]" if others else ""),
        help=first.help + keys,
        shell_complete=_completer(first),
    )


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
