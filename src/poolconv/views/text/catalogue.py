"""What there is to choose from: the named kernels, or a file's tensors."""

from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size

from poolconv.spelling import printable
from poolconv.steps.kernels import NAMED
from poolconv.steps.tensors import Listing
from poolconv.views.text.tables import View, table


def kernels_view(width: int) -> View:
    rows = []
    for name, named in NAMED.items():
        (_, columns), weights, divisor, _ = named.build()
        lines = [
            " ".join(f"{weight:3}" for weight in weights[start : start + columns])
            for start in range(0, len(weights), columns)
        ]
        if divisor > 1:
            lines[1] += f"  / {divisor}"
        takes = [f"takes {' and '.join(f'{key}=' for key in named.takes)}"] if named.takes else []
        rows.append([[name, named.purpose, *takes], lines])
    yield table(["Kernel", "Weights"], rows, width)


def tensors_view(entries: Mapping[str, Listing]) -> View:
    """One line for each, never wrapped, so that a name can be searched for and copied."""
    rows = [("Tensor", "Shape", "Type")]
    rows += (
        (printable(name), "-" if shape is None else str(shape), kind)
        for name, (shape, kind) in entries.items()
    )
    names, shapes, _ = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for name, sides, kind in rows:
        yield f"{set_cell_size(name, names)}  {sides:{shapes}}  {kind}"
