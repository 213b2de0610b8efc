"""Commands that take steps, in both of their spellings, and show their help in sections."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import click

from poolconv.cli.printing import ClosedPipeError
from poolconv.errors import UsageError, check_built, context, nearest
from poolconv.steps import STEPS, Step
from poolconv.steps.syntax import Key

Sections = Mapping[str, Sequence[click.Parameter]]  # By their headings in the help.
_WIDEST_OPTION = 26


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
            if isinstance(self, ManyStepsCommand):
                _check_not_a_key(name)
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


def _check_not_a_key(name: str) -> None:
    """Fail with the right spelling if a step's key was given as an option, as `conv` takes it."""
    for kind, step in STEPS.items():
        first = step.keys[0].name.upper()
        for index, key in enumerate(step.keys):
            if key.name == name:
                pair = f",{name}={'...' if key.metavar else 'true'}" * bool(index)
                raise UsageError(f"here {name} goes inside its step, as in --{kind} {first}{pair}")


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

    def checked(ctx: click.Context, option: object, values: Sequence[str]) -> Sequence[str]:
        if any(value.startswith("--") for value in values):  # It has swallowed the next option.
            raise UsageError(f"--{kind} needs its {first.name}, as in --pool max or --conv box")
        return values

    return click.Option(
        [f"--{kind}"],
        callback=checked,
        multiple=True,
        metavar=first.name.upper() + ("[,...]" if others else ""),
        help=first.help + keys,
        shell_complete=_completer(first),
    )
