"""The commands. Each loads what it needs only when it runs, so that help is instant."""

from typing import Any

import click

from poolconv import __version__
from poolconv.cli import parameters
from poolconv.cli.parameters import take_options
from poolconv.cli.parsing import Command, ManyStepsCommand, OneStepCommand


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(prog)s %(version)s")
def poolconv() -> None:
    """Do to an image exactly what a CNN layer does, and see what was lost.

    \b
      poolconv pool sample_images/duck.png --size 2 --stride 2

    An INPUT is a file, a folder, - for standard input, or typed rows such as "1,3;2,4". Sizes are
    WIDTHxHEIGHT; one number means both.
    """


@poolconv.command(cls=OneStepCommand, sections=parameters.RUNNING)
def conv(**values: Any) -> int:
    """Slide a kernel over images.

    \b
      poolconv conv "1,2,3;4,5,6" --kernel "1,0;0,1"
      poolconv conv sample_images/duck.png --kernel sobel-x --padding same -o edges.png
    """
    return _run("conv", values)


@poolconv.command(cls=OneStepCommand, sections=parameters.RUNNING)
def pool(**values: Any) -> int:
    """Reduce each window to one value.

    \b
      poolconv pool "1,3;2,4"
      poolconv pool sample_images/duck.png --size 3 --stride 2 --show
    """
    return _run("pool", values)


@poolconv.command(cls=OneStepCommand, sections=parameters.RUNNING)
def flip(**values: Any) -> int:
    """Mirror images.

    \b
      poolconv flip sample_images/duck.png --axis horizontal
    """
    return _run("flip", values)


@poolconv.command(cls=ManyStepsCommand, sections=parameters.RUNNING)
def run(**values: Any) -> int:
    """Take images through several steps, in the order given.

    \b
      poolconv run sample_images/duck.png --conv gaussian,padding=same --pool max,size=3,stride=2
    """
    return _run("run", values)


@poolconv.command(cls=ManyStepsCommand, sections=parameters.PLANNING)
def plan(**values: Any) -> None:
    """Work out sizes and losses, reading no pixels.

    A conv needs no weights here: give its size, and its channels if it mixes them.

    \b
      poolconv plan 227x227 --conv size=11,stride=4,channels=96 --pool max,size=3,stride=2
    """
    from poolconv.cli.inspection import print_plan

    print_plan(take_options(values), **values)


@poolconv.command(cls=ManyStepsCommand, sections=parameters.EXPLAINING)
def explain(**values: Any) -> None:
    """Show the arithmetic behind one output cell.

    \b
      poolconv explain sample_images/grid7.txt --conv "3,4,4;1,0,2;-1,0,3,stride=2" --row 0 --col 2
    """
    from poolconv.cli.inspection import print_explanation

    print_explanation(take_options(values), **values)


@poolconv.command(cls=ManyStepsCommand, sections=parameters.CHECKING)
def check(**values: Any) -> int:
    """Compare with someone else's result, and say why it differs.

    \b
      poolconv check sample_images/grid4.txt --pool max --expect "6,2;7,9"
    """
    from poolconv.cli.inspection import print_check

    return print_check(take_options(values), **values)


@poolconv.command(cls=Command, sections=parameters.LISTING)
def kernels(file: str | None) -> None:
    """List the named kernels, or the tensors in a .safetensors or .npz FILE.

    \b
      poolconv kernels
    """
    from poolconv.cli.printing import Printer
    from poolconv.steps.tensors import list_tensors
    from poolconv.views.text.catalogue import kernels_view, tensors_view

    if file is None:
        Printer().view(lambda console: kernels_view(console.width))
    else:
        Printer().view(lambda console: tensors_view(list_tensors(file)))


def _run(command: str, values: dict[str, Any]) -> int:
    from poolconv.cli.single import Request, expand_globs, run_single

    request = Request(command, take_options(values), **values)
    request.check()
    request = request._replace(inputs=expand_globs(request.inputs))
    if request.is_batch:
        from poolconv.cli.batch import run_batch

        return run_batch(request)

    return run_single(request)
