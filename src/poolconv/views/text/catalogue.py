"""The table of named kernels."""

from poolconv.steps.kernels import NAMED
from poolconv.views.text.tables import View, table


def kernels_view(width: int) -> View:
    rows = []
    for name, named in NAMED.items():
        (_, columns), weights, divisor = named.build()
        lines = [
            " ".join(f"{weight:3}" for weight in weights[start : start + columns])
            for start in range(0, len(weights), columns)
        ]
        if divisor > 1:
            lines[1] += f"  / {divisor}"
        takes = [f"takes {' and '.join(f'{key}=' for key in named.takes)}"] if named.takes else []
        rows.append([[name, named.purpose, *takes], lines])
    yield table(["Kernel", "Weights"], rows, width)
