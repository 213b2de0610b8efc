"""Click, taught about steps: their order, and their two spellings."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from poolconv.cli.output import ClosedPipeError
from poolconv.errors import UsageError, check_built, context, nearest
from poolconv.steps import STEPS, Step
from poolconv.steps.syntax import Key


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:  # Click's own suggestions can be far-fetched.
            name = error.option_name.removeprefix("--")
            check_built(f"{self.name} key", name)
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

    def __init__(self, name: str, params: list[click.Parameter], **settings: Any) -> None:
        own = [_as_click_option(option) for option in STEPS[name].keys]
        super().__init__(name, params=[*own, *params], **settings)

    def invoke(self, ctx: click.Context) -> Any:
        kind = str(self.name)
        values = {o.name: ctx.params.pop(o.argument) for o in STEPS[kind].keys}
        given = {name: str(value) for name, value in values.items() if value not in (None, False)}
        with context(kind):
            ctx.params["steps"] = [STEPS[kind].parse(given.pop(next(iter(values)), ""), given)]
        return super().invoke(ctx)


class ManyStepsCommand(Command):
    """Steps are options, in command-line order. The callback gets `steps`."""

    def __init__(self, name: str, params: list[click.Parameter], **settings: Any) -> None:
        super().__init__(name, params=[*map(_step_option, STEPS), *params], **settings)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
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
