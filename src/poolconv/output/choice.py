"""Which kind of output the options ask for."""

from collections.abc import Sequence

from poolconv.formats.registry import Format
from poolconv.inputs import Input
from poolconv.output.writing import Output
from poolconv.runtime.files import Destination
from poolconv.steps import Step


def output_for(
    input: Input, steps: Sequence[Step], format: Format, destination: Destination
) -> Output:
    if not input.options.levels:
        return Output(input, steps, format, destination)
    from poolconv.output.pyramid import PyramidOutput

    return PyramidOutput(input, steps, format, destination)
